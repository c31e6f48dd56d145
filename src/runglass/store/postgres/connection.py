"""Transactions on a PostgreSQL server, which may restart or drop out of reach at any moment."""

import os
import select
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import psycopg
from psycopg.errors import DiskFull, LockNotAvailable, ProgramLimitExceeded

from runglass.config.store_address import StoreAddress
from runglass.model.errors import (
    InputError,
    StoreBusyError,
    StoreError,
    StoreFullError,
    StoreUnreachableError,
)
from runglass.store.connection import Connection, Loading, Row, T, Upkeep, Values, WordIndex
from runglass.store.postgres import dialect, leases, loading, refusals, schema, upkeep, words
from runglass.store.postgres.driver import Driver
from runglass.store.sql import Sql

STALLED_WRITER_SECONDS = 10
"""A writer that falls silent for this long in its turn is cut off, so that the others go on."""

_WATCH_SECONDS = 0.1
_SLOW_SECONDS = 0.05
_ASK_AGAIN_SECONDS = 0.25


class PostgresConnection(Connection):
    """It connects again by itself, for the next transaction."""

    driver: Driver
    shared = True

    def __init__(
        self,
        address: StoreAddress,
        *,
        readonly: bool,
        patience: float,
        give_up: threading.Event | None = None,
        longest_silence: float | None = None,
    ) -> None:
        """A commit that got no answer is looked up until `give_up` is set. With None it is not."""
        self.home = address.home
        self._address = address
        self._patience = patience
        self._give_up = give_up
        self._connect = partial(schema.connect, address, longest_silence)
        self._name, self._serial = os.urandom(8).hex(), 0
        self._listening = self._cancelled = False
        self._cancelling = threading.Lock()
        with self._translated():
            self.driver = self._connect()
            try:
                self.readonly = schema.prepare(self.driver, address, readonly=readonly)
            except BaseException:
                self.driver.close()
                raise

    @property
    def words(self) -> WordIndex:
        return words

    @property
    def upkeep(self) -> Upkeep:
        return upkeep

    @property
    def loading(self) -> Loading:
        return loading

    def rows(self, statement: str, values: Values) -> list[Row]:
        return self.driver.execute(dialect.query(statement), dialect.values(values)).fetchall()

    def execute(self, statement: str, values: Values) -> int:
        return self.driver.execute(dialect.query(statement), dialect.values(values)).rowcount

    def execute_many(self, statement: str, rows: Iterable[Values]) -> None:
        adapted = [dialect.values(row) for row in rows]
        if len(adapted) == 1:
            self.driver.execute(dialect.query(statement), adapted[0])
        elif adapted:
            self.driver.cursor().executemany(dialect.query(statement), adapted)

    def read(self, query: Callable[[Sql], T], sql: Sql, *, long: bool) -> T:
        with self._translated():
            self._begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            try:
                sql.on_cancel = partial(self._cancel_if_slow, sql) if long else None
                return query(sql)
            finally:
                with self._cancelling:
                    sql.on_cancel = None
                with suppress(psycopg.Error):
                    # Unlike a rollback, it keeps psycopg's prepared statements.
                    self._send("COMMIT")

    def write(self, query: Callable[[Sql], T], sql: Sql, *, synced: bool) -> T:
        """Always synced, or a crash of the server would take back what others have acted on."""
        self._serial += 1
        with self._translated():
            try:
                self._take_turn()
                result = query(sql)
            except BaseException:
                with suppress(psycopg.Error):
                    self._send("ROLLBACK")
                raise
            try:
                self._send(f"SELECT end_write('{self._name}', {self._serial}); COMMIT")
            except psycopg.Error as error:
                if not self.driver.closed:
                    self._send("ROLLBACK")
                    raise
                if not self._was_committed():
                    raise self._unreachable(error) from error
            return result

    def alone(self, query: Callable[[Sql], T], sql: Sql) -> T:
        with self._translated():
            self._begin("")
            return query(sql)

    def wait_for_change(self, closing: threading.Event, seconds: float | None) -> bool:
        deadline = None if seconds is None else time.monotonic() + seconds
        with self._translated():
            if self.driver.closed or not self._listening:
                # Whatever was written meanwhile has been missed.
                self._begin("LISTEN runglass")
                self._listening = True
                return True
            # psycopg's own wait spins through the last millisecond of its timeout.
            socket = select.poll()
            socket.register(self.driver, select.POLLIN)
            while not closing.is_set() and (deadline is None or time.monotonic() < deadline):
                socket.poll(_WATCH_SECONDS * 1000)
                if list(self.driver.notifies(timeout=0)):
                    while list(self.driver.notifies(timeout=0)):
                        pass
                    return True
            return False

    def leased(self, sql: Sql) -> Collection[str]:
        return leases.holders(sql)

    def close(self) -> None:
        if self._serial:
            with suppress(psycopg.Error):
                self._send(
                    f"DELETE FROM receipts WHERE writer = '{self._name}'"
                    " OR time < now() - interval '7 days'"
                )
        self.driver.close()

    def _send(self, statements: str) -> None:
        self.driver.execute(statements.encode(), prepare=False)

    def _begin(self, statements: str) -> None:
        """A connection that died while it was idle shows only now, and nothing is lost yet."""
        if self._cancelled:
            # The request to cancel may still be on its way, and would hit the next query.
            self.driver.close()
            self._cancelled = False
        try:
            self._send(statements)
        except psycopg.Error:
            if not self.driver.closed:
                raise
            leases.note_outage()
            self.driver = self._connect()
            self._send(statements)

    def _take_turn(self) -> None:
        self._begin(
            f"BEGIN; SET LOCAL lock_timeout = {max(1, round(self._patience * 1000))};"
            f" SET LOCAL idle_in_transaction_session_timeout = '{STALLED_WRITER_SECONDS}s';"
            f" {schema.TAKE_TURN}"
        )

    def _was_committed(self) -> bool:
        """Guessing could lose a claimed run, or have someone start the same one twice."""
        while self._give_up is not None:
            with suppress(psycopg.Error):
                try:
                    # With the turn, since the server may not have finished that commit yet.
                    self._take_turn()
                    mine = "SELECT serial FROM receipts WHERE writer = :name"
                    return self.rows(mine, {"name": self._name}) == [(self._serial,)]
                finally:
                    self._send("ROLLBACK")
            if self._give_up.wait(_ASK_AGAIN_SECONDS):
                break
        return False

    def _cancel_if_slow(self, sql: Sql) -> None:
        """Most statements end sooner by themselves than a new connection is made."""

        def cancel() -> None:
            with self._cancelling:
                if sql.on_cancel is None:
                    return
                driver, self._cancelled = self.driver, True
            with suppress(psycopg.Error):
                driver.cancel_safe()

        timer = threading.Timer(_SLOW_SECONDS, cancel)
        timer.daemon = True
        timer.start()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.IntegrityError, psycopg.errors.SyntaxError):
            raise
        except (psycopg.DataError, ProgramLimitExceeded) as error:
            # Not a StoreError, which the recorder would try again for ever, holding up the rest.
            raise InputError(f"PostgreSQL can't take that value: {_reason(error)}") from error
        except DiskFull as error:
            raise StoreFullError(self._address) from error
        except psycopg.Error as error:
            if not hasattr(self, "driver") or (self.driver.closed and _is_connection(error)):
                raise self._unreachable(error) from error
            kind = StoreBusyError if isinstance(error, LockNotAvailable) else StoreError
            raise kind(f"Cannot use the store {self._address}: {_reason(error)}") from error

    def _unreachable(self, error: psycopg.Error) -> StoreUnreachableError:
        leases.note_outage()
        return refusals.error_for(self._address, _reason(error))


def _is_connection(error: psycopg.Error) -> bool:
    return isinstance(error, psycopg.OperationalError | psycopg.InternalError)


def _reason(error: psycopg.Error) -> str:
    line = (error.diag.message_primary or str(error)).strip().partition("\n")[0]
    return line.rpartition("failed: ")[2].removeprefix("FATAL:").strip()
