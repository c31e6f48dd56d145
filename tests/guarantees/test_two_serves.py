"""Two `serve` processes on one store do each thing once."""

import asyncio
from collections import Counter
from itertools import pairwise

import pytest

from runglass.actions import control
from runglass.config.catalog import Catalog
from runglass.config.settings import Settings
from runglass.engine.places.local import LocalPlace
from runglass.model import times
from runglass.model.status import Status
from runglass.runner.triggers import retry_timers
from runglass.runner.triggers.base import Surroundings
from runglass.runner.triggers.cron import Schedules
from runglass.runner.triggers.deploys import Deploys
from runglass.runner.triggers.files import FileWatches
from tests.support.processes import PATIENCE
from tests.support.receiving import Receiver, all_runs, deliver, runs_become
from tests.support.server import Reply
from tests.support.soak import scale
from tests.support.waiting import until

CALL = "\nsteps: [{id: a, http: {url: '{{ vars.api }}/ran?run={{ run.id }}'}}]"
ROUNDS = scale(2, 40)


async def test_each_trigger_claim_retry_and_notification_happens_once(fleet, store, server):
    home, receiver = store.home, Receiver(store.home, server)
    server.routes["/ran"], server.routes["/refused"] = {}, Reply({}, 400)

    def put(name, text):
        # Whole, as a deploy would: half a file could be a version of its own.
        (draft := home.path / "draft").write_text(
            f"name: {name}\nvars: {{api: '{server.url}'}}\n{text}"
        )
        draft.replace(home.pipelines / f"{name}.yaml")

    (inbox := home.pipelines / "inbox").mkdir()
    put("tick", f"triggers: [{{cron: '* * * * * *'}}]{CALL}")
    put("files", f"triggers: [{{files: 'inbox/*.csv'}}]{CALL}")
    put("follower", f"triggers: [{{after: push}}]{CALL}")
    refused = CALL.replace("/ran", "/refused")
    put("flaky", f"triggers: [deploy]\nretry: {{every: 1s, attempts: {ROUNDS}}}{refused}")
    services = await asyncio.gather(fleet.serve(), fleet.serve())
    await until(lambda: all_runs(store, "tick"), PATIENCE)
    for number in range(1, ROUNDS + 1):
        put("deployed", f"description: version {number}\ntriggers: [deploy]{CALL}")
        (inbox / f"{number}.csv").touch()
        assert await asyncio.gather(*(deliver(each, number) for each in services)) == [202, 202]
        for name in ("deployed", "files", "follower"):
            await runs_become(store, name, *[Status.SUCCESS] * number)
    await runs_become(store, "flaky", *[Status.FAILED] * (ROUNDS + 1))
    (home.pipelines / "tick.yaml").unlink()
    for service in services:
        await until(lambda: service.said.count("changed: 5 pipelines"), PATIENCE)  # noqa: B023
    await until(lambda: is_idle(store), PATIENCE)
    assert await receiver.was_told_of_each_end(store) == 0

    receiver.has_each_write_once(range(1, ROUNDS + 1))
    names = Counter(run.name for run in await all_runs(store))
    assert [names[name] for name in ("deployed", "files", "follower", "push")] == [ROUNDS] * 4
    slots = await all_runs(store, "tick")
    assert {later.queued_at - slot.queued_at for slot, later in pairwise(slots)} == {1000}
    assert not any(slot.details.get("missed") for slot in slots)
    called = Counter(int(got.query["run"]) for got in server.received if "run" in got.query)
    assert called == Counter(run.id for run in await all_runs(store, "status:success,failed"))
    for service in services:
        said = service.said.splitlines()[2:]
        assert service.alive and all("The pipelines changed" in line for line in said), said


async def is_idle(store):
    return not await all_runs(store, "status:pending,running")


def around(engine):
    return Surroundings(engine.store, Catalog(engine.home), Settings(), pytest.fail)


async def test_a_runner_that_has_yet_to_see_an_edit_does_not_deploy_the_old_definition(engine):
    engine.install(f"triggers: [deploy]{CALL}")
    behind, starting = Deploys(around(engine)), Deploys(around(engine))
    await behind.tick(0)
    engine.install(f"description: new\ntriggers: [deploy]{CALL}")
    for runner in (ahead := Deploys(around(engine)), behind, starting, ahead):
        await runner.tick(0)
    assert [run.revision for run in await all_runs(engine.store)] == [1, 2]


async def test_a_slow_listing_does_not_undo_what_the_other_runner_handled(engine, monkeypatch):
    engine.install(f"triggers: [{{files: '*.csv'}}]{CALL}")
    slow, quick, listing = FileWatches(around(engine)), FileWatches(around(engine)), LocalPlace.list

    async def overtaken(*arguments, **options):
        monkeypatch.setattr(LocalPlace, "list", listing)
        entries = await listing(*arguments, **options)
        (engine.home.pipelines / "a.csv").touch()
        for _ in range(2):
            await quick.tick(0)
        await engine.execute(1)
        return entries

    monkeypatch.setattr(LocalPlace, "list", overtaken)
    for runner in (slow, quick, slow, slow):
        await runner.tick(0)
    assert len(await all_runs(engine.store)) == 1


async def test_a_runner_that_starts_just_after_a_slot_does_not_call_it_missed(engine):
    engine.install(f"triggers: [{{cron: '@hourly'}}]{CALL}")
    await Schedules(around(engine), 1).tick(1)
    await Schedules(around(engine), times.HOUR + 100).tick(times.HOUR + 100)
    assert [run.status for run in await all_runs(engine.store)] == [Status.PENDING]


@pytest.mark.parametrize("meanwhile", ["made", "cancelled"])
async def test_a_retry_that_was_dealt_with_while_it_was_planned(engine, monkeypatch, meanwhile):
    run = await engine.run(f"retry: {{every: 1m}}{CALL}")
    planning = retry_timers.plan_pipeline_retry

    async def overtaken(*arguments):
        monkeypatch.setattr(retry_timers, "plan_pipeline_retry", planning)
        if meanwhile == "made":
            await retry_timers.RetryTimers(around(engine)).tick(run.next_retry_at)
        else:
            await control.stop(engine.store, run)
        return await planning(*arguments)

    monkeypatch.setattr(retry_timers, "plan_pipeline_retry", overtaken)
    await retry_timers.RetryTimers(around(engine)).tick(run.next_retry_at)
    assert len(await all_runs(engine.store)) == 1 + (meanwhile == "made")
