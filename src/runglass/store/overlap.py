"""Whether another run has written what a failed one left unwritten."""

from collections.abc import Iterable

from runglass.store.sql import Sql, number_list

COMPARED_OPERATIONS = 2000

_UNWRITTEN = (
    "SELECT item FROM operations WHERE run_id = :run AND is_write = 1 AND outcome != 'processed'"
    f" AND n <= {COMPARED_OPERATIONS}"
)
_MARKED_DONE = (
    "SELECT item FROM writes WHERE ledger = (SELECT ledger FROM runs WHERE id = :run)"
    " AND run_id = :run AND state = 'done' AND note IS NOT NULL"
)


def has_unwritten(sql: Sql, run_id: int) -> bool:
    return bool(sql.row(f"{_UNWRITTEN} LIMIT 1", run=run_id))


def written_elsewhere(sql: Sql, run_id: int, others: Iterable[int]) -> tuple[int, str] | None:
    """One such run, and the item's name."""
    row = sql.row(
        f"SELECT run_id, item FROM operations WHERE run_id IN ({number_list(others)})"
        f" AND n <= {COMPARED_OPERATIONS} AND is_write = 1 AND outcome = 'processed'"
        f" AND item IN ({_UNWRITTEN}) AND item NOT IN ({_MARKED_DONE}) LIMIT 1",
        run=run_id,
    )
    return (row[0], row[1]) if row else None
