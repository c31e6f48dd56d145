"""With --readonly, or without the right to write, nothing changes and nothing is offered."""

import sys

import pytest
from click.testing import CliRunner

from runglass.cli.group import COMMANDS
from runglass.cli.main import runglass
from runglass.config.home import Home
from runglass.model.errors import RunglassError
from runglass.model.filters import parse
from runglass.model.runs import Step
from runglass.model.status import Status
from runglass.store import history, liveness, runs
from runglass.store.database import Store
from runglass.tui import keys
from runglass.tui.tabs import TABS
from tests.support import cli
from tests.support.factories import add_run, everything_stored
from tests.support.pipelines import install
from tests.support.server import Reply
from tests.tui.driving import exploring

CALLER = """
steps:
  - id: call
    http: {url: "{{ vars.api }}/orders", auth: {bearer: "{{ secrets.TOKEN }}"}}
"""
LOOKING = [
    *("ls", "show 1", "logs 1", "payload 2 1", "curl 1", "definition 1 --diff", "search orders"),
    *("ops", "stats", "export 1", "writes 1", "notifications ls", "diff 1 2", "problems"),
    *("pipelines", "check", "doctor", "prune --dry-run"),
]
CHANGING = [
    *("exec -- true", "run job", "retry 1", "retry 2 --yes", "stop 1", "resume 1", "abandon 1"),
    *("resolve 1", "pipelines pause job", "serve", "prune", "doctor --reindex", "init"),
    *("init --group 0", "import LOG", "notifications test oncall", "explain 1"),
    "restore LOG",
]


def everything_in(home):
    files = (p for p in home.path.rglob("*") if "history.db" not in p.name)
    return everything_stored(home), {p: (p.stat().st_mode, p.stat().st_size) for p in files}


@pytest.mark.sqlite_only
def test_no_command_changes_anything(home, server, tmp_path):
    install(home, CALLER, api=server.url)
    (home.secrets / "production.env").write_text("TOKEN=tok-5b1e0c9a77d3\n")
    server.routes["/orders"] = Reply({}, 422)
    cli.runglass("run", "job", expect=1)
    cli.runglass("exec", "--", sys.executable, "-Sc", "raise SystemExit(1)", expect=1)
    home.settings.write_text(
        f'[ai]\nurl = "{server.url}"\nmodel = "m"\n'
        f'[notifications.groups]\noncall = ["{server.url.replace("http", "json")}"]\n'
    )
    (tmp_path / "job.log").write_text("a line\n")
    before = everything_in(home)
    for command in LOOKING + CHANGING:
        words = command.replace("LOG", str(tmp_path / "job.log")).split()
        result = CliRunner().invoke(runglass, ["--readonly", *words])
        assert isinstance(result.exception, RunglassError | SystemExit | None), command
        refused = "reading only" in f"{result.exception}{result.output}"
        assert refused == (command in CHANGING), (command, result.output)
    assert everything_in(home) == before
    assert len(server.received) == 1
    tried = {command.split()[0] for command in LOOKING + CHANGING}
    assert COMMANDS.keys() - tried <= {"open", "demo", "mcp", "backup", "migrate", "completion"}


async def test_secrets_stay_sealed_even_for_the_owner(engine):
    (engine.home.secrets / "production.env").write_text("TOKEN=tok-5b1e0c9a77d3\n")
    await engine.run(CALLER)
    refused = cli.runglass("curl", 1, "--with-secrets", "--readonly", expect=1)
    assert (refused.stdout, "stay sealed" in refused.stderr) == ("", True)


@pytest.mark.sqlite_only
def test_a_home_that_does_not_exist_is_not_made(tmp_path):
    assert "There is no store" in cli.runglass("ls", "--readonly", expect=1).stderr
    assert not (tmp_path / "home").exists()


@pytest.fixture
async def reader(store):
    async with Store(Home(store.home.path, readonly=True)) as reader:
        yield reader


async def test_a_lost_run_reads_as_a_writer_would_end_it(store, reader):
    def begin_step(recording):
        recording.emit(Step(1, "fetch", "http", Status.RUNNING))

    await add_run(store, status=Status.FAILED)
    await add_run(store, status=Status.RUNNING, fill=begin_step)
    await add_run(store)

    def view(sql):
        terms = ("", "status:failed", "status!=failed", "is:active", "is:unresolved", "job")
        filters = [parse(term) for term in terms]
        lost = runs.resolve(sql, "last-failed")
        return (
            [[(run.id, run.status, run.error) for run in history.page(sql, f, 9)] for f in filters],
            [(history.count(sql, f), history.totals(sql, f, 0, 2**62)) for f in filters],
            (lost.id, [step.status for step in runs.steps(sql, lost)]),
        )

    assert await liveness.fail_lost_runs(reader) == [2]
    foreseen = await reader.read(view)
    assert foreseen != await store.read(view)
    assert await liveness.fail_lost_runs(store) == [2]
    assert foreseen == await store.read(view)


async def offered(store):
    """The actions on each tab, and on an open run."""
    found = set()
    async with exploring(store) as user:
        for presses in (["e"], ["enter"], ["q", "2"], *([str(n + 1)] for n in range(2, len(TABS)))):
            await user.press(*presses)
            found |= {key.action for key in keys.active(user.app.screen)}
            assert ("read-only" in user.rows[0]) == store.readonly
    return found


async def test_the_explorer_says_so_and_offers_no_key_that_acts(engine, reader):
    await engine.run("steps: [{id: a, command: {run: ['false']}}]")
    assert await offered(engine.store) - await offered(reader) == {
        *("on_run('retry')", "on_run('resolve')", "on_run('secret_curl')", "on_run('edit')"),
        *("retry_matching", "retry_all", "resolve_all", "run_now", "edit", "pause(True)", "test"),
    }
    async with exploring(reader, size=(40, 10)) as user:
        await user.sees("read-only")
        await user.app.run_action("app.retry(1)")  # As a click on the run's icon does.
        await user.sees("With --readonly")
        await user.press("down")
        await user.loses("With --readonly")
        await user.press("r")
        await user.sees("With --readonly")
