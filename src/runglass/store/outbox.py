"""What has happened that someone may want to hear of, written with the thing itself."""

from dataclasses import dataclass

from runglass.model import times
from runglass.store import marks
from runglass.store.sql import Sql

NOTIFIED = "notify/place"
"""The mark up to which entries have been turned into notifications."""

_WILL_RETRY = "_will_retry"


@dataclass(slots=True)
class Entry:
    id: int
    time: int
    event: str
    """A notification's event, or the status `stopped` or `paused`."""
    run_id: int | None
    note: str | None


def add(
    sql: Sql, event: str, run_id: int | None = None, note: str | None = None, *, end: bool = False
) -> None:
    sql.execute(
        "INSERT INTO outbox (time, event, run_id, note, is_end)"
        " VALUES (:time, :event, :run, :note, :end)",
        time=times.now(),
        event=event,
        run=run_id,
        note=note,
        end=end,
    )


def add_end(sql: Sql, run_id: int, status: str, *, will_retry: bool) -> None:
    add(sql, f"{status}{_WILL_RETRY}" if will_retry else status, run_id, end=True)


def give_up(sql: Sql, run_id: int, reason: str) -> None:
    """A failure that was to be retried stands after all. Said once, however often it is called."""
    last = sql.value(
        "SELECT event FROM outbox WHERE run_id = :run ORDER BY id DESC LIMIT 1", run=run_id
    )
    if last and last.endswith(_WILL_RETRY):
        add(sql, last.removesuffix(_WILL_RETRY), run_id, reason)


def overdue_retries(sql: Sql, due_before: int) -> list[int]:
    """Runs whose scheduled retry has not been made, and that nobody has given up on."""
    return sql.column(
        "SELECT id FROM runs WHERE next_retry_at IS NOT NULL AND next_retry_at < :due AND ("
        " SELECT event FROM outbox WHERE run_id = runs.id ORDER BY id DESC LIMIT 1) LIKE :like",
        due=due_before,
        like=f"%{_WILL_RETRY}",
    )


def after(sql: Sql, place: int, limit: int) -> list[Entry]:
    rows = sql.rows(
        "SELECT id, time, event, run_id, note FROM outbox WHERE id > :place ORDER BY id"
        " LIMIT :limit",
        place=place,
        limit=limit,
    )
    return [Entry(*row) for row in rows]


def place_at(sql: Sql, moment: int) -> int:
    """The place that leaves unread what has happened since a moment."""
    found = sql.value("SELECT id FROM outbox WHERE time <= :t ORDER BY id DESC LIMIT 1", t=moment)
    return int(found or 0)


def has_unread(sql: Sql) -> bool:
    return last_place(sql) > int(marks.get(sql, NOTIFIED) or 0)


def finished_after(sql: Sql, place: int, limit: int) -> list[tuple[int, int]]:
    """(place, run id) for runs that ended after a place, in the order they ended."""
    rows = sql.rows(
        "SELECT id, run_id FROM outbox WHERE id > :place AND is_end = 1 ORDER BY id LIMIT :limit",
        place=place,
        limit=limit,
    )
    return [(row[0], row[1]) for row in rows]


def last_place(sql: Sql) -> int:
    return int(sql.value("SELECT coalesce(max(id), 0) FROM outbox"))
