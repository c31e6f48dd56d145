"""What a query function is given: one connection, inside one transaction."""

import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any

Row = tuple[Any, ...]


class QueryCancelledError(Exception):
    """Whoever asked is no longer waiting."""


class Sql:
    """Results are always fetched whole: one half-read cursor would let the WAL grow forever."""

    def __init__(self) -> None:
        self.connection: sqlite3.Connection
        self.cancelled = False

    def rows(self, statement: str, /, **values: Any) -> list[Row]:
        if self.cancelled:
            raise QueryCancelledError
        return self.connection.execute(statement, values).fetchall()

    def row(self, statement: str, /, **values: Any) -> Row | None:
        rows = self.rows(statement, **values)
        return rows[0] if rows else None

    def value(self, statement: str, /, **values: Any) -> Any:
        rows = self.rows(statement, **values)
        return rows[0][0] if rows else None

    def column(self, statement: str, /, **values: Any) -> list[Any]:
        return [row[0] for row in self.rows(statement, **values)]

    def execute(self, statement: str, /, **values: Any) -> int:
        """Returns how many rows changed."""
        return self.connection.execute(statement, values).rowcount

    def execute_many(self, statement: str, rows: Iterable[Mapping[str, Any]]) -> None:
        self.connection.executemany(statement, rows)


def number_list(numbers: Iterable[int]) -> str:
    """Whole numbers for `IN (…)`. Written out, they let the planner use every index column."""
    return ", ".join(str(int(number)) for number in numbers) or "NULL"
