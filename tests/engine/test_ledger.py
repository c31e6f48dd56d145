"""No write is ever duplicated unless a person accepts the risk."""

import asyncio
from collections import Counter
from itertools import pairwise

import pytest

from runglass.actions.retrying import settle_writes
from runglass.actions.starting import queue_run
from runglass.config.pipeline import load_definition
from runglass.engine.context import Pace
from runglass.model import times
from runglass.model.errors import RunglassError
from runglass.model.status import Status, Trigger
from runglass.runner.inline import run_inline
from runglass.runner.retries import make_retry
from runglass.store import ledger, queue, runs
from tests.support.factories import everything_stored
from tests.support.server import HANG_UP, Reply
from tests.support.waiting import until

SYNC = """
    steps:
      - id: fetch
        http: {url: "{{ vars.api }}/orders", items: "{{ body }}"}
      - id: shape
        map: "{{ item }}"
      - id: push
        http: {method: POST, url: "{{ vars.api }}/invoices", json: "{{ item }}", %s}
        on_error: continue
"""


class Shop:
    """Gives `orders`, and answers an invoice as `trouble` says, else with 201."""

    def __init__(self, server):
        self.server, self.orders, self.trouble = server, [1, 2, 3], {}
        server.routes["/orders"] = lambda _: self.orders
        server.routes["/invoices"] = lambda r: self.trouble.get(
            str(r.json), Reply({"made": r.json}, 201)
        )

    @property
    def sent(self):
        return [request.json for request in self.server.to("/invoices")]


@pytest.fixture
def shop(server):
    return Shop(server)


async def test_a_retry_picks_up_at_the_failed_step_and_skips_what_is_done(engine, shop, server):
    shop.orders, shop.trouble = [1, 1, 2, 3], {"2": Reply({}, 422)}
    first = await engine.run(SYNC % "")
    plan = await engine.plan(first)
    assert (first.status, plan.starts_at, plan.done) == (Status.WARNINGS, "push", {"push": 3})

    shop.trouble = {}
    second = await engine.retry(first)
    first = await engine.store.read(runs.get, first.id)
    assert (shop.sent, len(server.to("/orders"))) == ([1, 1, 2, 3, 2], 1)
    assert (second.status, second.trigger, second.retry_of) == (
        Status.SUCCESS,
        Trigger.RETRY,
        first.id,
    )
    assert (first.status, first.retried_in, bool(first.resolved_at)) == (
        Status.WARNINGS,
        second.id,
        True,
    )
    assert await engine.output(second, "push") == [{"made": n} for n in shop.orders]


@pytest.mark.parametrize(
    "trouble", [Reply({}, 500), HANG_UP, Reply({}, 303, {"Location": "/lost"})]
)
async def test_a_write_of_unknown_outcome_is_never_sent_again_unasked(engine, shop, trouble):
    shop.trouble = {"2": trouble}
    run = await engine.run(SYNC % "")
    assert (run.status, run.unknown_writes, shop.sent) == (Status.FAILED, 1, [1, 2, 3])
    assert (await engine.plan(run)).risks == ["1 write of unknown outcome would be sent again."]


@pytest.mark.parametrize(("done", "sent"), [(True, [1, 2, 3]), (False, [1, 2, 3, 2])])
async def test_a_person_settles_an_unknown_write(engine, shop, done, sent):
    shop.trouble = {"2": Reply({}, 500)}
    run = await engine.run(SYNC % "")
    shop.trouble = {}
    await settle_writes(
        engine.store, run, await engine.store.read(ledger.unknown, run.ledger), done=done
    )
    assert (await engine.store.read(runs.get, run.id)).unknown_writes == 0
    assert ((await engine.retry(run)).status, shop.sent) == (Status.SUCCESS, sent)


@pytest.mark.parametrize(
    ("option", "status"),
    [
        ("idempotency_key: true", 500),
        ("idempotent: true", 500),
        ("not_applied: [503]", 503),
        ("", 429),
    ],
)
async def test_a_harmless_repeat_is_made_by_itself(engine, shop, option, status):
    shop.trouble = {"2": Reply({}, status)}
    run = await engine.run(SYNC % option)
    assert (run.status, run.unknown_writes, shop.sent) == (Status.WARNINGS, 0, [1, 2, 2, 2, 3])


