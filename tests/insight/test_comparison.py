import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.formats.shapes import Shape, differences
from runglass.insight.comparison import compare
from runglass.model.comparison import LIKELY_WEIGHT
from runglass.model.payloads import Payload
from runglass.model.status import Level, Status
from runglass.store import payloads
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run, call
from tests.support.server import Reply
from tests.support.shop import ORDERS, PIPELINE, after_a_good_run, open_shop

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text("abc1", max_size=3), inner),
    max_leaves=20,
)


def told(before, after, budget=10_000):
    shapes = Shape(budget), Shape(budget)
    for shape, value in zip(shapes, (before, after), strict=True):
        shape.add(value)
    return [change.text for change in differences(*shapes)]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"a": 1, "b": 2}, {"a": 7.5}, ["b is gone"]),
        ({"a": 1}, {"a": 1, "b": {"c": 2}}, ["b is new"]),
        ({"a": {"b": 1}}, {"a": {"b": "1"}}, ["a.b was a number and is now text"]),
        ([{"a": 1}], [{"a": 1}, {"a": None}], ["[].a was a number and is now null in 1 of 2"]),
        ([{"a": 1}], [{"a": 1}, {}], ["[].a is missing from 1 of 2"]),
        ({"a": [1]}, {"a": {"b": 1}}, ["a was a list and is now an object"]),
        ({"a": 1, "b": 1}, {"c": 1}, ["a is gone", "b is gone", "c is new"]),
        ({"orders": [{"a": 1}]}, {"orders": []}, []),
        ([{"a": 1, "note": "x"}, {"a": 2}], [{"a": 3}], []),
        ({"a": None}, {"a": "x"}, []),
        ({"ORD-101": {"a": 1}}, {"ORD-202": {"a": 1}}, []),
    ],
)
def test_shapes(before, after, expected):
    assert told(before, after) == expected


@given(JSON, st.integers(1, 50))
def test_a_value_never_differs_from_itself(value, budget):
    assert told(value, value, budget) == []


def test_a_spent_budget_makes_no_field_vanish():
    assert told({"rows": [1], "next": 1}, {"rows": [1] * 100, "next": 1}, budget=10) == []


async def test_other_ids_and_times_are_no_change(engine):
    orders = [{"id": f"ORD-77{n}", "total": n, "email": "x@example.org"} for n in range(3)]
    run = await after_a_good_run(engine, {"/orders": {"orders": orders}})
    found = await engine.store.read(compare, run)
    assert [change for change in found.changes if change.area != "time"] == []


async def test_every_kind_of_change_is_found(engine):
    orders = [{"id": f"ORD-{n}", "total": "19.90", "email": "a@example.org"} for n in range(40)]
    routes = {"/orders": {"orders": orders}, "/invoices": Reply({"invoice": 7}, 202)}
    edited = PIPELINE + "      - id: audit\n        filter: '{{ true }}'\n"
    found = await engine.store.read(compare, await after_a_good_run(engine, routes, edited))
    assert {
        "In the response to GET /orders, orders[].total was a number and is now text",
        "POST /invoices got 201 ×3 and now gets 202 ×40",
        "Step fetch put out 40 items, against 3",
        "Step audit is new",
        "New in the log: Step audit started with 40 items",
    } <= {change.text for change in found.changes if change.area != "definition"}
    assert "+  - id: audit" in found.definition
    likely = [c for c in found.changes if c.area == "shape" and c.weight >= LIKELY_WEIGHT]
    assert len(likely) == 1


async def test_a_login_page_in_place_of_json(engine):
    page = Reply(b"<html><title>Sign in</title></html>", 200, {"Content-Type": "text/html"})
    found = await engine.store.read(compare, await after_a_good_run(engine, {"/orders": page}))
    assert "was an object and is now an HTML page" in found.changes[0].text


async def test_the_last_good_run_is_a_real_one_in_the_same_environment(store):
    good = await add_run(store, at=1000)
    await add_run(store, at=2000, environment="staging")
    await add_run(store, at=3000, details={"dry_run": True})
    await add_run(store, "other", at=4000)
    failed = await add_run(store, status=Status.FAILED, at=5000)
    await add_run(store, at=6000)
    assert (await store.read(compare, failed)).other == good
    assert (await store.read(compare, good)).other is None


async def test_a_huge_run_is_sampled_at_both_ends(store, monkeypatch):
    def filler(last):
        def fill(recording):
            for n in range(20_000):
                recording.payload(Payload(b'{"id":%d}' % n))
                recording.log(Level.INFO, f"Row {n}")
            recording.payload(Payload(json.dumps({"id": last}).encode()))
            recording.log(Level.WARNING, f"Last id {last}")
            slow = call(url=f"http://127.0.0.1:9/rows/{len(str(last))}")
            slow.duration_ms = 4000 if last == "x" else 20
            recording.transaction(slow)

        return fill

    await add_run(store, at=1000, fill=filler(123))
    run = await add_run(store, at=2000, fill=filler("x"))
    unpacked, unpack = [], payloads.unpack
    monkeypatch.setattr(payloads, "unpack", lambda *chunk: unpacked.append(1) or unpack(*chunk))
    found = await store.read(compare, run)
    assert [change.text for change in found.changes] == [
        "In the items of job, id was a number and is now text in 1 of 640",
        "GET /rows/# took 4.0s, against 20 ms",
        "New in the log: Last id x",
    ]
    assert found.changes[2].line == 20_000
    assert len(unpacked) <= 12
    assert found.notes == ["Only a sample was compared of the items, log lines."]


def test_a_changed_command_line_leads():
    runglass("exec", "--name", "job", "--", "test", "-d", "/")
    runglass("exec", "--name", "job", "--", "test", "-f", "/", expect=1)
    changes = runglass_json("show", "last")[0]["summary"]["changes"]
    assert changes[0] == "The command “test -d /” became “test -f /”"


async def test_the_diff_command(engine):
    open_shop(engine)
    first = await engine.run(PIPELINE)
    assert "no good run" in runglass("diff", first.id, expect=2).stderr
    open_shop(engine, [{"id": order["id"]} for order in ORDERS])
    run = await engine.run()
    assert "orders[].total is gone" in runglass("diff", "last-failed").stdout
    (backwards,) = runglass_json("diff", first.id, run.id)
    assert (backwards["run"], backwards["other"]) == (first.id, run.id)
    assert any("orders[].total is new" in change["text"] for change in backwards["changes"])
