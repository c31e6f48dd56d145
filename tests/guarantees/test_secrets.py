"""Made-up secrets go in through every producer, and are then looked for in all that comes out.

Each one holds `zq7`, which no spelling but base64 changes, so one search finds any part of any.
"""

import base64
import gzip
import json
import os
import subprocess
import sys
import time
from urllib.parse import quote, quote_plus

import httpx2
import pytest
import zstandard

from runglass.actions import resolving
from runglass.actions.commands import curl_for
from runglass.actions.exporting import FORMATS
from runglass.config.home import Home
from runglass.formats.needle import Needle
from runglass.model.filters import Filter
from runglass.model.logs import LogLine
from runglass.model.payloads import Payload
from runglass.model.search import Mode
from runglass.model.status import Level, Status
from runglass.record.masking import Masker
from runglass.record.scrubbing import Scrubber
from runglass.record.sealing import unseal_payload
from runglass.store import history, indexer, payloads, transactions
from runglass.store.database import Store
from runglass.store.search import search
from tests.capture.importers import samples
from tests.capture.jobs import installed, python
from tests.support.cli import RUNGLASS, runglass
from tests.support.factories import add_run, call, everything_stored, messages
from tests.support.notifying import Post, configure, hook
from tests.support.programs import needs
from tests.support.server import Reply, Server
from tests.support.serving import reaches, serving
from tests.support.soak import scale
from tests.support.waiting import until
from tests.tui.driving import exploring

DECLARED = "zq7decl/a+b &\"c'<é>zq7"
PLAIN = "zq7plain-0123456789"
NAMED = [
    "password=zq7named1",
    "password:zq7named2",
    "password: zq7named3 zq7second",
    "Server=db;Password=zq7named4;Database=shop",
    '{"access_token": "zq7named5", "code_verifier": "zq7named6"}',
    '{"session_id": "zq7a1b2c3d4e5f6a7b8"}',
    '{"key":"db.password","value":{"stringValue":"zq7named7"}}',
    "https://me:zq7named8@example.test/a?key=zq7b1c2d3e4f5a6b7c8&client_secret=zq7named9",
    "Authorization: Bearer zq7named10",
    "curl -u me:zq7named11 example.test",
    "<Password>zq7named12</Password>",
    "amqp://me:zq7/zq7named13@example.test/ me:zq7named14@tcp(db:3306)/shop",
    "machine example.test login me password zq7named15",
    "CREATE USER me IDENTIFIED BY 'zq7named16'",
    '{"api_keys": ["zq7named17", "zq7named18"]}',
    "refused Basic " + base64.b64encode(b"zq7dec:named19").decode(),
]
HEADERS = {
    "Authorization": "Bearer zq7header1",
    "Cookie": "a=zq7header2; b=2",
    "X-Api-Key": "zq7header3",
    "X-Session-Id": "zq7c1d2e3f4a5b6c7d8",
    "X-Ordinary": PLAIN,
    f"X-{PLAIN}": "in its name",
}
ORDINARY = "ORD-4821937 next_page_token=abc123def sort_key=name"


def spelled(secret):
    escaped = json.dumps(secret)
    return [
        *(secret, quote(secret, safe=""), quote_plus(secret), quote(quote(secret, safe=""))),
        *(escaped, json.dumps(escaped), json.dumps(secret, ensure_ascii=False), repr(secret)),
        escaped.replace("&", "\\u0026").replace("<", "\\u003c").replace(">", "\\u003e"),
        httpx2.URL("http://a", params={"a": secret}).query.decode(),
        base64.b64encode(secret.encode()).decode(),
        base64.urlsafe_b64encode(b"me:" + secret.encode()).decode(),
    ]


TEXT = "\n".join([ORDINARY, *spelled(DECLARED), *NAMED])
TRACES = [b"zq7", "zq7".encode("utf-16-le"), *(base64.b64encode(b) for b in (b"zq7dec", b"q7decl"))]


def leaks(data):
    data = data if isinstance(data, bytes) else data.encode(errors="replace")
    found = (data.find(trace) for trace in TRACES)
    return [data[max(0, at - 60) : at + 40] for at in found if at >= 0]


