import asyncio
import itertools
import logging
import os
from pathlib import Path
from urllib.request import urlopen

import httpx2
import pytest

import runglass
from runglass.capture.children import run_child
from runglass.capture.joining import joined
from runglass.model import times
from runglass.model.events import RunQueued
from runglass.model.status import Trigger
from runglass.record.recorder import Recorder
from tests.capture.jobs import assert_as_received, python, recorded
from tests.support.server import Reply


@pytest.fixture
def recording(home):
    with Recorder(home) as recorder:
        yield recorder.begin(RunQueued("pipeline", Trigger.MANUAL, times.now()))


def child(recording, argv, **options):
    usual = {"cwd": None, "env": os.environ, "stdin": None, "capture_stdout": True}
    usual |= {"max_output": 10**7, "new_step_number": itertools.count(5).__next__}
    return run_child(recording, 2, argv, **usual | options)


async def test_a_childs_lines_calls_and_steps_join_the_run(store, recording, server):
    server.routes["/a"] = Reply(b"no", 500)
    job = f"""
        import runglass, sys, urllib.request
        print(sys.stdin.read().upper(), end="")
        print("working", file=sys.stderr)
        with runglass.run("inner"):
            urllib.request.urlopen("{server.url}/a")
    """
    result = await child(recording, python(job), stdin=b"a" * 500_000)
    await recording.commit()
    found = await recorded(store)
    assert (result.exit_code, result.stdout, result.failed_call) == (1, b"A" * 500_000, 1)
    assert result.error == "urllib.error.HTTPError: HTTP Error 500: Internal Server Error"
    assert_as_received(found.calls, server)
    assert (found.run.id, found.messages[0], found.lines[0].step) == (1, "working", 2)
    assert [(s.number, s.parent, s.name, s.status) for s in found.steps] == [
        (5, 2, "inner", "failed")
    ]


async def test_too_much_output_ends_the_child(recording):
    result = await child(recording, ["yes"], max_output=1000)
    assert result.exit_code
    assert result.error == "It printed more than the limit of 1.0 KB"


async def test_a_missing_program_leaks_no_descriptor(recording):
    await recording.commit()
    before = len(list(Path("/dev/fd").iterdir()))
    with pytest.raises(FileNotFoundError):
        await child(recording, ["no-such-program"])
    assert len(list(Path("/dev/fd").iterdir())) == before


async def test_cancelling_kills_its_descendants_too(recording, tmp_path):
    os.mkfifo(tmp_path / "held")
    argv = ["sh", "-c", "(echo ready; exec sleep 1000) > held & wait"]
    task = asyncio.create_task(child(recording, argv, cwd=tmp_path))
    with await asyncio.to_thread((tmp_path / "held").open) as held:
        held.readline()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert held.read() == ""


async def test_only_what_is_inside_joins(store, recording, server):
    server.routes["/a"] = {}

    def fetch(place):
        urlopen(f"{server.url}/a?{place}").read()

    async with httpx2.AsyncClient() as client:
        with joined(recording, 3, itertools.count(8).__next__):
            logging.getLogger("shop").info("inside")
            await asyncio.to_thread(fetch, "thread")
            with runglass.run("part"):
                await client.get(f"{server.url}/a?async")
        logging.getLogger("shop").warning("outside")
        await asyncio.to_thread(fetch, "outside")
        await client.get(f"{server.url}/a?outside")
    await recording.commit()
    found = await recorded(store)
    assert [(c.request.url.split("?")[1], c.step) for c in found.calls] == [
        ("thread", 3),
        ("async", 8),
    ]
    assert (found.run.id, found.messages[0]) == (1, "shop: inside")
    assert not any("outside" in message for message in found.messages)
