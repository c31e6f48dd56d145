"""Times, sizes, counts and addresses as people read them."""

import math
import re
import signal
from collections.abc import Sequence
from datetime import date
from unicodedata import combining, east_asian_width

from runglass.model.times import local

_BARS = "▁▂▃▄▅▆▇█"
_URL = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]*://(?:[^/?#]*@)?([^/?#]*))?([^#]*)")


def duration(ms: float | None) -> str:
    if ms is None or not math.isfinite(ms):
        return ""
    if ms < 999.5:
        return f"{max(0, round(ms))} ms"
    if ms < 59_950:
        return f"{ms / 1000:.1f}s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours:02}h"
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {seconds:02}s"


def size(n: int) -> str:
    """In powers of 1,000."""
    if n < 1000:
        return f"{n} B"
    amount = n / 1000
    for unit in ("KB", "MB", "GB"):
        if amount < 999.5:
            return f"{amount:.{int(amount < 9.95)}f} {unit}"
        amount /= 1000
    return f"{amount:,.1f} TB"


def count(n: int, singular: str, plural: str | None = None) -> str:
    return f"{n:,} {singular if n == 1 else plural or singular + 's'}"


def percentage(share: float | None) -> str:
    """Never rounded to all or nothing when it is neither."""
    if share is None:
        return ""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def sparkline(counts: list[int]) -> str:
    most = max(counts, default=0)
    return "".join(_BARS[(count * len(_BARS) - 1) // most] if count else "·" for count in counts)


def listed(names: Sequence[object], most: int) -> str:
    """Such as "a, b and 3 more"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def overtime(limit_ms: int) -> str:
    return f"The run passed its limit of {duration(limit_ms)} (limits.time)"


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def clock(ms: int, *, millis: bool = False) -> str:
    return local(ms).time().isoformat("milliseconds" if millis else "seconds")


def moment(ms: int) -> str:
    return local(ms).replace(tzinfo=None).isoformat(" ", "seconds")


def day_label(day: date, today: date) -> str:
    label = f"{day:%a} {day.day} {day:%b}" + ("" if day.year == today.year else f" {day.year}")
    return {0: f"Today · {label}", 1: f"Yesterday · {label}"}.get((today - day).days, label)


def call_target(url: str) -> str:
    """The path and query."""
    authority, target = _split(url)
    return target if authority is None or target.startswith("/") else f"/{target}"


def host(url: str) -> str:
    """The host, with its port if the URL names one, and never its credentials."""
    return _split(url)[0] or ""


def shorten(text: str, width: int) -> str:
    """At most `width` terminal cells, ending in an ellipsis if anything was left off."""
    if width <= 0:
        return ""
    if text.isascii():
        return text if len(text) <= width else text[: width - 1] + "…"
    cells = fitting = 0
    for index, character in enumerate(text):
        if not combining(character):
            cells += 2 if east_asian_width(character) in "WF" else 1
        if cells > width:
            return text[:fitting] + "…"
        if cells < width:
            fitting = index + 1
    return text


def _split(url: str) -> tuple[str | None, str]:
    # Not urlsplit, which raises on recorded URLs such as one with a marker in its host.
    parts = _URL.match(url)
    assert parts
    return parts[1], parts[2]
