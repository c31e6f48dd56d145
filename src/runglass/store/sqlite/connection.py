"""Transactions on the SQLite file."""

import errno
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

from runglass.config.home import Home
from runglass.model.errors import StoreBusyError, StoreDamagedError, StoreError, StoreFullError
from runglass.store.connection import Connection, Loading, Row, T, Upkeep, Values, WordIndex
from runglass.store.sql import Sql
from runglass.store.sqlite import files, schema

_BUSY_POLL_SECONDS = 0.005
_IDLE_POLL_SECONDS = 0.04
_BUSY_FOR_SECONDS = 5.0
_LONG_LOG_BYTES = 2 * schema.WAL_LIMIT_BYTES
_LONG_LOG_PATIENCE_SECONDS = 1.0
_SIGNS_OF_DAMAGE = ("Could not decode to UTF-8", "unsupported file format")
# What Python raises on meeting a row of nonsense.
_ODD_VALUES = (TypeError, ValueError, LookupError, AttributeError)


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
        self._long_log_bytes = _LONG_LOG_BYTES
        self._is_frozen = False
        try:
            self.driver = self._connect()
        except (StoreFullError, schema.NoSideFilesError) as error:
            # The history must be readable just when nothing can be written.
            if not self._has_no_writer(error):
                raise
            with self._translated():
                self.driver, self._is_frozen = schema.connect_frozen(home.database), True
        with self._translated():
            self._file = home.database.stat()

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

        self._thaw_if_possible()
        with self._translated():
            try:
                return schema.when_unlocked(attempt, self._patience)
            except _ODD_VALUES:
                if (sign := self.rows("PRAGMA quick_check(1)", {})[0][0]) != "ok":
                    raise StoreDamagedError(sign.splitlines()[-1], self.home.database) from None
                raise

    def write(self, query: Callable[[Sql], T], sql: Sql, *, synced: bool) -> T:
        self._thaw()
        with self._translated():
            self.driver.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            schema.when_unlocked(lambda: self.driver.execute("BEGIN IMMEDIATE"), self._patience)
            with self.driver:
                self.require_in_place()
                # A newer runglass may have upgraded the store since this one opened it.
                schema.checked_version(self.driver, self.home.database)
                result = query(sql)
        self._bound_log()
        return result

    def require_in_place(self) -> None:
        """SQLite would go on writing a file that no other process will ever open."""
        try:
            if os.path.samestat(self._file, self.home.database.stat()):
                return
        except OSError as error:
            # A home that is deleted whole, as a demo's is, leaves no second history to differ.
            if error.errno != errno.ENOENT or not self.home.store.exists():
                return
        raise StoreError(
            f"{self.home.database} was moved or replaced while this process had it open",
            "It can record nothing more, so start it again."
            " To go back to a backup safely: runglass restore FILE",
        )

    def empty_log(self, patience: float, until_below: int = 0) -> None:
        """As soon as no reader needs it, if that is in time."""

        def attempt() -> None:
            # No passive checkpoint first: before SQLite 3.51.3, one straight after another can
            # race with a write and lose it.
            is_long = files.log_bytes(self.home.database) >= until_below
            if is_long and self.rows("PRAGMA wal_checkpoint(TRUNCATE)", {})[0][0]:
                busy = sqlite3.OperationalError("database is locked")
                busy.sqlite_errorcode = sqlite3.SQLITE_BUSY
                raise busy

        with suppress(sqlite3.DatabaseError):
            schema.when_unlocked(attempt, patience)

    def alone(self, query: Callable[[Sql], T], sql: Sql) -> T:
        with self._translated():
            return query(sql)

    def wait_for_change(self, closing: threading.Event, seconds: float | None) -> bool:
        began = time.monotonic()
        with self._translated():
            while True:
                now = time.monotonic()
                self._thaw_if_possible()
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

    def _connect(self) -> sqlite3.Connection:
        with self._translated():
            path = self.home.database
            return schema.connect(path, readonly=self.readonly, patience=self._patience)

    def _has_no_writer(self, error: StoreError) -> bool:
        if not self.home.database.exists() or files.log_bytes(self.home.database):
            return False
        on_read_only_disk = os.statvfs(self.home.store).f_flag & os.ST_RDONLY
        is_read_only = on_read_only_disk or not self.home.store.stat().st_mode & 0o222
        return isinstance(error, StoreFullError) or bool(is_read_only)

    def _thaw(self) -> None:
        if self._is_frozen:
            frozen, self.driver = self.driver, self._connect()
            self._is_frozen, self._version = False, None
            frozen.close()
            with self._translated():
                self._file = self.home.database.stat()

    def _thaw_if_possible(self) -> None:
        try:
            self._thaw()
        except (StoreFullError, schema.NoSideFilesError) as error:
            if not self._has_no_writer(error):
                raise

    def _bound_log(self) -> None:
        """SQLite starts the log over only in a lull, so with no lull the writers make one."""
        with suppress(OSError):
            if (size := files.log_bytes(self.home.database)) >= self._long_log_bytes:
                self.empty_log(_LONG_LOG_PATIENCE_SECONDS, until_below=_LONG_LOG_BYTES)
                # A long read, such as a backup, must not hold up every write.
                self._long_log_bytes = size + schema.WAL_LIMIT_BYTES
                size = files.log_bytes(self.home.database)
            if size < _LONG_LOG_BYTES:
                self._long_log_bytes = _LONG_LOG_BYTES

    def _is_out_of_room(self, error: Exception, code: int) -> bool:
        if isinstance(error, OSError):
            return error.errno in (errno.ENOSPC, errno.EDQUOT)
        if code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
            # Only a failed write to the database or its log is reported as a full disk.
            with suppress(OSError):
                disk = os.statvfs(self.home.store)
                return disk.f_bavail * disk.f_frsize < 2**20 and not disk.f_flag & os.ST_RDONLY
        return code == sqlite3.SQLITE_FULL

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (sqlite3.DatabaseError, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise StoreDamagedError(error, self.home.database) from error
            if str(error).startswith(_SIGNS_OF_DAMAGE):
                raise StoreDamagedError("it holds nonsense", self.home.database) from None
            if self._is_out_of_room(error, code):
                raise StoreFullError(self.home.database) from error
            kind = StoreBusyError if schema.is_busy(error) else StoreError
            raise kind(f"Cannot use the store {self.home.database}: {error}") from error
