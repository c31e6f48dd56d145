"""Failures are really produced, and each must get its own cause and advice."""

import json
import socket
import threading

import pytest

from runglass.actions.summarising import full_summary
from runglass.insight import documents
from runglass.model.status import Status
from runglass.model.summary import Safety, links_of
from runglass.store import logs, runs, transactions
from tests.capture.jobs import certificate, python
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run
from tests.support.server import HANG_UP, Reply, Server
from tests.support.shop import ORDERS, PIPELINE, TOKEN, after_a_good_run, open_shop, refusing

GATEWAY = b"<html><head><title>502 Bad Gateway</title></head><body><hr>nginx</body></html>"
HTML = {"Content-Type": "text/html", "Server": "nginx"}
RENAMED = [{"id": order["id"], "amount": 19.9, "email": order["email"]} for order in ORDERS]
REQUIRED = {"detail": [{"loc": ["body", "currency"], "msg": "Field required"}]}

ANSWERS = {
    "expired token": (
        {"/orders": Reply({"error": "The token has expired"}, 401)},
        ("setup", "The token has expired", "secret SHOP_TOKEN has expired", "production.env"),
    ),
    "missing right": (
        {"/orders": Reply({"message": "Needs the scope orders:read"}, 403)},
        ("setup", "Needs the scope orders:read", "rights of SHOP_TOKEN"),
    ),
    "rate limit": (
        {"/invoices": Reply({"message": "Slow down"}, 429, {"Retry-After": "30"})},
        ("external", "429: Slow down", "after 30 s", "rate"),
    ),
    "renamed field": (
        {"/orders": {"orders": RENAMED}},
        ("setup", "There is no field 'total'", "no field 'total'", "job.yaml:11"),
    ),
    "refused value": (
        {"/invoices": Reply({"errors": {"total": ["must be at least 20"]}}, 422)},
        ("setup", "total: must be at least 20", "the field total (sent as 19.9)"),
    ),
    "newly required field": (
        {"/invoices": Reply(REQUIRED, 422)},
        ("setup", "body.currency: Field required", "the field currency (not sent)"),
    ),
    "gateway page": (
        {"/orders": Reply(GATEWAY, 502, HTML)},
        ("external", "502: Bad Gateway", "A gateway could not reach", "HTML page"),
    ),
    "moved address": (
        {"/orders": Reply({"error": "No such route"}, 404)},
        ("setup", "No such route", "nothing at /orders"),
    ),
    "duplicate": (
        {"/invoices": Reply({"error": "Invoice exists"}, 409)},
        ("setup", "Invoice exists", "already there"),
    ),
    "fault on their side": (
        {"/orders": Reply({"error": "Deadlock"}, 500)},
        ("external", "Deadlock", "failed on its own side"),
    ),
    "dropped connection": (
        {"/orders": HANG_UP},
        ("external", "GET /orders → Server disconnected", "connection was dropped"),
    ),
}


async def check(store, run, category, cause, *advice):
    summary = await full_summary(store, run)
    assert (run.status, summary.category) == ("failed", category)
    assert cause in summary.cause
    for text in advice:
        assert text in " ".join(summary.advice), summary.advice
    assert TOKEN not in json.dumps(documents.of_summary(summary))
    if summary.call:
        assert (await store.read(transactions.get, run.id, summary.call)).failed
    return summary


async def linked_line(store, run, claim):
    return (await store.read(logs.read, run.id, dict(links_of(claim))["line"], 1))[0].message


@pytest.mark.parametrize(("routes", "expected"), ANSWERS.values(), ids=ANSWERS)
async def test_an_answer_gets_its_cause_and_advice(engine, routes, expected):
    run = await after_a_good_run(engine, routes)
    summary = await check(engine.store, run, *expected)
    assert expected[1] in await linked_line(engine.store, run, summary.cause)
    assert links_of(summary.advice[0])


async def test_a_renamed_field_leads_the_changes(engine):
    run = await after_a_good_run(engine, {"/orders": {"orders": RENAMED}})
    assert (await full_summary(engine.store, run)).changes[0] == (
        "In the response to GET /orders, orders[].total is gone and amount is new:"
        " it may have been renamed"
    )


async def test_a_bad_edit_is_quoted(engine):
    run = await after_a_good_run(engine, {}, PIPELINE.replace("item.total", "item.totl"))
    summary = await check(engine.store, run, "setup", "Did you mean total?", "job.yaml:11")
    assert summary.changes[0].startswith("Revision 1 → 2, line 11, in step shape")
    assert "item.totl" in summary.changes[0]
    assert "tried once" in summary.retries[0]


