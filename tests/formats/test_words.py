from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runglass.formats import words
from runglass.model.times import from_datetime


def test_durations_round_into_the_next_unit():
    durations = [None, 88, 999.6, 4200, 59_960, 185_000, 3_599_700, 7_800_000, 90_000_000]
    assert [words.duration(ms) for ms in durations] == [
        *("", "88 ms", "1.0s", "4.2s", "1m 00s", "3m 05s", "1h 00m", "2h 10m", "1d 01h")
    ]


def test_sizes_and_counts():
    sizes = [words.size(n) for n in (0, 999, 1000, 75_000, 999_999, 1_200_000)]
    assert sizes == ["0 B", "999 B", "1.0 KB", "75 KB", "1.0 MB", "1.2 MB"]
    assert words.count(1204, "run") == "1,204 runs"
    assert words.count(1, "retry", "retries") == "1 retry"


def test_times_are_local():
    moment = from_datetime(datetime(2027, 1, 4, 14, 32, 7, 123_000))
    assert words.clock(moment) == "14:32:07"
    assert words.clock(moment, millis=True) == "14:32:07.123"
    assert words.moment(moment) == "2027-01-04 14:32:07"


def test_day_labels():
    days = [date(2027, 1, 4), date(2027, 1, 3), date(2026, 12, 31)]
    labels = [words.day_label(day, days[0]) for day in days]
    assert labels == ["Today · Mon 4 Jan", "Yesterday · Sun 3 Jan", "Thu 31 Dec 2026"]


@pytest.mark.parametrize(
    ("url", "host", "target"),
    [
        ("https://me:pw@a.test:8443/x?y=1#z", "a.test:8443", "/x?y=1"),
        ("http://a.test?q", "a.test", "/?q"),
        ("http://[::1/", "[::1", "/"),
        ("file:///tmp/a", "", "/tmp/a"),
        ("‹HOOK›", "", "‹HOOK›"),
    ],
)
def test_urls(url, host, target):
    assert (words.host(url), words.call_target(url)) == (host, target)


def test_shorten_counts_cells():
    assert [words.shorten("abcdef", n) for n in (0, 1, 4, 6)] == ["", "…", "abc…", "abcdef"]
    assert [words.shorten("日本語", n) for n in (4, 5, 6)] == ["日…", "日本…", "日本語"]


@given(st.text())
def test_the_host_is_part_of_any_url(rest):
    assert words.host(f"http://{rest}") in rest
    assert words.call_target(f"http://{rest}").startswith("/")
