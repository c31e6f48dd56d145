"""Transactions on the SQLite file."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager

from runglass.config.home import Home
from runglass.model.errors import StoreBusyError, StoreError
from runglass.store.connection import Connection, Loading, Row, T, Upkeep, Values, WordIndex
from runglass.store.sql import Sql
from runglass.store.sqlite import schema

_BUSY_POLL_SECONDS = 0.005
_IDLE_POLL_SECONDS = 0.04
_BUSY_FOR_SECONDS = 5.0


class SqliteConnection(Connection):
    driver: sqlite3.Connection
    shared = False

    def __init__(self, home: Home, *, readonly: bool, patience: float) -> None:
        self.home = home
        self.readonly = readonly or (
            home.database.exists() and not os.access(home.database, os.W_OK)
        )
        self._patience = patience
        self._version: list[Row] | None = None
        self._changed_at = 0.0
        with self._translated():
            self.driver = schema.connect(home.database, readonly=self.readonly, patience=patience)

    @property
    def words(self) -> WordIndex:
        from runglass.store.sqlite import words

        return words

    @property
    def upkeep(self) -> Upkeep:
        from runglass.store.sqlite import upkeep

        return upkeep

    @property
    def loading(self) -> Loading:
        from runglass.store.sqlite import loading

        return loading

    def rows(self, statement: str, values: Values) -> list[Row]:
        return self.driver.execute(statement, values).fetchall()

    def execute(self, statement: str, values: Values) -> int:
        return self.driver.execute(statement, values).rowcount

    def execute_many(self, statement: str, rows: Iterable[Values]) -> None:
        self.driver.executemany(statement, rows)

    def read(self, query: Callable[[Sql], T], sql: Sql, *, long: bool) -> T:
        def attempt() -> T:
            self.driver.execute("BEGIN")
            try:
                if long:
                    # Unlike `interrupt()`, this can't be lost, or hit the next caller's query.
                    self.driver.set_progress_handler(lambda: sql.cancelled, 200_000)
                return query(sql)
            finally:
                self.driver.set_progress_handler(None, 0)
                self.driver.rollback()

        with self._translated():
            return schema.when_unlocked(attempt, self._patience)

    def write(self, query: Callable[[Sql], T], sql: Sql, *, synced: bool) -> T:
        with self._translated():
            self.driver.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            schema.when_unlocked(lambda: self.driver.execute("BEGIN IMMEDIATE"), self._patience)
            with self.driver:
                # A newer runglass may have upgraded the store since this one opened it.
                schema.checked_version(self.driver, self.home.database)
                return query(sql)

    def alone(self, query: Callable[[Sql], T], sql: Sql) -> T:
        with self._translated():
            return query(sql)

    def wait_for_change(self, closing: threading.Event, seconds: float | None) -> bool:
        began = time.monotonic()
        with self._translated():
            while True:
                now = time.monotonic()
                latest = schema.when_unlocked(
                    lambda: self.rows("PRAGMA data_version", {}), self._patience
                )
                if latest != self._version:
                    self._version, self._changed_at = latest, now
                    return True
                busy = now - self._changed_at < _BUSY_FOR_SECONDS
                if seconds is not None and now - began >= seconds:
                    return False
                if closing.wait(_BUSY_POLL_SECONDS if busy else _IDLE_POLL_SECONDS):
                    return False

    def leased(self, sql: Sql) -> Collection[str]:
        return ()  # Every process is on this machine, where its file lock tells.

    def close(self) -> None:
        self.driver.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (sqlite3.DatabaseError, OSError) as error:
            kind = StoreBusyError if schema.is_busy(error) else StoreError
            raise kind(f"Cannot use the store {self.home.database}: {error}") from error
