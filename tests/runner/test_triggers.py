import hmac
from datetime import datetime

import httpx2
import pytest

from runglass.actions import pipelines
from runglass.actions.retrying import settle_writes
from runglass.actions.starting import queue_run
from runglass.config.catalog import Catalog
from runglass.config.pipeline import load_definition
from runglass.config.settings import Settings
from runglass.model import filters, times
from runglass.model.errors import RunglassError
from runglass.model.status import Status, Trigger
from runglass.runner.triggers.base import Surroundings
from runglass.runner.triggers.cron import MAX_RECORDED_MISSES, Schedules
from runglass.runner.triggers.deploys import Deploys
from runglass.runner.triggers.files import FileWatches
from runglass.runner.triggers.followers import Followers
from runglass.runner.triggers.retry_timers import RetryTimers
from runglass.store import history, ledger
from tests.support.factories import everything_stored
from tests.support.server import Reply
from tests.support.serving import reaches, serving

ECHO = "\nsteps: [{id: echo, map: '{{ input }}'}]"


def at(text):
    return times.from_datetime(datetime.fromisoformat(text))


def around(engine):
    return Surroundings(engine.store, Catalog(engine.home), Settings(), pytest.fail)


async def all_runs(engine, text=""):
    return (await engine.store.read(history.page, filters.parse(text), 1000))[::-1]


@pytest.mark.parametrize(
    ("cron", "zone", "start", "hours", "fired"),
    [
        ("*/5 * * * *", "Europe/Berlin", "2025-10-26T00:55Z", 0.1, "2025-10-26T01:00Z"),
        ("30 2 * * *", "America/New_York", "2025-03-09T04:00Z", 6, "2025-03-09T07:00Z"),
        ("30 1 * * *", "America/New_York", "2025-11-02T04:00Z", 6, "2025-11-02T05:30Z"),
    ],
)
async def test_a_slot_fires_once_across_daylight_saving_and_two_runners(
    engine, cron, zone, start, hours, fired
):
    engine.install(f"triggers: [{{cron: '{cron}', timezone: {zone}}}]{ECHO}")
    runners = [Schedules(around(engine), at(start)) for _ in range(2)]
    for minute in range(int(hours * 60)):
        for runner in runners:
            await runner.tick(at(start) + minute * times.MINUTE)
    assert [(run.queued_at, run.status) for run in await all_runs(engine)] == [
        (at(fired), Status.PENDING)
    ]


async def test_missed_and_overlapping_slots_are_skipped_with_their_reason(engine):
    engine.install(f"triggers: [{{cron: '@hourly'}}]{ECHO}")
    start = at("2026-01-01T00:30Z")
    await Schedules(around(engine), start).tick(start)
    later = Schedules(around(engine), start + 30 * times.HOUR)
    for hours in (30, 30.5, 31.5):
        await later.tick(start + int(hours * times.HOUR))
    *missed, due, overlapping = await all_runs(engine)
    assert [run.status for run in missed] == [Status.SKIPPED] * MAX_RECORDED_MISSES
    assert missed[0].error == "Missed: no runner was up, like 10 earlier slots"
    assert (due.status, overlapping.error) == (Status.PENDING, f"Run {due.id} was still active")


@pytest.mark.sqlite_only
async def test_a_schedule_that_was_removed_between_two_runners_has_missed_nothing(engine):
    hourly = f"triggers: [{{cron: '@hourly'}}]{ECHO}"
    for day, text in enumerate((hourly, ECHO, hourly), 1):
        engine.install(text)
        await Schedules(around(engine), day * times.DAY).tick(day * times.DAY)
    assert await all_runs(engine) == []


async def test_a_paused_pipeline_starts_nothing(engine):
    engine.install(f"triggers: [{{cron: '@hourly'}}]{ECHO}")
    await pipelines.set_paused(engine.store, "job", True)
    schedules = Schedules(around(engine), 0)
    for hours in (1, 2):
        await schedules.tick(hours * times.HOUR)
    with pytest.raises(RunglassError, match="job is paused"):
        await engine.run()
    await pipelines.set_paused(engine.store, "job", False)
    await schedules.tick(3 * times.HOUR)
    assert [run.queued_at for run in await all_runs(engine)] == [3 * times.HOUR]


async def test_files_start_a_run_once_they_stop_changing(engine):
    inbox = engine.home.pipelines / "inbox"
    inbox.mkdir()
    engine.install("""
        triggers: [{files: "inbox/*.csv"}]
        steps:
          - {id: each, map: "{{ input.files }}", items: "{{ body }}"}
          - {id: rows, file: {read: "{{ item.path }}"}}
    """)
    watches = FileWatches(around(engine))
    for content in ("n\n1\n", "n\n1\n2\n"):
        (inbox / "a.csv").write_text(content)
        await watches.tick(0)
    assert await all_runs(engine) == []
    await watches.tick(0)
    assert await engine.output(await engine.execute(1), "rows") == [{"n": "1"}, {"n": "2"}]
    (inbox / "b.csv").write_text("n\n3\n")
    for _ in range(3):
        await watches.tick(0)
    assert await engine.output(await engine.execute(2), "rows") == [{"n": "3"}]
    assert len(await all_runs(engine)) == 2


async def test_a_changed_definition_deploys_once_as_a_new_revision(engine):
    for description in ("one", "one", "two"):
        engine.install(f"description: {description}\ntriggers: [deploy]{ECHO}")
        await Deploys(around(engine)).tick(0)
    first, second = await all_runs(engine, "trigger:deploy")
    changes = (await pipelines.definition_of(engine.store, first)).changes
    assert (first.revision, second.revision) == (1, 2)
    assert {"-description: one", "+description: two"} <= set(changes)


