"""The times that log lines carry."""

import re
from datetime import datetime
from functools import lru_cache

from runglass.model import times

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_MONTH = f"(?:{'|'.join(_MONTHS)})"
_CLOCK = r"\d\d:\d\d:\d\d"

STAMP = (
    rf"(?P<second>\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK}"
    rf"|\d\d[-/ ]{_MONTH}[-/ ]\d{{4}}[: ]{_CLOCK}"
    rf"|(?:[MTWFS][a-u]{{2}} )?{_MONTH} [ \d]?\d {_CLOCK})"
    r"(?:[.,](?P<fraction>\d{1,9}))?"
    r"(?P<zone>Z\b| ?[+-]\d\d:?\d\d\b| UTC\b| GMT\b|(?: [12]\d{3}(?=\]))?)"
)
"""ISO 8601 and its kin, Apache's two forms and syslog's. `zone` may hold Apache's year."""

_STAMP = re.compile(STAMP)
_EPOCH = re.compile(r"(\d{10})((?:\d{3}){0,3})(?:\.(\d+))?")
_ZONE_STEP = 15 * times.MINUTE
_NEARLY = 5 * times.SECOND


@lru_cache(maxsize=16)
def from_field(value: str, now: int, live: bool) -> int | None:
    """A stamp, or seconds since the epoch, or thousandths, millionths or billionths of them."""
    if stamp := _STAMP.fullmatch(value):
        return from_stamp(stamp, now, live)
    if epoch := _EPOCH.fullmatch(value):
        return int(epoch[1] + (epoch[2] + (epoch[3] or "") + "000")[:3])
    return None


def from_stamp(stamp: re.Match[str], now: int, live: bool) -> int | None:
    """A stamp without a zone is local; one without a year is the latest that is not ahead.

    A `live` line was written at about `now`, which supplies its zone and its milliseconds.
    """
    second, fraction, zone = stamp.group("second", "fraction", "zone")
    return _moment(second, fraction, zone, now, live)


@lru_cache(maxsize=16)
def _moment(second: str, fraction: str | None, zone: str, now: int, live: bool) -> int | None:
    whole = _whole_second(second, zone, now // times.DAY)
    if whole is None:
        return None
    moment = whole + int((fraction + "00")[:3]) if fraction else whole
    if live:
        if not zone and _NEARLY < abs(now - moment) < times.DAY + _NEARLY:
            shift = round((now - moment) / _ZONE_STEP) * _ZONE_STEP
            moment += shift if abs(now - moment - shift) < _NEARLY else 0
        if not fraction and 0 <= now - moment < times.SECOND:
            return now
    return moment


@lru_cache(maxsize=256)
def _whole_second(text: str, zone: str, today: int) -> int | None:
    zone = zone.strip().replace("UTC", "Z").replace("GMT", "Z")
    if text[:4].isdigit():
        return _iso(text.replace("/", "-") + zone)
    clock = text[-8:]
    if text[0].isdigit():
        return _iso(f"{text[7:11]}-{_MONTHS.index(text[3:6]) + 1:02}-{text[:2]}T{clock}{zone}")
    *_, month, day, _ = text.split()
    rest = f"-{_MONTHS.index(month) + 1:02}-{int(day):02}T{clock}"
    if zone.isdigit():
        return _iso(zone + rest)
    latest = (today + 2) * times.DAY
    year = times.to_datetime(latest).year
    candidates = (_iso(f"{year - back}{rest}{zone}") for back in range(5))
    return next((moment for moment in candidates if moment and moment <= latest), None)


def _iso(text: str) -> int | None:
    try:
        moment = datetime.fromisoformat(text)
        return times.from_datetime(moment) if 1970 < moment.year < 3000 else None
    except ValueError:
        return None
