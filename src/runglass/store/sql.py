"""What a query function is given: one connection, inside one transaction."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from runglass.store.connection import Connection, Values
from runglass.store.connection import Row as Row

if TYPE_CHECKING:
    from runglass.model.events import RunFinished


class QueryCancelledError(Exception):
    """Whoever asked is no longer waiting."""


class Sql:
    """Results are always fetched whole: one half-read cursor would let the WAL grow forever."""

    def __init__(self) -> None:
        self.connection: Connection
        self.lost: Mapping[int, RunFinished] = {}
        """As `Store.lost`."""
        self.cancelled = False
        self.on_cancel: Callable[[], None] | None = None

    def cancel(self) -> None:
        self.cancelled = True
        if stop := self.on_cancel:
            stop()

    def rows(self, statement: str, /, **values: Any) -> list[Row]:
        if self.cancelled:
            raise QueryCancelledError
        return self.connection.rows(statement, values)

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
        return self.connection.execute(statement, values)

    def execute_many(self, statement: str, rows: Iterable[Values]) -> None:
        self.connection.execute_many(statement, rows)


def number_list(numbers: Iterable[int]) -> str:
    """Whole numbers for `IN (…)`. Written out, they let the planner use every index column."""
    return ", ".join(str(int(number)) for number in numbers) or "NULL"


def word_list(words: Iterable[str]) -> str:
    """The same for runglass's own words, such as statuses. Users' text goes in `Bindings`."""
    return ", ".join(f"'{word}'" for word in sorted(words)) or "NULL"


class Bindings(dict[str, Any]):
    """The values of a statement that is put together from a filter."""

    def text(self, value: str) -> str:
        """Returns its placeholder."""
        self[name := f"v{len(self)}"] = value.encode(errors="replace").decode()
        return f":{name}"

    def containing(self, value: str) -> str:
        """Returns a test, to follow a column."""
        escaped = re.sub(r"[%_!]", r"!\g<0>", value)
        return f"LIKE {self.text(f'%{escaped}%')} ESCAPE '!'"
