"""The shared store. Each query function runs whole, in one transaction, off the event loop."""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager
from typing import Concatenate, ParamSpec, Self, TypeVar

import aiosqlite

from runglass.config.home import Home
from runglass.model.errors import StoreBusyError, StoreError
from runglass.store import schema
from runglass.store.sql import Sql

P = ParamSpec("P")
T = TypeVar("T")
Query = Callable[Concatenate[Sql, P], T]

LOCK_PATIENCE_SECONDS = 30.0
_BUSY_POLL_SECONDS = 0.005
_IDLE_POLL_SECONDS = 0.04
_BUSY_FOR_SECONDS = 5.0


class _Connection(aiosqlite.Connection):
    async def call(self, function: Callable[[sqlite3.Connection], T]) -> T:
        """One hop for a whole transaction, so that a busy event loop never holds the lock."""
        result: T = await self._execute(function, self._conn)  # type: ignore[no-untyped-call]
        return result

    async def open(self) -> Self:
        try:
            await self
        except Exception:
            # Its thread reports to the event loop as it ends, so the loop must outlive it.
            self._thread.join()
            raise
        return self


class Store:
    """Use as `async with Store(home) as store: run = await store.read(runs.get, 7)`."""

    def __init__(
        self, home: Home, *, readonly: bool = False, patience: float = LOCK_PATIENCE_SECONDS
    ) -> None:
        self.home = home
        self.readonly = readonly
        self._patience = patience
        self._lanes: dict[str, asyncio.Task[_Connection]] = {}
        self._watchers: set[threading.Event] = set()

    async def __aenter__(self) -> Self:
        if not self.readonly:
            self.home.create()
            if self.home.database.exists() and not os.access(self.home.database, os.W_OK):
                self.readonly = True
        await self._lane("read")
        return self

    async def __aexit__(self, *_: object) -> None:
        for closing in self._watchers:
            closing.set()
        lanes, self._lanes = self._lanes, {}
        for lane in await asyncio.gather(*lanes.values(), return_exceptions=True):
            if isinstance(lane, _Connection):
                await lane.close()

    async def read(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A quick query, on one consistent snapshot."""
        return await self._read("read", lambda sql: query(sql, *args, **kwargs))

    async def scan(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A query that may be long. It holds up no `read`, and cancelling it stops the work."""
        return await self._read("scan", lambda sql: query(sql, *args, **kwargs))

    async def scan_apart(
        self, lane: str, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """A `scan` of many seconds, which holds up only those that name the same lane."""
        return await self._read(f"scan {lane}", lambda sql: query(sql, *args, **kwargs))

    async def write(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A transaction that survives a crash of any process."""
        return await self._write("write", lambda sql: query(sql, *args, **kwargs))

    async def commit(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A transaction that is synced to disk, and so survives a power cut too."""
        return await self._write("commit", lambda sql: query(sql, *args, **kwargs))

    async def changes(self, heartbeat: float | None = None) -> AsyncGenerator[bool]:
        """Yields True at once and after each write by anyone, or False at a quiet heartbeat.

        Writes made while the caller is busy collapse into one. Close it with `aclosing`.
        """
        closing = threading.Event()
        version = None
        changed_at = 0.0

        def wait(connection: sqlite3.Connection) -> bool:
            nonlocal version, changed_at
            began = time.monotonic()
            while True:
                now = time.monotonic()
                latest = schema.when_unlocked(
                    lambda: connection.execute("PRAGMA data_version").fetchall(), self._patience
                )
                if latest != version:
                    version, changed_at = latest, now
                    return True
                busy = now - changed_at < _BUSY_FOR_SECONDS
                if heartbeat is not None and now - began >= heartbeat:
                    return False
                if closing.wait(_BUSY_POLL_SECONDS if busy else _IDLE_POLL_SECONDS):
                    return False

        # A lane of its own, so that leaving the store also ends a watcher that was left open.
        name = f"watch {id(closing)}"
        self._watchers.add(closing)
        try:
            connection = await self._lane(name)
            while not closing.is_set():
                with self._translated():
                    changed = await connection.call(wait)
                yield changed
        finally:
            closing.set()
            self._watchers.discard(closing)
            if opening := self._lanes.get(name):
                await (await asyncio.shield(opening)).close()
                self._lanes.pop(name, None)

    async def _read(self, lane: str, query: Callable[[Sql], T]) -> T:
        sql = Sql()

        def attempt() -> T:
            sql.connection.execute("BEGIN")
            try:
                return query(sql)
            finally:
                sql.connection.set_progress_handler(None, 0)
                sql.connection.rollback()

        def run(connection: sqlite3.Connection) -> T:
            sql.connection = connection
            if lane.startswith("scan"):
                # Unlike `interrupt()`, this can't be lost, or hit the next caller's query.
                connection.set_progress_handler(lambda: sql.cancelled, 200_000)
            return schema.when_unlocked(attempt, self._patience)

        try:
            with self._translated():
                return await (await self._lane(lane)).call(run)
        except asyncio.CancelledError:
            sql.cancelled = True
            raise

    async def _write(self, kind: str, query: Callable[[Sql], T]) -> T:
        if self.readonly:
            raise StoreError(f"The store in {self.home.path} is open for reading only")

        def run(connection: sqlite3.Connection) -> T:
            sql = Sql()
            sql.connection = connection
            connection.execute(f"PRAGMA synchronous = {'FULL' if kind == 'commit' else 'NORMAL'}")
            schema.when_unlocked(lambda: connection.execute("BEGIN IMMEDIATE"), self._patience)
            with connection:
                return query(sql)

        with self._translated():
            return await (await self._lane("write")).call(run)

    async def _lane(self, name: str) -> _Connection:
        """Each lane is a connection with its own thread, opened on first use."""
        if name not in self._lanes:
            self._lanes[name] = asyncio.create_task(self._connect())
        opening = self._lanes[name]
        try:
            return opening.result() if opening.done() else await asyncio.shield(opening)
        except StoreError:
            self._lanes.pop(name, None)
            raise

    async def _connect(self) -> _Connection:
        def connect() -> sqlite3.Connection:
            path = self.home.database
            return schema.connect(path, readonly=self.readonly, patience=self._patience)

        with self._translated():
            return await _Connection(connect, iter_chunk_size=64).open()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (sqlite3.DatabaseError, OSError) as error:
            kind = StoreBusyError if schema.is_busy(error) else StoreError
            raise kind(f"Cannot use the store {self.home.database}: {error}") from error