async def test_a_time_out_on_a_post_is_not_safe_to_retry(engine):
    released = threading.Event()
    open_shop(engine)
    engine.server.routes["/invoices"] = lambda _: released.wait()
    run = await engine.run(PIPELINE + "          timeout: 50ms\n    retry: {every: 1m}")
    released.set()
    summary = await check(engine.store, run, "external", "no answer within 50 ms", "step's timeout")
    assert f"runglass writes {run.id}" in summary.advice[0]
    assert (summary.safety, summary.writes_unknown) == (Safety.CHECK, 1)
    assert summary.writes[1].startswith("Unknown: ORD-1 in push")
    assert links_of(summary.writes[1]) == (("call", 2),)
    assert "may have been applied" in await linked_line(engine.store, run, summary.retries[0])
    assert "is held until" in summary.retries[1]


async def test_a_bad_certificate(engine, tmp_path):
    with Server(certificate(tmp_path)[0]) as secure:
        run = await engine.run(f"steps: [{{id: get, http: {{url: '{secure.url}/a'}}}}]")
    await check(engine.store, run, "setup", "bad certificate: self", "does not trust", "ca_file")


async def test_a_refused_connection_says_who_else_is_hit(engine):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        steps = f"steps: [{{id: get, http: {{url: 'http://{host}/a'}}}}]"
        run = await engine.run(steps)
        nothing = f"Nothing accepts connections at {host}"
        summary = await check(engine.store, run, "external", "refused", nothing, "not known")
        assert summary.retries[0] == "The call was tried 3 times."
        await engine.run(steps, "billing")
    await check(engine.store, run, "external", "refused", "has also failed for billing")


async def test_an_outage_says_who_has_got_through_since(engine):
    run = await after_a_good_run(engine, {"/orders": Reply(b"", 503)})
    open_shop(engine)
    await engine.run(PIPELINE, "billing")
    await check(engine.store, run, "external", "503", "is down", "billing has reached")


async def test_a_missing_secret(engine):
    run = await engine.run(PIPELINE)
    await check(
        engine.store, run, "setup", "SHOP_TOKEN is not set", "Set SHOP_TOKEN for production"
    )


async def test_a_refused_oauth_client(engine, monkeypatch):
    monkeypatch.setenv("CLIENT_SECRET", TOKEN)
    engine.server.routes["/token"] = Reply({"error": "invalid_client"}, 400)
    oauth = "token_url: '{{ vars.api }}/token', client_id: a, client_secret: '{{ secrets.CLIENT_SECRET }}'"  # noqa: E501
    http = f"url: '{{{{ vars.api }}}}/a', auth: {{oauth2: {{{oauth}}}}}"
    run = await engine.run(f"steps: [{{id: get, http: {{{http}}}}}]")
    await check(engine.store, run, "authentication", "invalid_client", "the secret CLIENT_SECRET")


async def test_a_crash_in_a_step_names_its_line(engine):
    code = "import json\n\ndef go(item):\n    return json.loads('{')\n"
    (engine.home.pipelines / "work.py").write_text(code)
    run = await engine.run("steps: [{id: work, python: 'work.py:go', idempotent: true}]")
    summary = await check(engine.store, run, "setup", "JSONDecodeError", "work.py, line 4")
    assert "work.py" in await linked_line(engine.store, run, summary.advice[0])


async def test_a_time_limit(engine):
    text = "limits: {time: 100ms}\nsteps: [{id: wait, command: sleep 60, idempotent: true}]"
    await check(engine.store, await engine.run(text), "setup", "limit of 100 ms", "limits.time")


async def test_a_killed_worker(engine):
    code = "import os\n\ndef go(item):\n    os.kill(os.getpid(), 9)\n"
    (engine.home.pipelines / "work.py").write_text(code)
    engine.install("steps: [{id: work, python: 'work.py:go', idempotent: true}]")
    runglass("run", "job", expect=1)
    run = await engine.store.read(runs.resolve, "last")
    summary = await check(engine.store, run, "runner", "The worker", "ran out of memory")
    assert "started 7 times" in summary.retries[0]


async def test_a_crash_in_a_script_is_never_called_safe(store, tmp_path):
    (script := tmp_path / "job.py").write_text("order = {}\norder['total']\n")
    runglass("exec", "--", python("")[0], script, expect=1)
    run = await store.read(runs.resolve, "last")
    summary = await check(store, run, None, "KeyError: 'total'", "job.py, line 2")
    assert summary.safety is Safety.UNKNOWN
    assert summary.writes[0].startswith("No writes observed")
    assert "safe" not in " ".join(summary.writes).lower()


async def test_a_script_that_is_refused_quotes_the_server(store, server, monkeypatch):
    monkeypatch.setenv("ERP_TOKEN", TOKEN)
    server.routes["/invoices"] = Reply({"error": "Token expired"}, 401)
    script = f"""
        import os, urllib.request as web
        headers = {{"Authorization": "Bearer " + os.environ["ERP_TOKEN"]}}
        web.urlopen(web.Request("{server.url}/invoices", b"1", headers))
    """
    runglass("exec", "--", *python(script), expect=1)
    run = await store.read(runs.resolve, "last")
    summary = await check(store, run, "authentication", "said: “Token expired”", "ERP_TOKEN has")
    assert summary.writes[0].startswith("1 write observed")
    assert links_of(summary.writes[1]) == (("call", 1),)