async def test_a_pipeline_follows_another_and_a_loop_ends(engine):
    engine.install(f"triggers: [{{after: second}}]{ECHO}", "first")
    engine.install(f"triggers: [{{after: first}}]{ECHO}", "second")
    followers = Followers(around(engine))
    await followers.tick(0)
    await engine.run(name="first", dry_run=True)
    leader = await engine.run(name="first")
    await followers.tick(0)
    follower = await engine.execute(leader.id + 1)
    for _ in range(2):
        await followers.tick(0)
    assert (follower.trigger, (await engine.output(follower, "echo"))[0]["run"]) == (
        Trigger.PIPELINE,
        leader.id,
    )
    assert (await all_runs(engine))[
        -1
    ].error == "It would start itself again: first → second → first"


WRITE = """
    retry: {every: 10m, attempts: 2}
    steps: [{id: a, http: {method: POST, url: "{{ vars.api }}/a"}}]
"""


async def test_scheduled_retries_follow_their_schedule_and_run_out(engine, server):
    server.routes["/a"] = Reply({}, 400)
    run, timers = await engine.run(WRITE), RetryTimers(around(engine))
    for number in (1, 2):
        assert run.next_retry_at == run.finished_at + 10 * times.MINUTE
        await timers.tick(run.next_retry_at - 1)
        assert len(await all_runs(engine)) == number
        await timers.tick(run.next_retry_at)
        run = await engine.execute(run.id + 1)
        assert (run.retry_of, run.retry_number) == (run.id - 1, number)
    assert run.next_retry_at is None


async def test_an_unknown_write_holds_the_scheduled_retry_until_it_is_settled(engine, server):
    server.routes["/a"] = Reply({}, 500)
    run, timers = await engine.run(WRITE), RetryTimers(around(engine))
    await timers.tick(run.next_retry_at)
    assert len(await all_runs(engine)) == 1
    await settle_writes(
        engine.store, run, await engine.store.read(ledger.unknown, run.ledger), done=True
    )
    await timers.tick(run.next_retry_at)
    assert ((await engine.execute(2)).status, len(server.received)) == (Status.SUCCESS, 1)


async def test_webhooks_need_their_secret_and_are_stored_before_the_answer(engine, monkeypatch):
    monkeypatch.setenv("HOOK", "hook-secret-1")
    engine.install(f"triggers: [{{webhook: {{token: '{{{{ secrets.HOOK }}}}'}}}}]{ECHO}", "plain")
    engine.install(f"triggers: [{{webhook: {{hmac: '{{{{ secrets.HOOK }}}}'}}}}]{ECHO}", "signed")
    bearer, body = {"Authorization": "Bearer hook-secret-1"}, b'{"n": 1.10}'
    signature = {
        "X-Hub-Signature-256": "sha256=" + hmac.digest(b"hook-secret-1", body, "sha256").hex()
    }
    async with serving(listen=True) as service, httpx2.AsyncClient(base_url=service.url) as client:

        async def post(name, headers, content=body):
            return await client.post(f"/hooks/{name}", headers=headers, content=content)

        assert service.url.startswith("http://127.0.0.1:")
        refusals = [
            await post("plain", {}),
            await post("plain", {"Authorization": "Bearer wrong"}),
            await post("signed", signature, b"{}"),
            await post("plain", bearer | {"Content-Type": "application/json"}, b"{"),
            await post("plain", bearer, b" " * 10_000_001),
        ]
        assert [reply.status_code for reply in refusals] == [401, 401, 401, 400, 413]
        twice = [await post("plain", bearer | {"Idempotency-Key": "d1"}) for _ in range(2)]
        assert [(reply.status_code, reply.json()) for reply in twice] == [(202, {"run": 1})] * 2
        await reaches(engine.store, 1, Status.SUCCESS)
        assert (await post("signed", signature)).json() == {"run": 2}
        service.process.kill()
    assert [run.trigger for run in await all_runs(engine)] == [Trigger.WEBHOOK] * 2
    assert str((await engine.output((await all_runs(engine))[0], "echo"))[0]["n"]) == "1.10"
    assert b"hook-secret" not in everything_stored(engine.home)


async def test_serve_picks_up_edits_and_a_broken_file_stops_nothing(engine):
    async with serving() as service:
        (engine.home.pipelines / "broken.yaml").write_text("name: [")
        await service.says("broken.yaml:1:8")
        engine.install(f"triggers: [deploy, {{cron: '* * * * * *'}}]{ECHO}")
        for run_id in (1, 2, 3):
            await reaches(engine.store, run_id, Status.SUCCESS, Status.SKIPPED)
    assert {run.trigger for run in await all_runs(engine)} == {Trigger.DEPLOY, Trigger.CRON}


async def test_a_revision_that_someone_else_stored_is_not_executed(engine, tmp_path):
    outside = tmp_path / "theirs.yaml"
    outside.write_text(f"name: theirs\nsteps: [{{id: a, command: [touch, {tmp_path}/ran]}}]")
    run_id = await queue_run(engine.store, load_definition(outside))
    (engine.home.path / "signing.key").unlink()
    run = await engine.execute(run_id)
    assert "stored by another user" in run.error
    assert (await engine.plan(run)).refusal
    assert not (tmp_path / "ran").exists()


def test_a_fault_in_one_duty_is_said_once_and_stops_nothing(engine):
    said, surroundings = [], around(engine)
    surroundings.report = said.append
    for _ in range(2):
        with surroundings.isolated("Schedules"):
            raise KeyError("hunter2")
    (message,) = said
    assert message.startswith("Schedules: Unexpected KeyError")
    assert "hunter2" not in message