async def test_an_idempotency_key_lasts_over_attempts_and_retries_but_not_over_runs(
    engine, shop, server
):
    shop.orders, shop.trouble = [1, 1], {"1": Reply({}, 500)}
    await engine.retry(await engine.run(SYNC % "idempotency_key: true"))
    await engine.run()
    keys = Counter(request.header("Idempotency-Key") for request in server.to("/invoices"))
    assert sorted(keys.values()) == [3, 3, 6, 6]


async def test_an_edited_mapping_is_used_and_makes_no_write_look_new(engine, shop):
    shop.trouble = {"2": Reply({}, 422)}
    first = await engine.run(SYNC % "")
    engine.install((SYNC % "").replace('map: "{{ item }}"', 'map: "{{ item * 10 }}"'))
    assert (await engine.plan(first)).starts_at == "shape"
    second = await engine.retry(first, own_revision=True)
    assert (shop.sent[3:], second.status) == ([2], Status.WARNINGS)
    assert ((await engine.retry(second)).status, shop.sent[4:]) == (Status.SUCCESS, [20])


async def test_what_could_repeat_a_write_is_a_risk(engine, shop):
    run = await engine.run(SYNC % "")
    assert "only be rerun from a chosen step" in (await engine.plan(run)).refusal
    assert (await engine.plan(run, from_step="shape")).risks == []
    assert "fetch is read again" in (await engine.plan(run, from_step="fetch")).risks[0]
    engine.install((SYNC % "").replace("id: push", "id: send"))
    assert "gone or renamed" in (await engine.plan(run, from_step="shape")).risks[0]
    engine.install(SYNC % "")
    again = await engine.retry(run, True, from_step="push", repeat_writes=True)
    assert (again.rerun_of, again.from_step, shop.sent) == (run.id, "push", [1, 2, 3] * 2)


async def test_a_record_that_a_later_run_has_written_makes_a_retry_a_risk(engine, shop):
    shop.trouble = {"2": Reply({}, 422)}
    first = await engine.run(SYNC % "")
    shop.trouble = {}
    later = await engine.run()
    assert (await engine.plan(first)).risks[0].startswith(f"Run {later.id} has since written")


async def test_a_retry_sends_the_secret_and_never_its_marker(engine, shop):
    shop.orders = [{"password": "hunter22"}]
    shop.trouble = {str(shop.orders[0]): Reply({}, 422)}
    await engine.retry(await engine.run(SYNC % ""))
    assert shop.sent == shop.orders * 2


async def test_two_people_at_once_make_one_retry(engine, shop):
    shop.trouble = {"2": Reply({}, 422)}
    run = await engine.run(SYNC % "")
    plans = [await engine.plan(run), await engine.plan(run)]
    made = await asyncio.gather(
        *(make_retry(engine.store, p, "x") for p in plans), return_exceptions=True
    )
    assert sorted(isinstance(result, RunglassError) for result in made) == [False, True]


async def test_a_pipeline_can_forbid_manual_retries(engine):
    run = await engine.run("retry: {manual: false}\nsteps: [{id: a, map: '{{ item.nothing }}'}]")
    assert "does not allow manual retries" in (await engine.plan(run)).refusal


INCREMENTAL = """
    steps:
      - id: fetch
        http: {url: "{{ vars.api }}/orders", query: {since: "{{ cursor }}"}, items: "{{ body }}"}
        checkpoint: {cursor: "{{ item }}", start: 0}
      %s
      - id: push
        http: {method: POST, url: "{{ vars.api }}/invoices", json: "{{ item }}"}
        on_error: %s
"""


def since(server):
    return [int(request.query["since"]) for request in server.to("/orders")]


@pytest.fixture
def growing(shop, server):
    """A source that reads "from" its cursor, so each run sees the last record again."""
    server.routes["/orders"] = lambda r: [n for n in shop.orders if n >= int(r.query["since"])]
    return shop


async def test_a_cursor_stops_before_a_failed_item_and_nothing_is_missed_or_repeated(
    engine, growing, server
):
    growing.orders, growing.trouble = [8, 9, 10, 11], {"10": Reply({}, 422)}
    await engine.run(INCREMENTAL % ("", "continue"))
    growing.orders, growing.trouble = [8, 9, 10, 11, 12], {}
    await engine.run(dry_run=True)
    await engine.run()
    await engine.run()
    assert (since(server), growing.sent) == ([0, 9, 9, 12], [8, 9, 10, 11, 10, 12])


