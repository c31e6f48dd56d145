"""When cron expressions and retry schedules fall due."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC

from runglass.model.errors import InputError
from runglass.model.times import DAY, MINUTE, from_datetime, to_datetime

CLOCK_SKEW_MS = MINUTE
"""A stored time that is further ahead than this was written before the clock was set back."""

_LOOK_BACK_MS = 31 * DAY
_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_OTHER_DIALECTS = {
    r"\?": "Write five fields, with * for ?, and count weekdays from Sunday as 0.",
    "TZ=": "Give the zone as timezone.",
    "(?i)-(?:SUN|0)$": "A range of weekdays ends on Sunday as 7.",
}
_SPANS = (
    *(("seconds", 60), ("minutes", 60), ("hours", 24)),
    *(("days", 31), ("months", 12), ("weekdays", 7)),
)


def cron_slots(expression: str, timezone: str | None, after: int) -> Iterator[int]:
    """The times at which `expression` fires, later than `after`. No zone means UTC."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    from cronsim import CronSim, CronSimError

    try:
        zone = ZoneInfo(timezone) if timezone else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"{timezone!r} is not a time zone", "Write it like Europe/London."
        ) from None
    start = to_datetime(after).astimezone(zone)
    try:
        slots = CronSim(_NICKNAMES.get(expression.strip().lower(), expression), start)
    except (CronSimError, ValueError) as error:
        advice = (hint for sign, hint in _OTHER_DIALECTS.items() if re.search(sign, expression))
        raise InputError(
            f"{expression!r} is not a cron expression: {str(error).lower()}",
            next(advice, "Write five fields, like */15 * * * *, or @daily."),
        ) from None
    # A step starts again with each hour, day or month, so a longer one would fire far too often.
    for part, (unit, span) in zip(slots.parts, _SPANS, strict=True):
        if any(int(step) > span for step in re.findall(r"/(\d+)", part)):
            raise InputError(f"{expression!r} cannot step by more than {span} {unit}")
    # In the hour that repeats when clocks go back, a fixed time can come out as its first
    # occurrence, which has already passed.
    return (moment for slot in slots if (moment := from_datetime(slot)) > after)


def resume_from(place: str | None, now: int) -> tuple[int, bool]:
    """Where to go on from the stored place in a schedule, and whether it must be stored anew."""
    if place is None or int(place) > now + CLOCK_SKEW_MS:
        return now, True
    return max(int(place), now - _LOOK_BACK_MS), False


@dataclass(slots=True, frozen=True)
class RetrySchedule:
    attempts: int
    every_ms: int | None = None
    cron: str | None = None
    timezone: str | None = None

    def next_after(self, moment: int) -> int | None:
        if self.cron:
            return next(cron_slots(self.cron, self.timezone, moment), None)
        return moment + (self.every_ms or 0)
