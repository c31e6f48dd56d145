from datetime import datetime
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.model.errors import InputError
from runglass.model.schedules import RetrySchedule, cron_slots
from runglass.model.times import from_datetime

BERLIN, NEW_YORK = "Europe/Berlin", "America/New_York"


def at(text):
    return from_datetime(datetime.fromisoformat(f"2025-{text}Z"))


@pytest.mark.parametrize(
    ("expression", "zone", "after", "slots"),
    [
        ("*/5 * * * *", BERLIN, "10-26T00:55", ["10-26T01:00", "10-26T01:05"]),
        ("30 2 * * *", NEW_YORK, "03-09T05:00", ["03-09T07:00", "03-10T06:30"]),
        ("30 1 * * *", NEW_YORK, "11-02T04:00", ["11-02T05:30", "11-03T06:30"]),
        ("30 1 * * *", NEW_YORK, "11-02T06:10", ["11-03T06:30", "11-04T06:30"]),
        (" @Daily", None, "01-01T00:00", ["01-02T00:00", "01-03T00:00"]),
    ],
)
def test_slots(expression, zone, after, slots):
    assert list(islice(cron_slots(expression, zone, at(after)), 2)) == [at(slot) for slot in slots]


@pytest.mark.parametrize("expression", ["", "* * *", "61 * * * *", "0 0 30 2 *", "² * * * *"])
def test_a_bad_expression(expression):
    with pytest.raises(InputError, match="not a cron expression"):
        cron_slots(expression, None, 0)


@pytest.mark.parametrize("zone", ["Europe/Berln", "Europe", "../x"])
def test_a_bad_zone(zone):
    with pytest.raises(InputError, match="not a time zone"):
        cron_slots("@daily", zone, 0)


def test_retry_schedules():
    assert RetrySchedule(3, every_ms=500).next_after(1000) == 1500
    assert RetrySchedule(3, cron="@hourly").next_after(at("01-01T00:10")) == at("01-01T01:00")


FIELD = st.sampled_from(["*", "*/7", "1-5", "2,3"]) | st.text(
    "0159*/-,L#W²", min_size=1, max_size=3
)


@given(st.lists(FIELD, min_size=5, max_size=5).map(" ".join), st.integers(0, 2 * 10**12))
def test_any_expression_is_refused_or_moves_forward(expression, after):
    try:
        slots = [after, *islice(cron_slots(expression, BERLIN, after), 3)]
    except InputError:
        return
    assert slots == sorted(set(slots))
