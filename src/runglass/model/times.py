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
UNITS = {
    name: size
    for size, names in {
        1: "ms msec millis millisecond milliseconds",
        SECOND: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w wk wks week weeks",
    }.items()
    for name in names.split()
}
_AMOUNT = r"(\d{1,9}+(?:\.\d++)?|\.\d++)\s*+([a-z]++)(?:\s*+(?:,\s|and\s)\s*+|\s*+)"
_ISO_DURATION = re.compile(r"p((?:\d+[wd])*)(?:t(.+))?")
_OF_THE_CALENDAR = re.compile(r"\d\s*(?:mos?|mons?|months?|y|yrs?|years?)\b")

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
    """Read `30s`, `1h30m`, `1 hour and 30 minutes` or ISO 8601's `PT90M`."""
    spelled = text.strip().lower()
    if re.fullmatch(r"\d+M", text.strip()):
        raise InputError(f"{text!r} could be minutes or months", "Write it like 5m or 90d.")
    if _OF_THE_CALENDAR.search(spelled):
        raise InputError(f"{text!r} has no fixed length", "Write it in days, like 90d.")
    if standard := _ISO_DURATION.fullmatch(spelled):
        spelled = standard[1] + (standard[2] or "")
    if re.fullmatch(f"(?:{_AMOUNT})++", spelled):
        amounts = re.findall(_AMOUNT, spelled)
        if all(unit in UNITS for _, unit in amounts):
            return round(sum(float(number) * UNITS[unit] for number, unit in amounts))
    raise InputError(f"{text!r} is not a duration", "Write it like 30s, 1.5h, 1h30m or 7d.")
