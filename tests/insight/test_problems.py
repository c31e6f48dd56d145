import asyncio
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.actions import group_retry, resolving, retrying
from runglass.actions.people import current_user
from runglass.formats.patterns import endpoint, generalise
from runglass.formats.words import sparkline
from runglass.insight.problems import problems
from runglass.model import times
from runglass.model.filters import Filter, parse
from runglass.model.status import Status
from runglass.model.transactions import Request, Transaction
from runglass.store import failures, history, runs
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run, everything_stored
from tests.support.server import Reply
from tests.support.shop import PIPELINE, TOKEN, after_a_good_run, open_shop
from tests.support.waiting import until

SEND = """
    steps:
      - id: push
        http: {method: POST, url: "{{ vars.api }}/orders/{{ input.id }}", json: "{{ input }}"}
"""


def fail(store, name="job", error="Broken", **more):
    return add_run(store, name, Status.FAILED, end={"error": error}, **more)


@given(st.uuids(), st.integers(0), st.datetimes(), st.floats(0, 1e6))
def test_ids_numbers_and_times_are_ignored(key, number, moment, seconds):
    def text(key, number, moment, seconds):
        return (
            f"{number} rows of ORD-{number} ({key}) for u{number}@example.com failed at"
            f" {moment.isoformat()}, {moment:%a, %d %b %Y %H:%M:%S}, after {seconds:.1f}s"
        )

    fixed = text(uuid.UUID(int=1), 1, times.to_datetime(0), 0)
    assert generalise(text(key, number, moment, seconds)) == generalise(fixed)


@pytest.mark.parametrize(
    "pair",
    [
        ("KeyError: 'total'", "KeyError: 'name'"),
        ("HTTP Error 404: no", "HTTP Error 500: no"),
        ("Exited with code 1", "Exited with code 2"),
    ],
)
def test_different_news_stays_different(pair):
    assert generalise(pair[0]) != generalise(pair[1])


def test_an_endpoint_keeps_its_version_and_loses_its_ids():
    assert endpoint("GET", "http://h/v2/customers/cus_NffrFeUfNVqHib?a=1") == "GET /v2/customers/#"


async def test_200_failures_of_three_causes_make_three_problems(engine):
    for n in range(200):
        order, trace = f"ORD-{n * 7919}", uuid.uuid5(uuid.NAMESPACE_URL, str(n))
        engine.server.routes[f"/orders/{order}"] = [
            Reply({"error": f"Token expired at {times.iso(n * 10**9)} (request {trace})"}, 401),
            Reply({"error": f"Over the limit by {n}; wait {n % 9} seconds"}, 429),
            Reply({"error": f"{order}: no customer c{n}@example.com, total {n / 3:.2f}"}, 422),
        ][n % 3]
        await engine.run(SEND, f"shop-{n % 2}", input={"id": order})
    found = await engine.store.read(problems, Filter(), 0)
    assert sorted(problem.runs for problem in found) == [66, 67, 67]
    for problem in found:
        assert sorted(problem.pipelines) == ["shop-0", "shop-1"]
        assert sum(problem.trend) == problem.unresolved == problem.runs
        assert await engine.store.read(history.count, parse(problem.filter)) == problem.runs
    (host,) = await engine.store.read(problems, Filter(), 0, by_host=True)
    assert (host.runs, host.causes, f"http://{host.remote}") == (200, 3, engine.server.url)
    assert await engine.store.read(history.count, parse(host.filter)) == 200


async def test_an_outage_is_one_problem_however_clients_word_it(store):
    for path, error in {
        "/tls": "Max retries exceeded with url: /tls (Caused by [Errno 111] Connection refused)",
        "/b": "Cannot connect to host h:9 ssl:default [Connect call failed ('127.0.0.1', 9)]",
        "/c": "connection refused",
        "/d": "Read timed out. (read timeout=5)",
    }.items():
        failed = Transaction(Request("GET", f"http://h:9{path}"), 1, error=error, failed=True)
        end = {"error": error, "failed_call": 1}
        await add_run(
            store, path, Status.FAILED, fill=lambda r, c=failed: r.transaction(c), end=end
        )
    assert sorted(p.runs for p in await store.read(problems, Filter(), 0)) == [1, 3]


