"""A database that restarts, and a network that is cut."""

import asyncio
import threading

import pytest

from runglass.capture import losses
from runglass.config.settings import load_settings
from runglass.config.store_address import StoreAddress
from runglass.model.errors import StoreUnreachableError
from runglass.model.notifications import Delivery
from runglass.model.status import Status
from runglass.notify.notifier import Notifier
from runglass.record.recorder import Recorder
from runglass.store import liveness, marks, notifications, runs
from runglass.store.database import Store
from runglass.store.postgres import connection, leases
from tests.support.factories import add_run, messages
from tests.support.notifying import configure, hook
from tests.support.pipelines import Engine
from tests.support.processes import PATIENCE, waiting_for
from tests.support.receiving import runs_become
from tests.support.waiting import until
from tests.tui.driving import exploring


@pytest.fixture
async def distant(home, link):
    async with Store(home, address=StoreAddress(home, link.url)) as store:
        yield store


async def test_a_recorded_job_carries_on_and_its_follower_too(store, host, link, tmp_path):
    far = host("far", bare=True, url=link.url)
    script = 'echo before; until [ -e "$0/cut" ]; do sleep 0.05; done; echo during; exec "$@"'
    job = far.start("exec", "--", "sh", "-c", script, tmp_path, *waiting_for(tmp_path / "end"))
    await runs_become(store, "", Status.RUNNING)
    follower = far.start("logs", "1", "-f")
    await follower.says("before")

    link.cut()
    (tmp_path / "cut").touch()
    await job.says("during")
    await follower.says("Reconnecting")
    link.mend()
    await follower.says("during")
    (tmp_path / "end").touch()
    assert (await job.ends(), await follower.ends()) == (0, 0)
    await runs_become(store, "", Status.SUCCESS)
    printed = ["before", "during", "began", "ended"]
    assert [line for line in await messages(store, 1) if line in printed] == printed


async def test_a_job_whose_run_was_ended_for_it_is_not_stopped(store, host, link, tmp_path):
    job = host("far", bare=True, url=link.url).start("exec", "--", *waiting_for(tmp_path / "end"))
    await runs_become(store, "", Status.RUNNING)
    link.cut()
    await store.write(liveness.end_lost_run, 1, Status.RUNNING, liveness.LOST)
    await store.write(lambda sql: sql.execute("DELETE FROM leases"))
    link.mend()
    await until(lambda: store.read(lambda sql: sql.rows("TABLE leases")), PATIENCE)
    (tmp_path / "end").touch()
    assert await job.ends() == 0
    assert "ended" in job.said
    assert "another process had ended the run" in job.said


async def test_the_explorer_says_so_and_catches_up(store, distant, link):
    await add_run(store, "earlier")
    async with exploring(distant) as user:
        await user.sees("earlier")
        link.cut()
        await user.sees("! reconnecting", "earlier")
        await user.press("enter", "escape", "down")
        await add_run(store, "meanwhile")
        link.mend()
        await user.sees("meanwhile")
        await user.loses("reconnecting")


async def test_a_commit_that_got_no_answer_is_looked_up(store, distant, link):
    link.cut_after = b"end_write"
    writing = asyncio.create_task(distant.write(marks.advance, "once", None, 1))
    await until(lambda: store.read(marks.get, "once"))
    assert not writing.done()
    link.mend()
    assert await writing is True


async def test_a_write_that_is_cut_short_changes_nothing(store, distant, link):
    def write(sql):
        marks.put(sql, "half", 1)
        link.cut()
        link.mend()

    with pytest.raises(StoreUnreachableError):
        await distant.write(write)
    await distant.write(marks.put, "next", 1)
    assert [await store.read(marks.get, name) for name in ("half", "next")] == [None, "1"]