@pytest.fixture(autouse=True)
def planted(monkeypatch, server):
    monkeypatch.setenv("SHOP_SECRET", DECLARED)
    monkeypatch.setenv("PLAIN_TOKEN", PLAIN)
    reply_headers = {"Set-Cookie": "s=zq7reply1; Path=/", "X-Echo": PLAIN}
    server.routes["/ok"] = Reply(TEXT.encode(), 200, reply_headers)
    server.routes["/refuse"] = Reply({"message": f"{'word ' * 35}{DECLARED} " * 9}, 400)


async def assert_nothing_leaks(store):
    """The store, its index, each export and each copied command."""
    await indexer.catch_up(store)
    stored = everything_stored(store.home)
    assert b"ORD-4821937" in stored and b"next_page_token=abc123def sort_key=name" in stored
    hits = (await store.scan(search, Needle("zq7", Mode.PARTS), Filter(), 10)).hits
    assert not [hit.match.excerpt for hit in hits]
    assert (await store.scan(search, Needle("ORD-4821937", Mode.WORDS), Filter(), 10)).hits
    assert not leaks(stored)
    for run in await store.read(history.page, Filter(), 100):
        for format in FORMATS:
            assert not leaks(await samples.exported(store, run, format))
        for n in range(1, run.transactions + 1):
            assert not leaks((await curl_for(store, run, n, with_secrets=False)).text)


PIPELINE = """
    steps:
      - id: fetch
        http:
          url: "{{ vars.api }}/ok"
          query: {a: "{{ secrets.SHOP_SECRET }}"}
          headers: {X-Mine: "{{ secrets.PLAIN_TOKEN }}"}
          auth: {basic: {username: me, password: zq7typed-in}}
      - id: print
        command: [printf, "%s", "{{ item }}"]
      - id: rows
        map: [{id: "{{ secrets.PLAIN_TOKEN }}", note: "{{ secrets.SHOP_SECRET }}"}]
        items: "{{ body }}"
      - id: push
        key: "{{ item.id }}"
        http: {method: POST, url: "{{ vars.api }}/refuse", form: "{{ item }}"}
"""


async def test_a_pipeline_its_retry_and_all_who_read_them(engine, server, store, home):
    configure(home, hook(server))
    run = await engine.run(PIPELINE)
    assert (run.status, run.transactions) == (Status.FAILED, 2), run.error
    assert await Post(store).turn() or await until(lambda: server.to("/alerts"))
    await engine.retry(run)
    assert [PLAIN.encode() in sent.body for sent in server.to("/refuse")] == [True, True]
    await resolving.resolve(store, [run.id], f"Rotated {DECLARED}, {NAMED[0]}")
    await assert_nothing_leaks(store)
    assert not leaks(b"".join(sent.body for sent in server.to("/alerts")))
    assert PLAIN in (await curl_for(store, run, 2, with_secrets=True)).text

    async with exploring(store, run, size=(200, 50)) as user:
        await user.sees("‹")
        for key in ("c", "1", "2", "3", "4", "v"):
            await user.press(key)
            await user.pilot.pause()
            assert not leaks(user.text + user.clipboard)

    pytest.importorskip("mcp", reason="needs the mcp extra")
    from tests.mcp.test_server import connected

    async with connected(home) as model:
        for tool in ("get_run", "get_summary", "get_logs", "list_transactions", "list_payloads"):
            await model.ask(tool, run=run.id)
        for tool in ("get_transaction", "get_payload"):
            await model.ask(tool, run=run.id, n=1)
        for tool in ("list_runs", "list_problems", "list_operations"):
            await model.ask(tool)
    assert "ORD-4821937" in "".join(model.heard) and not leaks("".join(model.heard))


JOB = f"""
    import logging, os, sys, urllib.request, runglass
    secret = os.environ["PLAIN_TOKEN"]
    with runglass.run("job " + secret, group=secret, environment=secret) as run:
        run.secret("MINE", "zq7given-by-hand")
        with run.step("step " + secret) as step:
            text = sys.stdin.read()
            print(text, flush=True)
            for piece in (secret[:2], secret[2:], "\\n"):
                os.write(1, piece.encode())
            logging.warning("%s zq7given-by-hand", text)
            step.payload(text, label=secret, media_type="text/plain; a=" + secret)
            step.payload(text.encode("utf-16"))
            step.report("item " + secret, "failed", "because " + secret)
            url = os.environ["URL"] + "?a=" + secret
            urllib.request.urlopen(urllib.request.Request(url, text.encode(), {HEADERS!r})).read()
            raise KeyError(os.environ["SHOP_SECRET"], "zq7header1", "zq7named1")
"""