async def test_order_recovery_and_trend(store):
    now = times.now()
    for age in (12, 11.9, 1.5):
        await fail(store, "old", f"Row {age} is bad", at=now - int(age * times.HOUR))
    await add_run(store, "old", at=now - times.HOUR)
    await fail(store, "new", "Row 1 is bad", at=now - times.MINUTE)
    await add_run(store, "new", environment="staging")
    await add_run(store, "new", details={"dry_run": True})
    await resolving.resolve(store, [(await fail(store, "done")).id])
    found = await store.read(problems, Filter(), 0)
    states = [(problem.pipelines, problem.state) for problem in found]
    assert states == [(["new"], "ongoing"), (["old"], "recovered"), (["done"], "resolved")]
    assert sparkline(found[1].trend) == "█·········▄·"
    assert found[1].cause == "Row 1.5 is bad"
    assert [p.runs for p in await store.read(problems, parse("old since:2h"), 0)] == [1]
    assert [p.runs for p in await store.read(problems, Filter(), 1, largest_first=True)] == [3]
    assert await store.read(history.count, parse(f"problem!={found[1].id}")) == 5


async def test_resolving_keeps_the_author_and_calls_off_the_retry(engine):
    text = PIPELINE + "    retry: {every: 1h}"
    first = await after_a_good_run(engine, {"/orders": Reply(b"", 503)}, text)
    second = await engine.retry(first)
    assert second.next_retry_at
    said = runglass("resolve", second.id, "--note", f"By hand, with {TOKEN}").stderr
    assert said == "Resolved 2 runs, and called off 1 scheduled retry.\n"
    word = await engine.store.read(failures.resolution, first.id)
    assert (word.author, word.note) == (current_user(), "By hand, with ‹SHOP_TOKEN›")
    assert TOKEN.encode() not in everything_stored(engine.home)
    assert (await engine.store.read(runs.get, second.id)).next_retry_at is None
    assert f"Resolved by {current_user()} at" in runglass("show", second.id).stdout
    assert runglass_json("problems")[0]["state"] == "resolved"
    runglass("resolve", "--undo", second.id)
    assert runglass_json("problems")[0]["unresolved"] == 1
    assert "not a failure" in runglass("resolve", 1, expect=2).stderr
    runglass("resolve", "--filter", " ", expect=2)
    assert "Resolved 1 run." in runglass("resolve", "--filter", "problem:1").stderr


async def twelve_refusals(engine):
    for n in range(12):
        engine.server.routes[f"/orders/{n}"] = Reply({"error": "Locked"}, 423)
        await engine.run(SEND, input={"id": n})
    engine.server.received.clear()


@pytest.mark.parametrize(
    ("still_refused", "sent", "succeeded"), [((), 12, 12), ((0,), 1, 0), ((3,), 5, 4)]
)
async def test_a_group_is_retried_after_a_trial_until_a_relapse(
    engine, monkeypatch, still_refused, sent, succeeded
):
    await twelve_refusals(engine)
    engine.server.routes |= {f"/orders/{n}": {} for n in range(12) if n not in still_refused}
    queued = []
    monkeypatch.setattr(retrying, "have_run", lambda _, ids: queued.extend(ids))
    group = await group_retry.prepare(engine.store, parse("problem:1"))
    work = asyncio.create_task(group_retry.carry_out(engine.store, group, print))
    while await until(lambda: queued or work.done()) is queued:
        await engine.execute(queued.pop(0))
    await work
    assert [request.json["id"] for request in engine.server.received] == list(range(sent))
    assert (group.succeeded, len(group.waiting)) == (succeeded, 12 - sent)
    assert bool(group.relapse) == bool(still_refused)


async def test_a_group_retry_leaves_out_what_the_trial_has_written(engine):
    await after_a_good_run(engine, {"/invoices": Reply(b"", 422)})
    await engine.run()
    open_shop(engine)
    engine.server.received.clear()
    runglass("problems", "--retry", expect=2)
    said = runglass("problems", "problem:1", "--retry", expect=1).stderr
    assert "1 retry succeeded. 1 run left out." in said
    assert len(engine.server.to("/invoices")) == 3
    assert "ORD-1" in said and "recovered" in runglass("problems").stdout