@pytest.mark.parametrize(
    ("argv", "code", "category", "cause", "advice"),
    [
        (["sh", "-c", "no-such-tool"], 127, "setup", "no-such-tool", "PATH"),
        (python("import nowhere"), 1, "setup", "No module named", "Install 'nowhere'"),
        (
            python("exit('connect ECONNREFUSED 127.0.0.1:5432')"),
            1,
            None,
            "5432",
            "at 127.0.0.1:5432",
        ),
        (["sh", "-c", "exit 4"], 4, None, "Exited with code 4", "don't show why"),
    ],
)
async def test_other_ends_of_a_command(store, argv, code, category, cause, advice):
    runglass("exec", "--", *argv, expect=code)
    await check(store, await store.read(runs.resolve, "last"), category, cause, advice)


async def test_done_writes_are_safe_until_an_edit_hides_them(engine):
    run = await after_a_good_run(engine, {"/invoices": refusing("ORD-3", Reply(b"", 422))})
    summary = await full_summary(engine.store, run)
    assert summary.safety is Safety.SAFE
    assert summary.writes[1] == "2 writes done in push, which a retry skips."
    engine.install(PIPELINE.replace("id: push", "id: send"))
    summary = await full_summary(engine.store, run)
    assert (summary.safety, "can't be recognised" in summary.writes[0]) == (Safety.CHECK, True)


async def test_a_retry_is_not_safe_once_a_later_run_has_written_the_same_item(engine):
    run = await after_a_good_run(engine, {"/invoices": Reply(b"", 422)})
    open_shop(engine, [{"id": "ORD-9", "total": 1}])
    await engine.run()
    assert (await full_summary(engine.store, run)).safety is Safety.SAFE
    open_shop(engine, ORDERS[1:])
    later = await engine.run()
    # The run never reached ORD-2, so it is the retry that finds it and holds it back.
    summary = await full_summary(engine.store, await engine.retry(run))
    assert [request.json["id"] for request in engine.server.to("/invoices")][-2:] == [
        "ORD-3",
        "ORD-1",
    ]
    assert summary.safety is Safety.CHECK
    assert f"Run {later.id} has since written an item named ORD-" in summary.writes[0]


async def test_a_retried_run_points_to_its_retry(engine):
    run = await after_a_good_run(engine, {"/invoices": Reply(b"", 429, {"Retry-After": "3600"})})
    assert "longer wait" in (await full_summary(engine.store, run)).retries[0]
    open_shop(engine)
    retry = await engine.retry(run)
    summary = await full_summary(engine.store, await engine.store.read(runs.get, run.id))
    assert (summary.safety, summary.retries[-1]) == (None, f"Run {retry.id} retried it: success.")
    assert summary.problem[-1].startswith("Resolved by a retry")


async def test_no_cause_is_invented(store):
    summary = await full_summary(store, await add_run(store, status=Status.FAILED))
    assert summary.cause == "No cause was recorded."
    assert "don't show why" in summary.advice[0]


async def test_the_command_line_and_the_note_tell_the_same(engine):
    run = await after_a_good_run(engine, ANSWERS["expired token"][0])
    claims = runglass_json("show", run.id)[0]["summary"]["claims"]
    shown = runglass("show", run.id).stdout
    note = runglass("export", run.id, "--format", "markdown").stdout.replace("\\", "")
    assert len(claims) > 5
    for claim in claims:
        assert claim["text"] in shown and claim["text"] in note
    assert "${SHOP_TOKEN:?}" in note and TOKEN not in note


async def test_a_retry_of_a_sync_is_not_safe_while_a_later_run_has_a_write_in_doubt(engine, server):
    server.routes.update({"/rows": Reply({}, 400), "/in": HANG_UP})
    first = await engine.run("""
        steps:
          - id: read
            http: {url: "{{ vars.api }}/rows", items: "{{ body }}"}
            checkpoint: "{{ item.n }}"
          - {id: push, http: {method: POST, url: "{{ vars.api }}/in", json: "{{ item }}"}}
    """)
    assert (await full_summary(engine.store, first)).safety is Safety.SAFE
    server.routes["/rows"] = [{"n": 1}]
    later = await engine.run()
    summary = await full_summary(engine.store, first)
    assert (summary.safety, summary.writes_unknown) == (Safety.CHECK, 1)
    assert dict(links_of(summary.writes[1])) == {"run": later.id}


async def test_a_cause_links_to_the_last_words_that_it_quotes(store):
    runglass("exec", "--", "sh", "-c", "echo 'no such shelf' >&2; exit 1", expect=1)
    summary = await full_summary(store, await store.read(runs.get, 1))
    assert (summary.cause, summary.line) == ("Exited with code 1: no such shelf", 0)
