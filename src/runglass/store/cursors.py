"""Who moved a sync's cursor, and over which stretch. Positions are JSON, or sealed."""

from collections.abc import Sequence

from runglass.model import times
from runglass.store import ledger, marks, runs
from runglass.store.sql import Sql, number_list

STRETCH = "cursor_stretch"
"""In a run's details: where it found the cursor and where it left it. None is the start."""
PLACED = "cursor-placed/"
"""Before a ledger's name, marks the last run that there was when its cursor was set by hand."""
MOVED = "cursor-moved/"
"""The same for the time of any change, by which a restore tells the newer of two cursors."""


def move(sql: Sql, book: str, run_id: int, position: str) -> None:
    runs.set_details(sql, run_id, **{STRETCH: [ledger.cursor(sql, book), position]})
    put(sql, book, run_id, position, times.now())


def leave(sql: Sql, book: str, run_id: int) -> None:
    runs.set_details(sql, run_id, **{STRETCH: [ledger.cursor(sql, book)] * 2})


def place_by_hand(sql: Sql, book: str, position: str | None) -> None:
    # As no run has reached it, pruning forgets nothing until one moves it again.
    put(sql, book, 0, position, times.now())
    marks.put(sql, PLACED + book, sql.value("SELECT coalesce(max(id), 0) FROM runs"))


def put(sql: Sql, book: str, run_id: int, position: str | None, time: int) -> None:
    if position is None:
        sql.execute("DELETE FROM cursors WHERE ledger = :book", book=book)
    else:
        ledger.save_cursor(sql, book, run_id, position)
    marks.put(sql, MOVED + book, time)


def moved_at(sql: Sql, book: str) -> int:
    return int(marks.get(sql, MOVED + book) or 0)


def was_placed_since(sql: Sql, book: str, run_id: int) -> bool:
    return run_id <= int(marks.get(sql, PLACED + book) or 0)


def unsent(sql: Sql, book: str, run_ids: Sequence[int]) -> list[str]:
    """The items that these runs were refused, and that no later run has sent in any version."""
    return sql.column(
        "SELECT item FROM writes WHERE ledger = :book AND state = 'rejected'"
        f" AND run_id IN ({number_list(run_ids)}) EXCEPT SELECT item FROM writes"
        " WHERE ledger = :book AND state = 'done' AND run_id > :first ORDER BY 1",
        book=book,
        first=min(run_ids),
    )
