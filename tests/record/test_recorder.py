import asyncio
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from runglass.config.home import Home
from runglass.model import filters, times
from runglass.model.errors import StoreError
from runglass.model.events import RunFinished, RunQueued
from runglass.model.status import Category, Level, Status, Trigger
from runglass.record import live_recording
from runglass.record.recorder import Recorder
from runglass.store import history, liveness, queue, runs
from runglass.store.database import Store
from tests.support.factories import messages
from tests.support.waiting import until

JOB = """
import sys
from runglass.config.home import Home
from runglass.model import times
from runglass.model.events import RunFinished, RunQueued
from runglass.model.status import Level, Status, Trigger
from runglass.record.recorder import Recorder

with Recorder(Home.locate()) as recorder:
    recording = recorder.begin(RunQueued("job", Trigger.API, times.now()))
    for number in range(5000):
        recording.log(Level.INFO, f"line {number}")
        if number % 100 == 0:
            recorder.flush().result()
    print(flush=True)
    sys.stdin.read()
    recording.finish(RunFinished(Status.SUCCESS, times.now()))
sys.exit(str(recorder.problem) if recorder.problem else 0)
"""


def begin(recorder):
    return recorder.begin(RunQueued("job", Trigger.API, times.now()))


def start_job(stdin):
    return asyncio.create_subprocess_exec(sys.executable, "-c", JOB, stdin=stdin, stdout=-1)


async def test_eight_processes_record_on_a_new_store_while_one_reads(tmp_path):
    jobs = [await start_job(asyncio.subprocess.DEVNULL) for _ in range(8)]
    async with Store(Home(tmp_path / "home")) as store:
        await until(lambda: _count(store, "status:success", 8))
        assert [await job.wait() for job in jobs] == [0] * 8
        for run_id in range(1, 9):
            assert await messages(store, run_id) == [f"line {n}" for n in range(5000)]


async def _count(store, text, wanted):
    return await store.read(history.count, filters.parse(text)) == wanted


async def test_a_silent_job_is_alive_and_a_killed_one_fails(store):
    job = await start_job(asyncio.subprocess.PIPE)
    await job.stdout.readline()
    assert await liveness.fail_lost_runs(store) == []
    job.kill()
    await job.wait()
    assert await liveness.fail_lost_runs(store) == [1]
    run = await store.read(runs.get, 1)
    assert (run.status, run.failure_category) == (Status.FAILED, Category.RUNNER)


@pytest.mark.sqlite_only
async def test_a_locked_store_never_fails_the_job_and_the_gap_shows(store, home, monkeypatch):
    monkeypatch.setattr(live_recording, "SLOW_DOWN_BYTES", 1000)
    monkeypatch.setattr(live_recording, "DROP_BYTES", 5000)
    with Recorder(home) as recorder, closing(sqlite3.connect(home.database)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        recording = begin(recorder)
        await until(lambda: recorder.problem)
        for number in range(100):
            recording.log(Level.INFO, f"line {number}")
        blocker.rollback()
        recording.finish(RunFinished(Status.SUCCESS, times.now()))
    *kept, gap = await messages(store, 1)
    assert recorder.problem is None
    assert kept == [f"line {n}" for n in range(100 - recording.dropped)]
    assert gap.startswith(f"{recording.dropped} events not recorded")


async def test_a_home_that_cannot_be_made_fails_a_commit_but_not_an_emit(tmp_path):
    (tmp_path / "file").touch()
    with Recorder(Home(tmp_path / "file" / "home")) as recorder:
        recording = begin(recorder)
        recording.log(Level.INFO, "goes on")
        with pytest.raises(StoreError, match="Cannot use the home folder"):
            await recording.commit()


async def test_a_request_to_stop_reaches_the_job(store, home):
    asked = threading.Event()
    with Recorder(home) as recorder:
        recording = begin(recorder)
        recording.on_stop = asked.set
        await recording.commit()
        await store.write(queue.request_stop, recording.id, "ops")
        await until(asked.is_set)


async def test_a_producer_whose_run_was_ended_can_write_nothing_more(store, home):
    with Recorder(home) as recorder:
        recording = begin(recorder)
        await recording.commit()
        await store.write(liveness.end_lost_run, recording.id, Status.RUNNING, "Lost")
        recording.log(Level.INFO, "too late")
        with pytest.raises(StoreError, match="taken over"):
            await recording.commit()
    assert await messages(store, recording.id) == ["Lost"]


async def test_what_was_already_stored_is_synced_when_a_flush_asks(store, monkeypatch):
    synced, commit = [], Store.commit

    async def noted(self, query, batches):
        synced.append(await commit(self, query, batches))
        return synced[-1]

    monkeypatch.setattr(Store, "commit", noted)
    with Recorder(store.home) as recorder:
        recording = begin(recorder)
        await asyncio.wrap_future(recorder.flush())
        assert not synced
        await asyncio.wrap_future(recorder.flush(synced=True))
        assert synced == [[recording.id]]
