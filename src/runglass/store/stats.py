"""Outcomes and durations of the runs in a period, a day at a time."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import msgspec

from runglass.model import times
from runglass.model.filters import Filter
from runglass.model.status import Status
from runglass.store import history
from runglass.store.sql import Sql

_decode_durations = msgspec.json.Decoder(list[int]).decode


class Group(NamedTuple):
    name: str
    status: Status
    runs: int
    durations: list[int]


def days(sql: Sql, wanted: Filter) -> Iterator[tuple[date, list[Group]]]:
    """Each local day that has matching runs, oldest first."""
    names: dict[int, str] = dict(sql.rows("SELECT id, name FROM labels"))
    start = wanted.since or 0
    # The period is given anew for each day: of two lower bounds, SQLite may use the looser.
    source = history.select(sql, replace(wanted, since=None, until=None)).source()
    end = 2**62 if wanted.until is None else wanted.until
    while (
        first := sql.value(
            "SELECT min(queued_at) FROM runs WHERE queued_at >= :start AND queued_at < :end",
            start=start,
            end=end,
        )
    ) is not None:
        day = times.local_day(first)
        start = max(first + 1, times.day_bounds(day)[1])
        rows = sql.rows(
            "SELECT label_id, status, count(*), group_concat(max(0, finished_at - started_at))"
            f" FROM {source} AND queued_at >= :first AND queued_at < :stop GROUP BY 1, 2",
            first=first,
            stop=min(start, end),
        )
        if groups := [
            Group(names[label], Status(status), runs, _decode_durations(f"[{durations or ''}]"))
            for label, status, runs, durations in rows
        ]:
            yield day, groups
