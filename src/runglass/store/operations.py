"""Operations: what became of each item."""

from collections.abc import Collection, Iterable
from dataclasses import fields

from runglass.model.operations import Operation, Outcome
from runglass.store.sql import Row, Sql, word_list

COLUMNS = [field.name for field in fields(Operation)]


def insert(sql: Sql, run_id: int, operations: Iterable[Operation]) -> None:
    sql.execute_many(
        f"INSERT INTO operations (run_id, {', '.join(COLUMNS)})"
        f" VALUES (:run, :{', :'.join(COLUMNS)})",
        ({"run": run_id} | {name: getattr(o, name) for name in COLUMNS} for o in operations),
    )


def page(
    sql: Sql, run_id: int, after: int, limit: int, outcomes: Collection[Outcome] = tuple(Outcome)
) -> list[Operation]:
    """A run's operations after the `after`th."""
    listed = word_list(map(Outcome, outcomes))
    rows = sql.rows(
        f"SELECT {', '.join(COLUMNS)} FROM operations"
        f" WHERE run_id = :run AND n > :after AND outcome IN ({listed}) ORDER BY n LIMIT :limit",
        run=run_id,
        after=after,
        limit=limit,
    )
    return [from_row(row) for row in rows]


def from_row(row: Row) -> Operation:
    operation = Operation(*row)
    operation.outcome, operation.is_write = Outcome(operation.outcome), bool(operation.is_write)
    return operation


def totals(sql: Sql, run_id: int) -> dict[tuple[bool, Outcome], int]:
    """A run's operations, counted by whether they wrote and by outcome."""
    rows = sql.rows(
        "SELECT is_write, outcome, count(*) FROM operations WHERE run_id = :run GROUP BY 1, 2",
        run=run_id,
    )
    return {(bool(is_write), Outcome(outcome)): number for is_write, outcome, number in rows}
