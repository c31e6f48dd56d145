"""Who moved a sync's cursor, and over which stretch. Positions are JSON, or sealed."""

from collections.abc import Sequence

from runglass.store import ledger, marks, runs
from runglass.store.sql import Sql, number_list

STRETCH = "cursor_stretch"
"""In a run's details: where it found the cursor and where it left it. None is the start."""


def move(sql: Sql, book: str, run_id: int, position: str) -> None:
    runs.set_details(sql, run_id, **{STRETCH: [ledger.cursor(sql, book), position]})
    ledger.save_cursor(sql, book, run_id, position)


def leave(sql: Sql, book: str, run_id: int) -> None:
    runs.set_details(sql, run_id, **{STRETCH: [ledger.cursor(sql, book)] * 2})


def place_by_hand(sql: Sql, book: str, position: str | None) -> None:
    if position is None:
        sql.execute("DELETE FROM cursors WHERE ledger = :book", book=book)
    else:
        # As no run has reached it, pruning forgets nothing until one moves it again.
        ledger.save_cursor(sql, book, 0, position)
    marks.put(sql, f"cursor-placed/{book}", sql.value("SELECT coalesce(max(id), 0) FROM runs"))


def was_placed_since(sql: Sql, book: str, run_id: int) -> bool:
    return run_id <= int(marks.get(sql, f"cursor-placed/{book}") or 0)


def unsent(sql: Sql, book: str, run_ids: Sequence[int]) -> list[str]:
    """The items that these runs were refused, and that no later run has sent in any version."""
    return sql.column(
        "SELECT item FROM writes WHERE ledger = :book AND state = 'rejected'"
        f" AND run_id IN ({number_list(run_ids)}) EXCEPT SELECT item FROM writes"
        " WHERE ledger = :book AND state = 'done' AND run_id > :first ORDER BY 1",
        book=book,
        first=min(run_ids),
    )
