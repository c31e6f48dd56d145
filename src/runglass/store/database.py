"""The shared store. Each query function runs whole, in one transaction, off the event loop."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar, cast

import aiosqlite

from runglass.config.home import Home
from runglass.config.store_address import StoreAddress
from runglass.model.errors import StoreError, StoreRefusedError, StoreUnreachableError, install_hint
from runglass.store.connection import Connection
from runglass.store.sql import Sql

if TYPE_CHECKING:
    from runglass.model.events import RunFinished

P = ParamSpec("P")
T = TypeVar("T")
Query = Callable[Concatenate[Sql, P], T]

LOCK_PATIENCE_SECONDS = 30.0
_RECONNECT_SECONDS = 0.25
_REFUSAL_SECONDS = 10.0
_SILENCE_SECONDS = 15.0


class _Lane(aiosqlite.Connection):
    """A connection to either kind of database, with its own thread."""

    async def call(self, function: Callable[[Connection], T]) -> T:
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
        self,
        home: Home,
        *,
        readonly: bool = False,
        patience: float = LOCK_PATIENCE_SECONDS,
        address: StoreAddress | None = None,
        repeatable: bool = False,
    ) -> None:
        """`repeatable` writes are harmless twice, so none waits to learn if it was committed,
        or for a server that has fallen silent."""
        self.home = home
        self.address = address or StoreAddress.of(home)
        self.readonly = readonly or home.readonly
        self.lost: dict[int, RunFinished] = {}
        """If it is read-only: how each run whose process is gone will be ended by a writer."""
        self.outage: StoreUnreachableError | None = None
        """Set while a database server is out of reach."""
        self.outage_patience = 0.0
        """How long opening it, or a query, waits for the server to come back."""
        self.report_outage: Callable[[str], None] = lambda _: None
        """Told once when an outage begins, and once when it is over."""
        self.on_refusal: Callable[[StoreRefusedError], None] = lambda _: None
        """Told each time that a connection is turned away. It may raise, to end the waiting."""
        self._outages = 0
        self._refused_at: dict[str, float] = {}
        self._patience = patience
        self._repeatable = repeatable
        self._lanes: dict[str, asyncio.Task[_Lane]] = {}
        self._watchers: set[threading.Event] = set()
        self._closing = threading.Event()

    @property
    def shared(self) -> bool:
        """Whether other machines may use it too."""
        return self.address.url is not None

    async def __aenter__(self) -> Self:
        self._closing = threading.Event()
        if not self.readonly:
            self.home.create()
        self.readonly = await self._patiently(
            lambda: self._call("read", lambda sql: sql.connection.readonly)
        )
        if self.shared and not self.readonly:
            from runglass.store import shared_keys

            try:
                await self.alone("read", shared_keys.agree)
            except BaseException:
                await self.__aexit__()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        for closing in (self._closing, *self._watchers):
            closing.set()
        lanes, self._lanes = self._lanes, {}
        for lane in await asyncio.gather(*lanes.values(), return_exceptions=True):
            if isinstance(lane, _Lane):
                await lane.close()

    def require_writable(self) -> None:
        self.home.require_writable()
        if self.readonly:
            raise StoreError(f"The store {self.address} is open for reading only")

    async def deliver_unsent(self) -> None:
        """Store what this home's jobs had to leave behind in an outage. It never raises."""
        if self.shared and not self.readonly and (paths := self.home.unsent_files()):
            from runglass.store import unsent

            await unsent.deliver(self, paths)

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
        return await self._write(lambda sql: query(sql, *args, **kwargs), synced=False)

    async def commit(self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """A transaction that is synced to disk, and so survives a power cut too."""
        return await self._write(lambda sql: query(sql, *args, **kwargs), synced=True)

    async def alone(self, lane: str, query: Callable[[Sql], T]) -> T:
        """Outside any transaction, and so without waiting for a turn to write."""
        return await self._patiently(
            lambda: self._call(lane, lambda sql: sql.connection.alone(query, sql))
        )

    async def changes(self, heartbeat: float | None = None) -> AsyncGenerator[bool]:
        """Yields True at once and after each write by anyone, or False at a quiet heartbeat.

        Writes made while the caller is busy collapse into one. During an `outage` it yields False,
        and True once it is over. Close it with `aclosing`.
        """
        closing, outages = threading.Event(), self._outages
        # A lane of its own, so that leaving the store also ends a watcher that was left open.
        name = f"watch {id(closing)}"
        self._watchers.add(closing)
        try:
            while not closing.is_set():
                try:
                    changed = await self._call(
                        name, lambda sql: sql.connection.wait_for_change(closing, heartbeat)
                    )
                except StoreUnreachableError:
                    yield False
                    await asyncio.sleep(_RECONNECT_SECONDS)
                else:
                    missed, outages = outages != self._outages, self._outages
                    yield changed or missed
        finally:
            closing.set()
            self._watchers.discard(closing)
            if opening := self._lanes.get(name):
                await (await asyncio.shield(opening)).close()
                self._lanes.pop(name, None)

    async def _read(self, lane: str, query: Callable[[Sql], T]) -> T:
        if self.outage and self._watchers and not (self.outage_patience or self._is_refused):
            # Over a cut network each try takes seconds, and a watcher is trying already.
            raise StoreUnreachableError(self.outage.message)
        long, cancellable = lane.startswith("scan"), Sql()

        def work(sql: Sql) -> T:
            return sql.connection.read(query, sql, long=long)

        try:
            return await self._patiently(lambda: self._call(lane, work, cancellable))
        except asyncio.CancelledError:
            cancellable.cancel()
            raise

    async def _write(self, query: Callable[[Sql], T], *, synced: bool) -> T:
        self.require_writable()
        return await self._patiently(
            lambda: self._call("write", lambda sql: sql.connection.write(query, sql, synced=synced))
        )

    async def _patiently(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """A write that failed so was not committed, or is `repeatable`."""
        deadline = time.monotonic() + self.outage_patience
        while True:
            try:
                return await attempt()
            except StoreUnreachableError:
                if time.monotonic() >= deadline:
                    raise
                await asyncio.sleep(_RECONNECT_SECONDS)
                if self._closing.is_set():
                    raise

    async def _call(self, lane: str, work: Callable[[Sql], T], given: Sql | None = None) -> T:
        sql = given or Sql()

        def run(connection: Connection) -> T:
            sql.connection, sql.lost = connection, self.lost
            return work(sql)

        try:
            result = await (await self._lane(lane)).call(run)
        except StoreUnreachableError as error:
            if isinstance(error, StoreRefusedError):
                self._refused_at[lane] = time.monotonic()
                self.on_refusal(error)
            self._note_outage(error)
            raise
        if self.outage:
            self._refused_at.pop(lane, None)
            if not self._is_refused:
                self._note_outage(None)
        return result

    @property
    def _is_refused(self) -> bool:
        """A lane was turned away lately. Those that are open still work, which ends no outage."""
        return any(time.monotonic() - at < _REFUSAL_SECONDS for at in self._refused_at.values())

    def _note_outage(self, error: StoreUnreachableError | None) -> None:
        if error is None:
            self.report_outage("Reconnected to the store")
        elif self.outage is None:
            self._outages += 1
            self.report_outage(f"{error.message.rstrip('.')}. Reconnecting")
        self.outage = error

    async def _lane(self, name: str) -> _Lane:
        """Each is opened on first use."""
        if name not in self._lanes:
            opener = cast(Callable[[], Any], self._connect)
            self._lanes[name] = asyncio.create_task(_Lane(opener, iter_chunk_size=64).open())
        opening = self._lanes[name]
        try:
            return opening.result() if opening.done() else await asyncio.shield(opening)
        except StoreError:
            self._lanes.pop(name, None)
            raise

    def _connect(self) -> Connection:
        if self._repeatable:
            return connect(self.address, self.readonly, self._patience, None, _SILENCE_SECONDS)
        return connect(self.address, self.readonly, self._patience, self._closing)


def connect(
    address: StoreAddress,
    readonly: bool,
    patience: float = LOCK_PATIENCE_SECONDS,
    give_up: threading.Event | None = None,
    longest_silence: float | None = None,
) -> Connection:
    """Blocks. Each kind of database is imported only when it is used."""
    if address.url is None:
        from runglass.store.sqlite.connection import SqliteConnection

        return SqliteConnection(address.home, readonly=readonly, patience=patience)
    try:
        from runglass.store.postgres.connection import PostgresConnection

        return PostgresConnection(
            address,
            readonly=readonly,
            patience=patience,
            give_up=give_up,
            longest_silence=longest_silence,
        )
    except ImportError as error:
        needs = f"A store in PostgreSQL needs {error.name or 'psycopg'}"
        raise StoreError(needs, install_hint("postgres")) from None
