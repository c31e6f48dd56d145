"""A clock that jumps forwards and backwards."""

import asyncio
import os

import pytest

from runglass.config.catalog import Catalog
from runglass.config.retention import Retention
from runglass.config.settings import Settings, load_settings
from runglass.model import times
from runglass.model.status import Status
from runglass.notify import wake
from runglass.notify.expectations import Expectations
from runglass.runner.pruning import prune
from runglass.runner.triggers.base import Surroundings
from runglass.runner.triggers.cron import Schedules
from runglass.runner.triggers.retry_timers import RetryTimers
from runglass.store import runs
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run
from tests.support.notifying import Post, configure, hook, listed
from tests.support.pipelines import install
from tests.support.processes import PATIENCE, waiting_for
from tests.support.receiving import all_runs, runs_become
from tests.support.server import Reply
from tests.support.waiting import until

ECHO = "\nsteps: [{id: echo, map: 1}]"
HOUR, DAY, YEAR = times.HOUR, times.DAY, 365 * times.DAY
START = 500_000 * HOUR + 30 * times.MINUTE


def around(engine):
    return Surroundings(engine.store, Catalog(engine.home), Settings(), pytest.fail)


async def hours_fired(engine, moments):
    engine.install(f"triggers: [{{cron: '@hourly'}}]{ECHO}")
    schedules = Schedules(around(engine), START)
    for moment in (0, *moments):
        await schedules.tick(START + round(moment * HOUR))
        for run in await all_runs(engine.store, "status:pending"):
            await engine.execute(run.id)
    found = await all_runs(engine.store)
    assert len({run.queued_at for run in found if not run.details.get("missed")}) == len(
        [run for run in found if not run.details.get("missed")]
    )
    return [(run.queued_at - START) / HOUR for run in found if run.status is Status.SUCCESS]


@pytest.mark.parametrize(
    ("moments", "fired"),
    [
        pytest.param([0.5, 1.5, 0.4, 0.5, 1.5, 2.5], [0.5, 1.5, 2.5], id="back over fired slots"),
        pytest.param([0.5, 9000, 9000.5, 1, 1.5], [0.5, 9000.5, 1.5], id="ahead and corrected"),
        pytest.param([3, 1, 1.5, 2.5], [1.5, 2.5], id="back over missed slots"),
        pytest.param([0.5, -9000, -8999.5, 1, 1.5], [0.5, -8999.5, 1.5], id="behind and corrected"),
    ],
)
async def test_a_schedule_goes_on_and_fires_no_slot_twice(engine, moments, fired):
    assert await hours_fired(engine, moments) == fired


async def test_slots_that_the_clock_jumped_over_are_listed_with_their_cause(engine):
    assert await hours_fired(engine, [2]) == []
    assert [run.error for run in await all_runs(engine.store)] == [
        "Missed: the clock jumped, or the runner was held up"
    ] * 2


async def test_a_retry_waits_no_longer_than_its_interval(engine, server):
    server.routes["/a"] = Reply({}, 400)
    engine.clock.move_to(times.now() + YEAR)
    await engine.run("retry: {every: 10m}\nsteps: [{id: a, http: {url: '{{ vars.api }}/a'}}]")
    timers, now = RetryTimers(around(engine)), times.now()
    for minutes, number in ((0, 1), (9, 1), (10, 2)):
        await timers.tick(now + minutes * times.MINUTE)
        assert len(await all_runs(engine.store)) == number


async def test_a_notification_does_not_wait_for_a_time_that_was_wrong(store, server):
    configure(store.home, hook(server), more="backoff = '1m'")
    server.routes["/alerts"] = Reply(b"", 500)
    post = Post(store)
    async with post.notifier:
        await post.turn()
        await add_run(store, status=Status.FAILED)
        await post.turn(after=YEAR)
        await post.turn(after=-YEAR)
        await post.turn(after=10 * times.SECOND)
        assert len(server.received) == 2, "One attempt at once, and then the usual wait"
        server.routes["/alerts"] = {}
        await post.turn(after=HOUR)
    assert [item.status for item in await listed(store)] == ["success"]


async def test_settings_saved_in_the_future_apply_to_a_run_that_has_just_failed(
    store, server, monkeypatch
):
    configure(store.home, hook(server))
    behind = times.now() - DAY
    monkeypatch.setattr(times, "now", lambda: behind)
    await add_run(store, status=Status.FAILED)
    post = Post(store)
    async with post.notifier:
        assert await post.events() == ["failed"]