@pytest.mark.parametrize("under_exec", [True, False], ids=["exec", "api"])
async def test_a_python_job(store, server, tmp_path, monkeypatch, under_exec):
    monkeypatch.setenv("URL", f"{server.url}/ok")
    (tmp_path / "job.py").write_text(python(JOB)[-1])
    job = [sys.executable, tmp_path / "job.py", "--password", "zq7argument", DECLARED]
    lead = [*RUNGLASS, "exec", "--name", PLAIN, "--group", PLAIN, "--env", PLAIN, "--"]
    done = subprocess.run(lead * under_exec + job, input=TEXT.encode(), capture_output=True)
    assert b"KeyError" in done.stderr and server.received
    await assert_nothing_leaks(store)


@pytest.mark.parametrize("under_exec", [True, False], ids=["exec", "api"])
async def test_a_job_that_reads_the_homes_secrets_itself(store, home, under_exec):
    (home.secrets / "staging.env").write_text("not a line of this file\nSHOP=zq7in-a-file\n")
    os.mkfifo(home.secrets / "never-written.env")
    job = python("""
        import logging, sys, runglass
        with runglass.run("job"):
            logging.warning("using %s", sys.argv[1])
    """)
    subprocess.run([*RUNGLASS, "exec", "--"] * under_exec + [*job, "zq7in-a-file"], check=True)
    assert "using ‹SHOP›" in "".join(await messages(store, 1))
    assert not leaks(everything_stored(home))


@needs("curl")
async def test_a_command_through_the_proxy(store, server, monkeypatch):
    monkeypatch.setenv("RUNGLASS_MITMDUMP", str(installed(".venv-proxy", "mitmdump")))
    headers = [word for pair in HEADERS.items() for word in ("-H", ": ".join(pair))]
    curl = ["curl", "-sv", *headers, "--data-binary", "@-", f"{server.url}/ok?a={PLAIN}"]
    runglass("exec", "--proxy", "--", *curl, input=TEXT)
    assert await store.read(transactions.page, 1, 0, 1)
    await assert_nothing_leaks(store)


async def test_a_webhook_and_what_serve_says(engine, store, home, server, monkeypatch):
    monkeypatch.setenv("FOLDER", "zq7-no-such-folder")
    engine.install("""
        triggers: [{webhook: {token: "{{ secrets.PLAIN_TOKEN }}"}}]
        steps:
          - id: use
            http: {url: "{{ vars.api }}/refuse", query: {a: "{{ input.password }}"}}
    """)
    engine.install(f"steps: [{{id: a, map: {{}}, {PLAIN}: 1}}]", "broken")
    engine.install("steps: [{id: a, map: '{{ secrets.FOLDER }}', zq7-no-such-folder: 1}]", "worse")
    body = {"password": "zq7delivered", "note": ORDINARY, "declared": DECLARED}
    async with serving(listen=True) as service, httpx2.AsyncClient() as client:
        bearer = {"Authorization": f"Bearer {PLAIN}"}
        answer = await client.post(f"{service.url}/hooks/job", json=body, headers=bearer)
        await reaches(store, answer.json()["run"], Status.FAILED)
    assert server.received[0].query == {"a": "zq7delivered"}
    assert "‹FOLDER›" in service.said and not leaks(service.said)
    await assert_nothing_leaks(store)


def har():
    headers = [{"name": name, "value": value} for name, value in HEADERS.items()]
    content = {"text": base64.b64encode(TEXT.encode()).decode(), "encoding": "base64"}
    entry = samples.entry(
        "POST",
        f"http://me:zq7in-url@example.test/{PLAIN}",
        500,
        reply={"content": content, "statusText": PLAIN, "redirectURL": NAMED[7]},
        headers=headers,
        cookies=samples.pairs(a="zq7header2"),
        postData={"mimeType": "text/plain", "text": TEXT},
    )
    pages = [{"id": "a", "title": NAMED[7]}]
    return samples.har(entry | {"pageref": "a", "comment": PLAIN}, samples.entry(), pages=pages)


