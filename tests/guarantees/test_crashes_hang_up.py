"""The terminal goes away in mid-run, as when an SSH connection drops."""

import asyncio
import signal
from contextlib import aclosing

import pytest

from runglass.actions import following
from runglass.model.status import Status
from runglass.store import marks
from tests.support.cli import RUNGLASS
from tests.support.factories import add_run, messages
from tests.support.pipelines import install
from tests.support.processes import send, waiting_for
from tests.support.receiving import runs_become

IGNORING_IT = ["sh", "-c", "trap '' HUP; exec \"$@\"", "sh"]


@pytest.fixture
def gate(home, tmp_path):
    """The pipeline `job` ends once this exists."""
    install(home, f"steps: [{{id: a, command: {waiting_for(tmp_path / 'gate')}}}]")
    return tmp_path / "gate"


async def outlasts(process, store, gate):
    await runs_become(store, "job", Status.RUNNING)
    process.hang_up()
    await process.ends()
    gate.touch()
    await runs_become(store, "job", Status.SUCCESS)


async def test_a_run_outlasts_the_command_that_started_it(fleet, store, gate):
    await outlasts(fleet.start("run", "job", terminal=True), store, gate)


@pytest.mark.parametrize("wrapper", [[], IGNORING_IT], ids=["signalled", "never signalled"])
async def test_the_explorer_ends_and_its_run_goes_on(fleet, store, gate, wrapper):
    await add_run(store, "earlier")
    explorer = fleet.spawn(*wrapper, *RUNGLASS, terminal=True)
    await explorer.says("earlier")
    explorer.types("5")
    await explorer.says("job")
    explorer.types("r")
    await explorer.says("ry run")
    explorer.types("\r")
    await outlasts(explorer, store, gate)


async def test_exec_passes_it_on_and_records_how_the_command_ended(fleet, store, gate):
    job = fleet.start("exec", "--name", "job", "--", *waiting_for(gate), terminal=True)
    await job.says("began")
    job.hang_up()
    # A shell repeats it, and the kernel does when that shell exits.
    while job.alive:
        job.popen.send_signal(signal.SIGHUP)
        await asyncio.sleep(0.001)
    (run,) = await runs_become(store, "job", Status.FAILED)
    assert "SIGHUP" in run.error and (await messages(store, run.id))[0] == "began"
    assert job.popen.returncode == -signal.SIGHUP


@pytest.mark.parametrize("ignored_by", ["exec", "the command"])
async def test_a_command_that_outlasts_it_is_recorded_to_its_end(fleet, store, gate, ignored_by):
    outer, inner = (IGNORING_IT, []) if ignored_by == "exec" else ([], IGNORING_IT)
    command = [*RUNGLASS, "exec", "--name", "job", "--", *inner, *waiting_for(gate)]
    job = fleet.spawn(*outer, *command, terminal=True)
    await job.says("began")
    job.hang_up()
    gate.touch()
    assert await job.ends() == 0
    (run,) = await runs_become(store, "job", Status.SUCCESS)
    assert (await messages(store, run.id))[:2] == ["began", "ended"]


async def test_serve_finishes_its_runs_first(fleet, store, gate):
    service = await fleet.serve(terminal=True)
    fleet.start("run", "job", "--detach")
    await runs_become(store, "job", Status.RUNNING)
    service.hang_up()
    send(service.pid, signal.SIGHUP)
    gate.touch()
    assert await service.ends() == 0
    await runs_become(store, "job", Status.SUCCESS)


async def test_following_a_lost_run_ends_though_the_store_is_never_quiet(store):
    run = await add_run(store, status=Status.RUNNING)
    async with aclosing(following.states(store, run.id)) as states:
        turn = 0
        async for run in states:  # noqa: B007
            await store.write(marks.put, "busy", turn := turn + 1)
    assert run.status is Status.FAILED