async def test_a_cursor_passes_an_item_that_is_kept_for_a_retry(engine, growing, server):
    growing.trouble = {"2": Reply({}, 422)}
    first = await engine.run(INCREMENTAL % ("", "review"))
    growing.orders, growing.trouble = [1, 2, 3, 4], {}
    await engine.run()
    await engine.retry(first)
    await engine.run()
    assert (since(server), growing.sent) == ([0, 3, 4], [1, 2, 3, 4, 2])


async def test_an_unknown_write_holds_the_cursor_and_is_held_by_the_next_run(
    engine, growing, server
):
    growing.trouble = {"2": HANG_UP}
    await engine.run(INCREMENTAL % ("", "fail"))
    growing.trouble = {}
    run = await engine.run()
    assert (run.status, run.unknown_writes) == (Status.FAILED, 1)
    assert (since(server), growing.sent) == ([0, 0], [1, 2, 3])


async def test_batches_that_form_differently_repeat_no_record(engine, growing):
    growing.orders, growing.trouble = [1, 2, 3, 4, 5], {"[3, 4]": Reply({}, 422)}
    await engine.run(INCREMENTAL % ("- {id: pairs, batch: 2}", "continue"))
    growing.orders, growing.trouble = [1, 2, 3, 4, 5, 6], {}
    await engine.run()
    assert growing.sent == [[1, 2], [3, 4], [5], [3, 4], [6]]


async def test_a_cursor_that_holds_a_secret_is_sealed_and_still_works(engine, server, monkeypatch):
    monkeypatch.setenv("FEED_KEY", secret := "quokka-8Zr41x")
    server.routes.update({"/rows": [{"at": f"1-{secret}"}], "/in": Reply({}, 422)})
    failed = await engine.run("""
        steps:
          - id: fetch
            http:
              url: "{{ vars.api }}/rows"
              query: {key: "{{ secrets.FEED_KEY }}", after: "{{ cursor }}"}
              items: "{{ body }}"
            checkpoint: {cursor: "{{ item.at }}", start: "0"}
          - {id: push, http: {method: POST, url: "{{ vars.api }}/in", json: "{{ item }}"}}
    """)
    server.routes["/in"] = {}
    assert (await engine.retry(failed)).status is Status.SUCCESS
    later = await engine.run()
    [only_call] = await engine.calls(later)
    assert "after=‹cursor›" in only_call.url
    assert server.to("/rows")[-1].query["after"] == f"1-{secret}"
    assert secret.encode() not in everything_stored(engine.home)


async def test_a_renamed_step_keeps_its_writes_and_a_new_one_with_its_name_has_none(
    engine, growing, server
):
    server.routes["/audit"] = {}
    growing.trouble = {"2": Reply({}, 422)}
    text = INCREMENTAL % ("", "continue")
    await engine.run(text)
    growing.trouble = {}
    await engine.run(text.replace("id: push", "id: send"))
    assert growing.sent == [1, 2, 3, 2]
    audit = '- {id: push, http: {method: POST, url: "{{ vars.api }}/audit", json: "{{ item }}"}}'
    await engine.run(INCREMENTAL.replace("id: push", "id: send") % (audit, "continue"))
    assert (growing.sent, [request.json for request in server.to("/audit")]) == ([1, 2, 3, 2], [3])


@pytest.mark.parametrize("parallel", [1, 3])
async def test_a_write_that_still_waits_for_its_turn_is_not_in_doubt(engine, shop, parallel):
    text = SYNC % f"rate: 1/m, parallel: {parallel}"
    run_id = await queue_run(engine.store, load_definition(engine.install(text)))
    running = asyncio.create_task(run_inline(engine.store, engine.recorder, run_id, Pace()))
    await until(lambda: shop.sent)
    await engine.store.write(queue.request_stop, run_id, "Someone")
    await running
    run = await engine.store.read(runs.get, run_id)
    assert (run.status, run.unknown_writes) == (Status.STOPPED, 0)
    assert (await engine.retry(run)).status is Status.SUCCESS
    assert sorted(shop.sent) == [1, 2, 3]


async def test_writes_keep_to_their_rate_and_lose_no_time_to_it(engine, shop):
    run = await engine.run(SYNC % "rate: 1/h")
    began = [call.started_at for call in await engine.calls(run)][1:]
    assert [round((b - a) / times.MINUTE) for a, b in pairwise(began)] == [60, 60]
