from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.filters import CHOICES, Filter, Term, complete, parse, with_values

NOW = times.from_datetime(datetime(2027, 1, 4, 12))


def test_a_full_filter():
    text = 'Order status:FAILED, warning env!=staging group:"a, b" since:2d until:2027-01-03 kind:'
    assert parse(text, NOW) == Filter(
        ("order",),
        (
            Term("status", ("failed", "warnings")),
            Term("env", ("staging",), negated=True),
            Term("group", ("a, b",)),
        ),
        NOW - 2 * times.DAY,
        times.day_bounds(date(2027, 1, 3))[1],
    )


def test_days_and_moments():
    yesterday = parse("since:yesterday until:yesterday", NOW)
    assert (yesterday.since, yesterday.until) == times.day_bounds(date(2027, 1, 3))
    assert parse("since:1970-01-01T00:01Z", NOW).since == times.MINUTE
    assert parse("since:2027-01-04t12:00", NOW).since == NOW


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stauts:failed", "Did you mean status"),
        ("status:faild", "Did you mean failed"),
        ("id:١", "not a run id"),
        ("since:2027-02-30", "not a time"),
        ("until:9999-12-31", "not a time"),
        ("since:3M", "minutes or months"),
        ("since:1d,2d", "one time"),
        ("a " * 101, "at most 100"),
    ],
)
def test_errors_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, NOW)


def test_a_picker_replaces_only_its_own_terms():
    assert with_values("a environment:x status:ok", "env", ["y z"]) == 'a status:ok env:"y z"'
    assert with_values("a env:x", "env", []) == "a"


@pytest.mark.parametrize("typed", ['"half', "status:failed,", 'group:"a b', "a,"])
def test_a_picker_works_after_half_typed_text(typed):
    assert parse(with_values(typed, "env", ["x"]), NOW).values("env") == ("x",)


@given(st.lists(st.text('ab ,:=!"\\é', min_size=1), min_size=1, max_size=3))
def test_any_picked_value_is_read_back(values):
    assert parse(with_values("a", "env", values), NOW).values("env") == tuple(values)


def test_completion():
    known = {"pipeline": ["order sync", "stock"], "env": ["staging"]}
    assert complete("st", known) == ["stock", "status:"]
    assert complete("a status:ok,fa", known) == ["a status:ok,failed"]
    assert complete("env:S", known) == ["env:staging"]
    assert complete("ord", known) == ['"order sync"']
    assert complete("pipeline:ord", known) == ['pipeline:"order sync"']
    assert complete("st ", known) == []


PARTS = [*(f"{key}:" for key in CHOICES), *' ,"=!-:.T9d', "2027", "0001-01-01", "today", "9" * 30]


@given(st.lists(st.sampled_from(PARTS) | st.characters()).map("".join))
def test_any_text_is_read_or_refused(text):
    assert all(isinstance(option, str) for option in complete(text, {"env": ["a b"]}))
    try:
        found = parse(text, NOW)
    except InputError as error:
        assert error.message
    else:
        assert all(term.key in CHOICES and all(term.values) for term in found.terms)
