import pytest

from runglass.actions import checking, control
from runglass.config.catalog import Catalog
from runglass.config.settings import load_settings
from runglass.insight.summary import summarise
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.status import Status
from runglass.notify.expectations import Expectations
from runglass.runner.retries import make_retry
from runglass.runner.triggers.base import Surroundings
from runglass.runner.triggers.cron import Schedules
from runglass.store import definitions, outbox, queue
from tests.support.factories import add_run
from tests.support.notifying import clock_passes, configure, hook
from tests.support.pipelines import install
from tests.support.server import HANG_UP, Reply

RETRYING = """
retry: {every: 10m, attempts: 1}
notify: {name: page, group: oncall, on: [failed, failed_will_retry, recovered]}
steps: [{id: push, http: {method: POST, url: "{{ vars.api }}/in", json: {a: 1}}}]
"""


@pytest.fixture
def retrying(home, server):
    configure(home, hook(server), rules="")
    server.routes["/in"] = Reply({"message": "No such account"}, 422)


async def scheduled_retry(engine, run):
    return await make_retry(engine.store, await engine.plan(run), "Due", scheduled=True)


async def test_failed_fires_when_no_retry_remains_and_not_before(engine, post, retrying):
    first = await engine.run(RETRYING)
    assert await post.events() == ["failed_will_retry"]
    second = await engine.execute(await scheduled_retry(engine, first))
    (told,) = await post.turn()
    assert (told.event, told.run, told.rule, told.status) == (
        "failed",
        second.id,
        "page",
        "success",
    )
    assert told.title == "job (production) failed"
    assert "No such account" in told.body
    assert told.body.endswith(f"runglass open {second.id} --home {engine.home.path}")
    engine.server.routes["/in"] = {}
    await engine.retry(second)
    assert await post.events() == ["recovered"]


async def test_an_event_is_what_it_was_when_it_happened(engine, post, retrying):
    await engine.execute(await scheduled_retry(engine, await engine.run(RETRYING)))
    assert await post.events() == ["failed_will_retry", "failed"]


async def test_a_cancelled_retry_tells_the_failure_and_starts_no_follower(engine, post, retrying):
    run = await engine.run(RETRYING)
    await control.stop(engine.store, run)
    _, told = await post.turn()
    assert told.event == "failed" and "cancelled the retry" in told.body
    assert len(await engine.store.read(outbox.finished_after, 0, 10)) == 1


async def test_a_stopped_retry_tells_the_failure(engine, post, retrying):
    run = await engine.run(RETRYING)
    await engine.store.write(queue.request_stop, await scheduled_retry(engine, run), "someone")
    assert [(n.event, n.run) for n in await post.turn()][1:] == [("failed", run.id)]


async def test_a_retry_held_by_an_unknown_write_fails_at_once(engine, post, retrying):
    engine.server.routes["/in"] = HANG_UP
    run = await engine.run(RETRYING)
    (told,) = await post.turn()
    assert told.event == "failed" and "the scheduled retry is held" in told.body
    await control.stop(engine.store, run)
    assert await post.events(times.HOUR) == []


async def test_a_retry_that_is_never_made_tells_the_failure_once(engine, post, retrying):
    await engine.run(RETRYING)
    assert await post.events(9 * times.MINUTE) == ["failed_will_retry"]
    assert await post.events(5 * times.MINUTE) == ["failed"]
    assert await post.events(times.DAY) == []


@pytest.mark.parametrize("options", [{"dry_run": True}, {"until": "read"}])
async def test_rehearsals_notify_nobody(engine, post, options):
    configure(engine.home, hook(engine.server))
    text = "steps: [{id: read, http: {url: '{{ vars.api }}/gone'}}]"
    assert (await engine.run(text, **options)).status is Status.FAILED
    assert await post.events() == []


async def test_failures_in_a_row_and_recovery(store, server, post):
    rule = '{group = "oncall", on = ["failed", "recovered"], in_a_row = 2}'
    configure(store.home, hook(server), rules=rule)
    heard = []
    for status in ["failed", "success", "failed", "failed", "failed", "success", "success"]:
        run = await add_run(store, status=Status(status))
        await add_run(store, environment="staging")
        await add_run(store, details={"dry_run": True})
        heard.append(await post.events())
        if len(heard) == 1:
            reason = "the rule oncall waits for 2 in a row, and this made 1"
            assert (await store.read(summarise, run)).told == [f"No one was told: {reason}."]
    assert heard == [[], [], [], ["failed"], ["failed"], ["recovered"], []]