def otlp():
    values = {
        "http.request.method": "GET",
        "url.full": NAMED[7],
        "http.request.header.authorization": ["Bearer zq7header1"],
        "db.password": "zq7attribute",
        "process.command_args": ["tool", "--password", "zq7argument"],
        "note": DECLARED,
    }
    root = samples.span(1, f"job {PLAIN}", error=TEXT)
    child = samples.span(2, NAMED[7], 1, error=DECLARED, values=values, kind=3)
    spans = samples.spans_document(root, child, service=PLAIN)
    return spans | samples.logs_document(samples.record(TEXT, span=1))


@pytest.mark.parametrize("content", [har, otlp, lambda: f"{TEXT}\nERROR {NAMED[0]} zq7named5"])
async def test_an_import(store, content):
    await samples.import_all(store, content(), f"{PLAIN}.txt")
    await assert_nothing_leaks(store)


async def test_a_journal_from_a_home_that_knew_fewer_secrets(store, tmp_path):
    body = f'{{"a": "{PLAIN}", "password": "x", "b": "{PLAIN}", "c": "{ORDINARY}"}}'.encode()

    def fill(recording):
        recording.transaction(call("POST", headers=HEADERS.items(), body=body, reply=body))
        recording.payload(Payload(body))

    async with Store(Home(tmp_path / "other")) as other:
        journal = await samples.exported(other, await add_run(other, PLAIN, fill=fill))
    assert leaks(journal)
    run = await samples.imported(store, journal)
    await assert_nothing_leaks(store)
    stored = await store.read(payloads.get, run.id, 1)
    shown = [stored.data[mask.start : mask.end].decode() for mask in stored.masks]
    assert shown == ["‹PLAIN_TOKEN›", "‹password›", "‹PLAIN_TOKEN›"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-16-le"])
async def test_utf_16_is_masked_as_text_and_comes_back_whole(store, encoding):
    data = '<a>é😀</a><Password>zq7é😀</Password><b c="d"/>'.encode(encoding)
    run = await add_run(store, fill=lambda recording: recording.payload(Payload(data)))
    stored = await store.read(payloads.get, run.id, 1)
    assert stored.data.decode(encoding) == '<a>é😀</a><Password>‹Password›</Password><b c="d"/>'
    assert unseal_payload(store.home, stored, run.owner) == data


@pytest.mark.parametrize(("name", "pack"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
async def test_a_compressed_request(store, name, pack):
    sent = call("POST", headers=[("Content-Encoding", name)], body=pack(TEXT.encode()))
    run = await add_run(store, fill=lambda recording: recording.transaction(sent))
    stored = await store.read(transactions.get, run.id, 1)
    assert stored.request.body.data.decode() == "‹compressed_body›"


@pytest.mark.parametrize(
    "seen", [r'{"token": "zq7a\/b+cdef"}', "?token=zq7a%2Fb%2Bcdef", "password: zq7a/b+cdef, again"]
)
def test_a_secret_is_learned_without_its_escapes(seen):
    masker = Masker({})
    masker.text(seen)
    assert not leaks(masker.text("zq7a/b+cdef was refused"))


async def test_an_unsealed_secret_is_masked_in_the_retry_that_uses_it(engine, server, store):
    server.routes["/a"] = Reply({"id": "zq7only-in-header"}, 200, {"X-Token": "zq7only-in-header"})
    run = await engine.run("""
        steps:
          - {id: read, http: {url: "{{ vars.api }}/a"}}
          - {id: use, http: {url: "{{ vars.api }}/missing/{{ item.id }}"}}
    """)
    await engine.retry(run, from_step="use")
    assert [sent.path for sent in server.received] == ["/a", *["/missing/zq7only-in-header"] * 2]
    assert not leaks(everything_stored(store.home))


@pytest.mark.parametrize("status", [200, 301, 302, 303, 307, 308], ids=str)
@pytest.mark.parametrize(
    "credentials",
    [
        "auth: {bearer: zq7typed-in}",
        "auth: {basic: {username: zq7me, password: zq7typed-in}}",
        "auth: {api_key: {value: zq7typed-in}}",
        "auth: {api_key: {query: k, value: zq7typed-in}}",
        "auth: {oauth2: {token_url: '{{ vars.api }}/token', client_id: a, client_secret: zq7a}}",
        "query: {k: '{{ secrets.SHOP_SECRET }}'}, headers: {X-Mine: zq7typed-in}",
    ],
)
async def test_credentials_do_not_follow_to_another_origin(engine, server, credentials, status):
    """The first server repeats the query, as one that has moved does. 200 gives a next page."""
    with Server() as other:

        def onward(request):
            link = f"{other.url}/b?signature=a%2fb&{request.target.partition('?')[2]}"
            return Reply({"next": link}, status, {"Location": link, "Set-Cookie": "a=zq7"})

        server.routes = {"/a": onward, "/token": {"access_token": "zq7fresh"}}
        other.routes = {"/b": {"next": "/c"}, "/c": {}}
        http = "url: '{{ vars.api }}/a', next: '{{ body.next }}', " + credentials
        run = await engine.run(f"steps: [{{id: a, http: {{{http}}}}}]")
    assert run.status is Status.SUCCESS, run.error
    assert [sent.target.rstrip("&") for sent in other.received] == ["/b?signature=a%2fb", "/c"]
    ordinary = {"Host", "Accept", "Accept-Encoding", "User-Agent"}
    assert {name for sent in other.received for name, _ in sent.headers} == ordinary


async def test_a_fault_in_the_explorer_shows_no_values(store, capsys):
    def fault(unsealed="zq7local"):
        raise KeyError(unsealed)

    with pytest.raises(KeyError):
        async with exploring(store) as user:
            user.app.call_later(fault)
            await until(lambda: user.app.return_code)
    said = "".join(capsys.readouterr())
    assert "Unexpected KeyError" in said and not leaks(said)


@pytest.mark.parametrize(
    "raising",
    [
        "fault()",
        "thread = threading.Thread(target=fault); thread.start(); thread.join()",
        "asyncio.get_running_loop().call_soon(fault); await asyncio.sleep(0)",
    ],
)
def test_a_fault_in_a_command_shows_no_values(raising, monkeypatch):
    monkeypatch.delenv("RUNGLASS_TRACEBACK")
    job = python(f"""
        import asyncio, threading
        from runglass.cli.main import main
        from runglass.store import liveness
        def fault(unsealed="zq7local"):
            raise KeyError(unsealed)
        async def broken(store):
            {raising}
        liveness.fail_lost_runs = broken
        main()
    """)
    said = subprocess.run([*job, "ls"], capture_output=True, text=True).stderr
    assert "Unexpected KeyError at __main__:6" in said
    assert "Traceback" not in said and not leaks(said)


async def test_a_fault_in_a_worker_is_logged_masked(engine, store, monkeypatch):
    def fault(*_):
        raise KeyError(DECLARED, "zq7delivered")

    monkeypatch.setattr("runglass.engine.steps.http.draft_request", fault)
    steps = "steps: [{id: a, http: {url: '{{ vars.api }}'}}]"
    run = await engine.run(steps, input={"password": "zq7delivered"})
    assert "KeyError" in "".join(await messages(store, run.id))
    assert not leaks(everything_stored(store.home))


@pytest.mark.parametrize(
    "piece",
    [
        *("token={{", "token:", "token>", "pwd=/", "?key=", "Cookie: {", "session_id=", "BEGIN"),
        *("password=a;", "curl -uuuuuuuu", "mysql '-p\\", "-----BEGIN PRIVATE KEY-----", "://a:"),
        *("tokens=['", "tokens:\n- ", "a:@tcp()/", "password 'a", "machine password ", "Basic "),
        *("identified by a grant ", "a,password\n"),
    ],
)
def test_masking_takes_linear_time(home, piece):
    """Each takes a few hundredths of the limit, and in quadratic time many times the limit."""
    size = scale(200_000, 4_000_000)
    line, began = LogLine(0, Level.INFO, piece * (size // len(piece))), time.thread_time()
    Scrubber(home, Masker({})).scrub([line])
    assert time.thread_time() - began < size / 50_000
