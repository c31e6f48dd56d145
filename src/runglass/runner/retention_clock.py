"""The time that ages are counted to. A clock that is wrongly years ahead must not wipe the history.

A leap can't be told from a machine that was off, so it counts only once it has lasted.
"""

import json
from dataclasses import astuple, dataclass

from runglass.formats import words
from runglass.model import times
from runglass.store import marks
from runglass.store.sql import Sql

LEAP_MS = 2 * times.DAY
PROBATION_MS = 7 * times.DAY

_MARK = "retention clock"


@dataclass(slots=True, frozen=True)
class Reading:
    seen: int
    believed: int
    leap_at: int | None = None

    def after(self, now: int) -> "Reading":
        if now <= self.believed + LEAP_MS:
            return Reading(now, now)
        leap_at = now if self.leap_at is None else min(self.leap_at, now)
        has_lasted, step = now - leap_at >= PROBATION_MS, max(0, now - self.seen)
        if step <= LEAP_MS:
            return Reading(now, now) if has_lasted else Reading(now, self.believed + step, leap_at)
        return Reading(now, self.seen, now) if has_lasted else Reading(now, self.believed, leap_at)


def read(sql: Sql, now: int, *, trusted: bool = False) -> Reading:
    last = None if trusted else marks.get(sql, _MARK)
    return Reading(*json.loads(last)).after(now) if last else Reading(now, now)


def advance(sql: Sql, now: int, *, trusted: bool = False) -> Reading:
    reading = read(sql, now, trusted=trusted)
    marks.put(sql, _MARK, json.dumps(astuple(reading)))
    return reading


def doubt(held_back: int) -> str:
    return (
        f"The clock has leapt since an earlier pruning, so for up to a week runs count as"
        f" {words.duration(held_back)} younger. If it is right: runglass prune --trust-clock"
    )