async def test_rules_match_by_name_and_environment_and_a_receiver_gets_one(store, server, post):
    rules = (
        '{group = "oncall", pipeline = "order-*", environment = "production", on = ["Warnings"]},'
        '{group = "oncall", pipeline = ["order-sync"], on = ["warnings", "skipped"]}'
    )
    configure(store.home, hook(server), rules=rules)
    await add_run(store, "order-sync", Status.WARNINGS)
    await add_run(store, "order-sync", Status.SKIPPED)
    await add_run(store, "order-feed", Status.WARNINGS, environment="staging")
    await add_run(store, "stock", Status.WARNINGS)
    told = [(n.pipeline, n.event) for n in await post.turn()]
    assert told == [("order-sync", "warnings"), ("order-sync", "skipped")]


async def test_a_new_rule_does_not_send_for_old_runs(store, server, post):
    await add_run(store, status=Status.FAILED)
    await clock_passes()
    configure(store.home, hook(server))
    assert await post.events() == []
    await add_run(store)
    failed = await add_run(store, status=Status.FAILED)
    await clock_passes()
    configure(
        store.home, hook(server), rules='{group = "oncall"}, {group = "oncall", on = "success"}'
    )
    assert [item.run for item in await post.turn()] == [failed.id]


async def test_rules_that_come_back_do_not_send_for_the_time_between(store, server, post):
    configure(store.home, hook(server))
    await post.turn()
    store.home.settings.unlink()
    await post.turn()
    await add_run(store, status=Status.FAILED)
    await clock_passes()
    configure(store.home, hook(server))
    assert await post.events() == []


async def test_slots_missed_together_make_one_message(store, server, post):
    home, now = store.home, times.now()
    configure(home, hook(server), rules="")
    text = (
        "triggers: {cron: '@hourly'}\nnotify: {group: oncall, on: missed}\nsteps: [{id: a, map: 1}]"
    )
    install(home, text)
    around = Surroundings(store, Catalog(home), load_settings(home), pytest.fail)
    await Schedules(around, now).tick(now - 5 * times.HOUR)
    await Schedules(around, now + 1).tick(now)
    (told,) = await post.turn()
    assert (told.event, told.run) == ("missed", 5)
    assert "no runner was up" in told.body


async def test_an_expected_run_that_never_came(store, server, post):
    rule = '{group = "oncall", pipeline = ["backup", "other"], expect = "0 2 * * *", grace = "30m"}'
    configure(store.home, hook(server), rules=rule)
    await store.write(definitions.set_paused, "other", True)
    midnight = times.now() // times.DAY * times.DAY - 5 * times.DAY

    async def at(hours):
        moment = midnight + int(hours * times.HOUR)
        await Expectations(store).tick(moment, load_settings(store.home), [])
        return await post.turn()

    assert await at(0) == []
    await add_run(store, "backup", at=midnight + 2 * times.HOUR + times.MINUTE)
    assert await at(3) == await at(26.4) == []
    (told,) = await at(26.6)
    assert (told.event, told.pipeline, told.status) == ("missed", "backup", "success")
    assert await at(27) == []
    assert len(await at(99)) == 1


@pytest.mark.sqlite_only
async def test_a_nearly_full_disk_is_said_once_each_time(store, server, post):
    heard = []
    for threshold in ("900000GB", "900000GB", "1KB", "900000GB"):
        rule = '{group = "oncall", on = "disk_nearly_full"}'
        configure(store.home, hook(server), rules=rule, more=f"low_disk = '{threshold}'")
        heard.append(len(await post.turn(times.MINUTE)))
    assert heard == [1, 0, 0, 1]


def test_check_finds_a_rule_with_an_unknown_group(home, server):
    configure(home, hook(server))
    install(home, "notify: {group: oncal}\nsteps: [{id: a, map: 1}]")
    (problem,) = checking.check(home, [])[1]
    assert "no notification group 'oncal'. Did you mean oncall?" in str(problem)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("groups.a = ['hunter2token']", "a receiver is an apprise URL"),
        ("groups.a = ['json://hunter2token/{{ item.x }}']", "only expression"),
        ("rules = [{group = 'a'}]", "no notification group 'a'"),
        ("rules = [{group = 'a', on = ['faild']}]", "Did you mean failed?"),
        ("rules = [{group = 'a', expect = '@daily'}]", "expect needs pipeline"),
        ("system_attempts = {faild = 1}", "Did you mean failed?"),
    ],
)
def test_bad_settings_say_why_and_quote_no_address(home, text, said):
    home.settings.write_text(f"[notifications]\n{text}")
    with pytest.raises(InputError, match=r"config\.toml:") as caught:
        load_settings(home)
    assert said in str(caught.value) and "hunter2" not in str(caught.value)
