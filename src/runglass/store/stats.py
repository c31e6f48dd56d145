"""Outcomes and durations of the runs in a period."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from runglass.model import times
from runglass.model.filters import Filter
from runglass.model.status import Status
from runglass.store import history
from runglass.store.columns import numbers
from runglass.store.sql import Sql

UNKNOWN_DURATION = -1


def days(sql: Sql, wanted: Filter) -> dict[date, dict[Status, int]]:
    """Runs by status, for each local day that has any that match. Oldest first."""
    found, source = {}, _source(sql, wanted)
    start, end = wanted.since or 0, 2**62 if wanted.until is None else wanted.until
    while (
        first := sql.value(
            "SELECT min(queued_at) FROM runs WHERE queued_at >= :start AND queued_at < :end",
            start=start,
            end=end,
        )
    ) is not None:
        day = times.local_day(first)
        start = max(first + 1, times.day_bounds(day)[1])
        if rows := sql.rows(
            f"SELECT status, count(*) FROM {source} GROUP BY status",
            start=first,
            stop=min(start, end),
        ):
            found[day] = {Status(status): runs for status, runs in rows}
    return found


def durations(
    sql: Sql, wanted: Filter, among: list[date]
) -> Iterator[list[tuple[Status, list[str], list[int]]]]:
    """For each day and status, the runs' names, and the time that each took."""
    names: dict[int, str] = dict(sql.rows("SELECT id, name FROM labels"))
    source = _source(sql, wanted)
    for start, stop in map(times.day_bounds, among):
        rows = sql.rows(
            "SELECT status, group_concat(label_id), group_concat(CASE WHEN finished_at < started_at"
            f" THEN 0 ELSE coalesce(finished_at - started_at, {UNKNOWN_DURATION}) END)"
            f" FROM {source} GROUP BY status",
            start=max(start, wanted.since or 0),
            stop=stop if wanted.until is None else min(stop, wanted.until),
        )
        yield [
            (Status(status), [names[label] for label in numbers(labels)], numbers(taken))
            for status, labels, taken in rows
        ]


def _source(sql: Sql, wanted: Filter) -> str:
    """With every status named, this index gives a day's runs grouped already."""
    # The period is given anew for each day: of two lower bounds, SQLite may use the looser.
    selection = history.select(sql, replace(wanted, since=None, until=None))
    selection.conditions.append(f"{selection.of_statuses()} AND queued_at >= :start")
    selection.conditions.append("queued_at < :stop")
    return selection.source("runs_by_status")