async def test_a_writer_that_stalls_in_its_turn_is_cut_off(store, distant, monkeypatch):
    monkeypatch.setattr(connection, "STALLED_WRITER_SECONDS", 1)
    in_turn, go = threading.Event(), threading.Event()

    def stall(sql):
        marks.put(sql, "stalled", 1)
        in_turn.set()
        go.wait(PATIENCE)

    stalled = asyncio.create_task(distant.write(stall))
    await until(in_turn.is_set)
    await store.write(marks.put, "other", 1)
    go.set()
    with pytest.raises(StoreUnreachableError):
        await stalled
    assert await store.read(marks.get, "stalled") is None


def test_a_job_outwaits_a_stalled_writer(home):
    assert losses.patience(home) > connection.STALLED_WRITER_SECONDS


async def test_nobody_is_declared_dead_just_after_an_outage(home, postgres, database, monkeypatch):
    async def holders(term):
        url = f"{postgres.url(database)}?options=-c%20runglass.lease%3D{term}"
        async with Store(home, address=StoreAddress(home, url)) as store:
            return await store.read(leases.holders)

    postgres.execute(database, "INSERT INTO runglass.leases VALUES ('late', now())")
    monkeypatch.setattr(leases, "_last_outage", float("-inf"))
    assert await holders("1ms") == set()
    assert await holders("1day") == {"late"}  # The server has started within that term.


async def test_cancelling_a_scan_stops_it_in_the_server(store):
    def sleeping(sql):
        return sql.column("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")

    run = await add_run(store)
    scan = asyncio.create_task(store.scan(lambda sql: sql.rows("SELECT pg_sleep(3600)")))
    await until(lambda: store.read(sleeping))
    scan.cancel()
    assert await store.scan(runs.get, run.id) == run
    assert not await store.read(sleeping)


async def test_a_run_outwaits_a_long_outage_and_forgets_no_write(store, server, link, monkeypatch):
    server.routes["/writes"] = lambda _: link.cut() or {}
    monkeypatch.setenv("RUNGLASS_STORE", link.url)
    flush, flushes = Recorder.flush, []

    def impatient(self, **options):
        flushes.append(flush(self, **options | {"patience": 0}))
        return flushes[-1]

    def given_up_twice():
        return sum(bool(each.done() and each.exception()) for each in flushes) >= 2

    with Recorder(store.home) as recorder:
        monkeypatch.setattr(Recorder, "flush", impatient)
        steps = 'steps: [{id: push, http: {method: POST, url: "{{ vars.api }}/writes"}}]'
        running = asyncio.create_task(Engine(store, recorder, server).run(steps))
        await until(lambda: running.done() or given_up_twice(), PATIENCE)
        link.mend()
        await running
    run = await store.read(runs.get, 1)
    assert (run.status, run.unknown_writes, len(server.to("/writes"))) == (Status.SUCCESS, 0, 1)


async def test_a_patient_store_waits_to_open_and_to_write(store, link):
    patient = Store(store.home, address=StoreAddress(store.home, link.url))
    patient.outage_patience, patient.report_outage = PATIENCE, lambda _: link.mend()
    link.cut()
    asyncio.get_running_loop().call_later(0.1, link.mend)
    async with patient:
        link.cut()
        assert await patient.write(marks.advance, "once", None, 1)


async def test_a_notifier_that_was_given_up_for_lost_settles_nothing(store, server):
    go = threading.Event()
    configure(store.home, hook(server), rules='{group = "oncall", on = ["failed"]}')
    server.routes["/alerts"] = lambda _: {"waited": go.wait(PATIENCE)}
    async with Notifier(store) as notifier:
        await notifier.tick(settings := load_settings(store.home))
        await add_run(store, "job", Status.FAILED)
        await notifier.tick(settings)
        await until(lambda: server.to("/alerts"), PATIENCE)
        await store.write(lambda sql: sql.execute("UPDATE notifications SET sender = 'another'"))
        go.set()
    assert (await store.read(notifications.get, 1)).status is Delivery.RUNNING
