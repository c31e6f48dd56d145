"""Times are whole milliseconds since the Unix epoch; durations are milliseconds."""

import re
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, tzinfo

from runglass.model.errors import InputError

Clock = Callable[[], int]

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {
    name: size
    for size, names in {
        1: "ms millisecond milliseconds",
        SECOND: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
    }.items()
    for name in names.split()
}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*"

_viewer_zone: tzinfo | None = None


def view_in_utc(wanted: bool) -> None:
    """For this process alone. Setting TZ would also reach the runs that it starts."""
    global _viewer_zone
    _viewer_zone = UTC if wanted else None


def viewer_zone() -> tzinfo | None:
    """None is the machine's own."""
    return _viewer_zone


def zone_name() -> str:
    """Such as `UTC`, `CET` or `UTC+04`."""
    name = local(now()).tzname() or ""
    return name if name[:1].isalpha() else f"UTC{name}"


def now() -> int:
    return time.time_ns() // 1_000_000


def to_datetime(moment: int) -> datetime:
    """The moment in UTC."""
    return _EPOCH + timedelta(milliseconds=moment)


def local(moment: int) -> datetime:
    """The moment in the viewer's zone."""
    return to_datetime(moment).astimezone(_viewer_zone)


def from_datetime(moment: datetime) -> int:
    """A naive datetime is read in the viewer's zone."""
    moment = moment.replace(tzinfo=moment.tzinfo or _viewer_zone)
    return (moment.astimezone(UTC) - _EPOCH) // timedelta(milliseconds=1)


def iso(moment: int) -> str:
    return to_datetime(moment).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def local_day(moment: int) -> date:
    return local(moment).date()


def day_bounds(day: date) -> tuple[int, int]:
    """The local midnights around a day, which are not always 24 hours apart."""
    midnight = datetime(day.year, day.month, day.day)
    return from_datetime(midnight), from_datetime(midnight + timedelta(days=1))


def parse_duration(text: str) -> int:
    """Read `30s`, `1h30m` or `2 days`."""
    spelled = text.strip().lower()
    if re.fullmatch(f"(?:{_AMOUNT})+", spelled):
        amounts = re.findall(_AMOUNT, spelled)
        if all(unit in _UNITS for _, unit in amounts):
            return round(sum(float(number) * _UNITS[unit] for number, unit in amounts))
    raise InputError(f"{text!r} is not a duration", "Write it like 30s, 10m, 1h30m or 7d.")
