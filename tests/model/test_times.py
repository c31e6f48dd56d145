import time
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.model import times
from runglass.model.errors import InputError


@pytest.fixture
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(("day", "hours"), [(date(2025, 3, 30), 23), (date(2025, 10, 26), 25)])
def test_days_when_the_clocks_change(in_berlin, day, hours):
    start, end = times.day_bounds(day)
    assert end - start == hours * times.HOUR
    assert times.local_day(start) == times.local_day(end - 1) == day != times.local_day(end)


def test_iso():
    assert times.iso(1001) == "1970-01-01T00:00:01.001Z"


@given(st.integers(0, 10**13))
def test_no_millisecond_is_lost(moment):
    assert times.from_datetime(times.to_datetime(moment)) == moment


@pytest.mark.parametrize(
    ("text", "ms"),
    [("30s", 30_000), ("1h30m", 5_400_000), (" 2 Days", 172_800_000), ("1.5s", 1500)],
)
def test_durations(text, ms):
    assert times.parse_duration(text) == ms


@pytest.mark.parametrize("text", ["", "30", "-1s", "1x", "1s x", "9" * 400 + "s"])
def test_not_durations(text):
    with pytest.raises(InputError, match="not a duration"):
        times.parse_duration(text)