async def test_a_missing_run_is_still_noticed_once_the_clock_is_corrected(store, server):
    configure(
        store.home, hook(server), rules='{group = "oncall", pipeline = "a", expect = "@hourly"}'
    )
    expectations, settings = Expectations(store), load_settings(store.home)
    for moment in (YEAR, 0, HOUR):
        await expectations.tick(START + moment, settings, [])
    assert [item.event for item in await listed(store)] == ["missed"]


async def test_retention_believes_a_leap_only_once_it_has_lasted(store):
    now, retention = times.now(), Retention(default="30d")
    await add_run(store, "recent", at=now - DAY)

    async def left_at(moment):
        await prune(store, retention, now + moment)
        return [run.name for run in await all_runs(store)]

    for moment in (0, YEAR, YEAR + 6 * DAY, HOUR, YEAR + 8 * DAY, -YEAR, DAY, 2 * YEAR):
        assert await left_at(moment) == ["recent"]
    assert await left_at(2 * YEAR + 7 * DAY) == []


async def test_prune_says_why_it_holds_back_and_can_be_told_to_trust_the_clock(store):
    store.home.settings.write_text("[retention]\ndefault = '30d'")
    await add_run(store, at=times.now() - 40 * DAY)
    await prune(store, Retention(default="30d"), times.now() - 20 * DAY)
    for arguments in (["--dry-run"], []):
        assert "--trust-clock" in runglass("prune", *arguments).stdout
    assert "Deleted 1 run" in runglass("prune", "--trust-clock").stdout
    assert "--trust-clock" not in runglass("prune").stdout


def test_pruning_is_not_put_off_by_a_time_in_the_future(home):
    wake.pruned_flag(home).touch()
    assert not wake.is_time_to_prune(home)
    os.utime(wake.pruned_flag(home), (2**32, 2**32))
    assert wake.is_time_to_prune(home)


# libfaketime breaks `time.sleep` when it is told to leave the steady clock alone.
SHIFTED = """
import pathlib, time
real, offset = time.time_ns, pathlib.Path(__file__).with_name("offset")
time.time_ns = lambda: real() + int(offset.read_text()) * 10**6
time.time = lambda: time.time_ns() / 10**9
"""


class FakeClock:
    """Moves the time of day of the Python processes that have `env`, and not their steady clock."""

    def __init__(self, folder):
        self._folder, self.env = folder, {"PYTHONPATH": str(folder)}
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(SHIFTED)
        self.set(0)

    def set(self, offset):
        (self._folder / "draft").write_text(str(offset))
        (self._folder / "draft").replace(self._folder / "offset")


async def test_a_real_serve_and_its_runs_outlast_the_jumps(fleet, store, tmp_path):
    clock, gate = FakeClock(tmp_path / "clock"), tmp_path / "gate"
    store.home.settings.write_text("[retention]\ndefault = '30d'")
    await add_run(store, "old", at=times.now() - 40 * DAY)
    kept = await add_run(store, "kept", at=times.now() - DAY)
    install(store.home, f"triggers: [{{cron: '* * * * * *'}}]{ECHO}", "tick")
    install(store.home, f"triggers: [deploy]\nsteps: [{{id: a, command: {waiting_for(gate)}}}]")
    service = await fleet.serve(env=clock.env)
    await service.says("Pruned 1 run")

    async def has_ticked(since, earliest):
        found = await all_runs(store, "tick status:success")
        return any(run.id > since and 0 < run.queued_at - earliest < HOUR for run in found)

    await runs_become(store, "job", Status.RUNNING)
    for offset in (YEAR, -YEAR):
        latest, earliest = (await all_runs(store))[-1].id, times.now() + offset - times.MINUTE
        clock.set(offset)
        await until(lambda: has_ticked(latest, earliest), PATIENCE)  # noqa: B023
        await service.says("--trust-clock")
    gate.touch()
    await runs_become(store, "job", Status.SUCCESS)
    assert await store.read(runs.get, kept.id) == kept
    shown = await asyncio.to_thread(runglass_json, "ls", "--limit", 0)
    assert all((run["duration_ms"] or 0) >= 0 for run in shown)
    assert all(0 <= run["score"] <= 100 for run in shown if run["score"] is not None)
    assert service.alive and not fleet.tracebacks()


async def test_a_month_of_missed_seconds_is_not_counted_one_by_one(engine):
    engine.install(f"triggers: [{{cron: '* * * * * *'}}]{ECHO}")
    await Schedules(around(engine), START).tick(START)
    await Schedules(around(engine), START + YEAR).tick(START + YEAR)
    listed = await all_runs(engine.store)
    assert listed[-1].queued_at == START + YEAR
    assert listed[0].error.endswith("earlier slots or more")
