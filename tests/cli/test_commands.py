"""The command line's contract: its JSON fields, its streams and its exit codes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from runglass.model.status import Level
from tests.support.cli import RUNGLASS, runglass, runglass_json
from tests.support.factories import add_run
from tests.support.pipelines import install
from tests.support.programs import needs
from tests.support.server import Reply

RUN_FIELDS = (
    "id name group kind environment status trigger priority revision queued_at started_at"
    " finished_at duration_ms cpu_ms data_bytes tokens score ok_operations failed_operations error"
    " failure_category retry_of retried_in rerun_of from_step"
)
PAGES = """
    steps:
      - id: fetch
        http:
          url: "{{ vars.api }}/orders"
          auth: {bearer: "{{ secrets.SHOP_TOKEN }}"}
          items: "{{ body.orders }}"
          next: "{{ body.next }}"
"""
PUSH = """
    steps:
      - {id: rows, map: [{id: A}, {id: B}], items: "{{ body }}"}
      - id: push
        http: {method: POST, url: "{{ vars.api }}/a", json: "{{ item }}"}
        on_error: continue
"""


@needs("curl")
def test_a_failing_third_page_from_run_to_curl(home, server, monkeypatch):
    def orders(request):
        page = int(request.query.get("page", 1))
        if page == 3:
            return Reply({"message": "page is corrupt"}, 400)
        return Reply(b'{"orders":[{"total":2.50}],"next":"?page=%d"}' % (page + 1))

    server.routes["/orders"] = orders
    monkeypatch.setenv("SHOP_TOKEN", "shop-token-1")
    install(home, PAGES, api=server.url)
    assert "GET /orders?page=3 → 400" in runglass("run", "job", expect=1).stdout

    (listed,), (shown,) = (
        runglass_json("ls", "JO", "status:failed"),
        runglass_json("show", "last-failed"),
    )
    assert set(RUN_FIELDS.split()) <= listed.keys() and listed.items() <= shown.items()
    assert listed["queued_at"].endswith("Z")
    assert shown["payloads"] == [{"n": n, "step": "fetch", "size": 14} for n in (1, 2)]
    assert [(call["n"], call["status"]) for call in shown["transactions"]] == [
        (1, 200),
        (2, 200),
        (3, 400),
    ]
    assert {"headline", "cause", "advice", "changes", "writes"} <= shown["summary"].keys()
    assert "page is corrupt" in shown["summary"]["cause"]
    assert "page is corrupt" in runglass("show", 1).stdout
    (line,) = runglass_json("logs", 1, "--step", "fetch", "--grep", "PAGE=2")
    assert (line["level"], line["step"]) == ("info", "fetch")
    assert runglass("payload", 1, 1).stdout == '{"total":2.50}'
    assert runglass("payload", 1, 1, "--pretty").stdout == '{\n  "total": 2.50\n}\n'
    assert json.loads(runglass("payload", 1, 1, "--schema").stdout)["required"] == ["total"]

    safe, exact = runglass("curl", 1).stdout, runglass("curl", 1, "--with-secrets").stdout
    assert "shop-token-1" not in safe and "${SHOP_TOKEN:?}" in safe and "shop-token-1" in exact
    original = server.received[-1]
    for command in (safe, exact):
        assert (
            "page is corrupt"
            in subprocess.run(["sh", "-c", command], capture_output=True, text=True).stdout
        )
        assert server.received[-1] == original


def test_retrying_in_bulk_and_settling_unknown_writes(home, server):
    install(home, PUSH, api=server.url)
    server.routes["/a"] = lambda request: Reply({}, 422 if request.json["id"] == "B" else 200)
    runglass("run", "job", expect=3)
    server.routes["/a"] = lambda request: Reply({}, 500 if request.json["id"] == "B" else 200)
    runglass("run", "job", expect=1)
    server.routes["/a"] = {}
    assert "--yes accepts the risk" in runglass("retry", "--filter", "job", expect=1).stderr
    assert [(write["step"], write["item"]) for write in runglass_json("writes", 2)] == [
        ("push", "B")
    ]
    runglass("writes", 2, "--done", "B")
    runglass("retry", 2)
    assert "already retried, in run 3" in runglass("retry", 2, expect=1).stderr
    assert [request.json["id"] for request in server.received] == ["A", "B", "A", "B"]


def test_a_member_of_a_batch_is_settled_by_its_name(home, server):
    batched = """
        steps:
          - {id: read, map: [{id: A}, {id: B}], items: "{{ body }}"}
          - {id: both, batch: 2}
          - {id: push, http: {method: POST, url: "{{ vars.api }}/a", json: "{{ item }}"}}
    """
    install(home, batched, api=server.url)
    server.routes["/a"] = Reply({}, 500)
    runglass("run", "job", expect=1)
    runglass("writes", 1, "--done", "B")
    assert [write["item"] for write in runglass_json("writes", 1)] == ["A in batch 1"]


def test_init_writes_a_starter_that_checks_and_runs(tmp_path):
    elsewhere = ("--home", tmp_path / "other home")
    runglass("init", *elsewhere)
    runglass(*elsewhere, "check")
    assert "Run succeeded" in runglass("run", "starter", *elsewhere).stdout
    assert runglass("run", "starter", "--detach", *elsewhere).stdout == "2\n"
    assert "before it started" in runglass("stop", 2, *elsewhere).stderr
    runglass("pipelines", "pause", "starter", *elsewhere)
    (view,) = runglass_json("pipelines", *elsewhere)
    assert (view["paused"], view["recent"], view["score"]) == (True, ["stopped", "success"], 100)
    assert (tmp_path / "other home").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_bad_pipeline_gets_one_line_and_changes_nothing(tmp_path, command):
    (tmp_path / "p.yaml").write_text("name: a\nstep: []\n")
    done = runglass(command, "p.yaml", expect=2, cwd=tmp_path)
    assert done.stderr.endswith("p.yaml:2:1: unknown key 'step'. Did you mean steps?\n")
    assert (done.stderr.count("\n"), done.stdout, (tmp_path / "home").exists()) == (1, "", False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("show 99", "There is no run 99"),
        ("logs latest", "Give an id, last or last-failed"),
        ("ls status:faild", "Did you mean failed?"),
        ("payload 1 1", "has no payload 1"),
        ("curl 1", "has no recorded calls"),
        ("run nothing", "There is no pipeline 'nothing'"),
        ("sohw", "Did you mean show?"),
        ("list", "Did you mean ls?"),
        ("4821", "Did you mean open 4821?"),
        ("zzz", "runglass --help lists them"),
        ("logs 1 --folow", "--follow"),
        ("logs lsat", "Did you mean last?"),
        ("export 1 --format hra", "Did you mean har?"),
        ("show", "Example: runglass show last-failed"),
        ("notifications", "Commands:"),
    ],
)
async def test_a_mistake_gets_a_message_and_exit_code_2(store, arguments, message):
    await add_run(store)
    assert message in runglass(*arguments.split(), expect=2).stderr


async def test_recorded_control_codes_never_reach_the_output(store):
    nasty = "a\x1b]52;c;eA==\x07\x1b[2J\x9b\u202e[/b]"
    await add_run(store, nasty, fill=lambda r: r.log(Level.INFO, nasty), end={"error": nasty})
    for arguments in ("ls", "ls --json", "show 1", "show 1 --json", "logs 1", "logs 1 --json"):
        printed = runglass(*arguments.split()).stdout
        assert "[/b]" in printed and not set(printed) & set("\x1b\x07\x9b\u202e")


async def test_a_closed_pipe_is_quiet(store):
    await add_run(store, fill=lambda r: [r.log(Level.INFO, "x" * 100) for _ in range(20_000)])
    with subprocess.Popen([*RUNGLASS, "logs", "1"], stdout=-1, stderr=-1) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("arguments", ["ls", "export 1"])
@pytest.mark.parametrize(("target", "reason"), [(">/dev/full", "No space"), (">&-", "closed")])
async def test_output_that_cannot_be_written_is_an_error(store, arguments, target, reason):
    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    await add_run(store)
    script = ["sh", "-c", f'"$@" {arguments} {target}', "sh", *RUNGLASS]
    done = subprocess.run(script, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and reason in done.stderr


def test_a_missing_extra_says_how_to_install_it():
    job = "import sys; sys.modules['mcp'] = None; import runglass.__main__"
    done = subprocess.run([sys.executable, "-c", job, "mcp"], capture_output=True, text=True)
    assert done.returncode == 2
    assert sys.executable in done.stderr and done.stderr.endswith(" 'runglass[mcp]'\n")


@pytest.mark.sqlite_only
def test_ls_imports_nothing_heavy(home):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *RUNGLASS[1:], "ls"], capture_output=True, text=True
    )
    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()
    }
    assert "aiosqlite" in imported
    assert not imported & {"pydantic", "textual", "jinja2", "httpx2", "nacl", "ruamel"}
    assert not imported & {"psycopg", "procrastinate"}
