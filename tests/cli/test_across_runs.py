import csv
import io

import pytest

from runglass.config import looks
from runglass.model.stats import Look
from tests.support.cli import runglass, runglass_json
from tests.support.factories import add_run
from tests.support.orders import operations, order_run


async def test_search_lists_matches_in_time_order(store):
    await order_run(store, "ORD-7", at=1000)
    await order_run(store, "ORD-7", "refunds", failed=True)
    hits = runglass_json("search", "ord-7", "status:success")
    assert [(hit["run"], hit["step"], hit["where"]) for hit in hits] == [
        (1, "fetch", "log"),
        (1, "fetch", "payload"),
        (1, "push", "transaction"),
        (1, "push", "transaction"),
        (1, "push", "operation"),
    ]
    assert hits[0]["excerpt"] == "Read ORD-7"
    assert runglass("search", "was", "refused").stdout.count("was refused") == 4
    assert {h["run"] for h in runglass_json("search", "RD-", "--parts", "--filter", "ref")} == {2}
    assert "--parts" in runglass("search", "RD-").stderr
    assert "--limit 0" in runglass("search", "ORD-7", "--limit", "1").stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["search", ""], "nothing to search for"),
        (["search", "--regex", "("], "not a regular expression"),
        (["search", "x", "status:broken"], "not a value of status"),
        (["ops", "status:success"], "processed"),
        (["ops", "--csv", "--json"], "Choose either"),
        (["stats", "since:soon"], "not a time"),
    ],
)
def test_bad_input_is_named(arguments, said):
    assert said in runglass(*arguments, expect=2).stderr


async def test_csv_holds_every_operation_and_no_formula(store):
    awkward = ["=1+1", "@SUM(A1)", 'a,"b"', "Müller"]
    await add_run(store, fill=operations(*awkward, *map(str, range(2500))))
    data = runglass("ops", "--csv", text=False).stdout
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    assert len(rows) == 2504
    assert [row["item"] for row in rows[:-5:-1]] == ["'=1+1", "'@SUM(A1)", 'a,"b"', "Müller"]
    assert len(runglass("ops", "--csv", "--limit", "3").stdout.splitlines()) == 4


async def test_ops_and_stats_report_a_failure(store):
    await order_run(store, "ORD-1")
    await order_run(store, "ORD-2", failed=True)
    (failed,) = runglass_json("ops", "status:failed", "since:7d")
    fields = ("run", "step", "step_type", "item", "outcome", "error_type")
    assert [failed[name] for name in fields] == [2, "push", "http", "ORD-2", "failed", "rejected"]
    assert "rejected: ORD-2 was refused" in runglass("ops").stdout
    (figures,) = runglass_json("stats")
    assert (figures["runs"], figures["success_rate"], figures["new"]) == (2, 0.5, None)
    assert figures["pipelines"][0]["median_ms"] == 1000
    looks.remember(store.home, Look(1))
    text = runglass("stats").stdout
    assert "50.0%" in text and "2 runs, 1 failure, 1 new problem" in text
    assert looks.last(store.home) == Look(1), "a script's call is not a look"


def test_an_empty_home_has_nothing_to_report():
    assert "0 runs" in runglass("stats").stdout
    assert runglass_json("ops") == runglass_json("search", "x") == []


@pytest.mark.parametrize(
    "arguments",
    [
        ("ls", "status:", "failed"),
        ("ops", 'item:""'),
        ("retry", "--filter", "problem:"),
        ("resolve", "--filter", "job env:"),
    ],
)
def test_a_filter_without_a_value_is_refused(store, arguments):
    assert "has no value" in runglass(*arguments, expect=2).stderr


def test_an_empty_filter_retries_nothing(store):
    assert "Name a run" in runglass("retry", "--filter", " ", expect=2).stderr


def test_a_key_without_a_value_is_part_of_the_text_searched_for(home):
    runglass("exec", "--", "echo", "bad status: 500")
    assert "log" in [hit["where"] for hit in runglass_json("search", "bad", "status:", "500")]
    assert "runs that match id=5" in runglass("search", "bad", "id=5").stderr
