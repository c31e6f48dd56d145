"""What a kind of database provides. Every other query is written once, for both kinds."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from runglass.config.home import Home

if TYPE_CHECKING:
    from runglass.store.sql import Sql

T = TypeVar("T")
Row = tuple[Any, ...]
Values = Mapping[str, Any]


class WordIndex(Protocol):
    """Which documents hold which words. An entry is words with a space between."""

    def add(self, sql: "Sql", entries: Mapping[int, bytes]) -> None:
        """By their ids in `search_documents`."""

    def remove(self, sql: "Sql", entries: Mapping[int, Callable[[], bytes | None]]) -> None:
        """Each gives what was added, or None if that can't be worked out any more."""

    def kept(self, sql: "Sql", ids: Collection[int]) -> dict[int, bytes]:
        """Those of the entries that the index can give back."""

    def holding(
        self, sql: "Sql", words: Collection[bytes], low: int, high: int, limit: int
    ) -> list[int]: ...

    def merge(self, sql: "Sql", *, everything: bool) -> bool:
        """Give back a little of the room of removed words. Returns whether there is more."""

    def clear(self, sql: "Sql") -> None: ...

    def damage(self, sql: "Sql") -> str | None: ...


class Upkeep(Protocol):
    """The database's size and soundness. `store.upkeep` describes each function."""

    def total_bytes(self, sql: "Sql") -> int: ...

    def used_bytes(self, sql: "Sql") -> int: ...

    def overwrite_deleted(self, sql: "Sql") -> None: ...

    def vacuum_some(self, sql: "Sql") -> bool: ...

    def settle(self, sql: "Sql") -> None: ...

    def damage(self, sql: "Sql") -> list[str]: ...

    def columns(self, sql: "Sql") -> dict[str, list[str]]: ...


class Loading(Protocol):
    """Whole tables in and out, for copying a store."""

    def pages(
        self, sql: "Sql", table: str, columns: Sequence[str], size: int
    ) -> Iterator[list[Row]]: ...

    def insert(self, sql: "Sql", table: str, columns: Sequence[str], rows: list[Row]) -> list[Row]:
        """Returns the rows as they will be read back."""

    def last_ids(self, sql: "Sql") -> dict[str, int]:
        """By table, the highest id that was ever given."""

    def in_bulk(self, sql: "Sql", last: Mapping[str, int]) -> AbstractContextManager[None]:
        """Around the inserts into an empty store. Later ids will follow `last`."""

    def finish(self, sql: "Sql") -> None:
        """Outside any transaction, once they are committed."""


class Connection(ABC):
    """Used by one thread. What goes wrong with the database is raised as a StoreError."""

    driver: Any
    """The library's own connection, for the modules of its kind."""
    home: Home
    readonly: bool
    shared: bool
    """Other machines use it too."""

    @property
    @abstractmethod
    def words(self) -> WordIndex: ...

    @property
    @abstractmethod
    def upkeep(self) -> Upkeep: ...

    @property
    @abstractmethod
    def loading(self) -> Loading: ...

    @abstractmethod
    def rows(self, statement: str, values: Values) -> list[Row]: ...

    @abstractmethod
    def execute(self, statement: str, values: Values) -> int: ...

    @abstractmethod
    def execute_many(self, statement: str, rows: Iterable[Values]) -> None: ...

    @abstractmethod
    def read(self, query: "Callable[[Sql], T]", sql: "Sql", *, long: bool) -> T:
        """On one snapshot. A `long` query is stopped in mid-statement once `sql` is cancelled."""

    @abstractmethod
    def write(self, query: "Callable[[Sql], T]", sql: "Sql", *, synced: bool) -> T:
        """Writers take turns, so a query sees all earlier ones, and ids are committed in order."""

    @abstractmethod
    def alone(self, query: "Callable[[Sql], T]", sql: "Sql") -> T:
        """Outside any transaction."""

    @abstractmethod
    def wait_for_change(self, closing: threading.Event, seconds: float | None) -> bool:
        """True at first, and then if anyone has written. False after `seconds`, or on closing."""

    @abstractmethod
    def leased(self, sql: "Sql") -> Collection[str]:
        """The names of the processes that are alive, as far as only the database can tell."""

    @abstractmethod
    def close(self) -> None: ...
