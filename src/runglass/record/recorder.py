"""Writes live runs to the store in batches, from a thread of its own.

It has two speeds. Emitting returns at once and never fails the job: while the store is out of
reach events wait, and past a limit they are dropped and the log shows the gap. A commit
returns only when everything emitted before it is on disk. A job that can wait no longer for a
shared store leaves the rest in a file.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import Self

from runglass.config.home import Home
from runglass.config.store_address import StoreAddress
from runglass.model import times
from runglass.model.errors import (
    RunglassError,
    StoreBusyError,
    StoreError,
    StoreFullError,
    StoreRefusedError,
)
from runglass.model.events import RunFinished, RunQueued
from runglass.model.runs import Run
from runglass.record.live_recording import GATHER_SECONDS, LiveRecording
from runglass.record.masking import Masker
from runglass.store import indexer, presence, queue, writer
from runglass.store.database import LOCK_PATIENCE_SECONDS, Store

_STOP_POLL_SECONDS = 0.1
_ATTEMPT_SECONDS = 0.5
_RETRY_SECONDS = 0.1


@dataclass(slots=True)
class _Flush:
    synced: bool
    deadline: float
    done: Future[None] = field(default_factory=Future)


class Recorder:
    """One for each process that records; `close` it, or use it in a `with`."""

    def __init__(self, home: Home, name: str | None = None, *, indexes: bool = False) -> None:
        """Whoever gives a `name` holds its presence.

        With `indexes`, closing it may start the search indexer, which it does not wait for.
        """
        self.home = home
        self._indexes = indexes
        self._is_present = name is not None
        self.name = name or presence.new_name("job")
        self.problem: RunglassError | None = None
        """Why the last write failed, until one succeeds."""
        self.on_refusal: Callable[[StoreRefusedError], None] = lambda _: None
        """As `Store.on_refusal`, on the recorder's thread."""
        self._recordings: dict[str, LiveRecording] = {}
        self._flushes: list[_Flush] = []
        self._room = threading.Condition()
        self._taking = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._work = asyncio.Event()
        self._hurry = asyncio.Event()
        self._woken = False
        self._closing = False
        self._store: Store | None = None
        self._thread = threading.Thread(target=self._run, name="runglass recorder", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(
        self, queued: RunQueued, masker: Masker | None = None, clock: times.Clock = times.now
    ) -> LiveRecording:
        """A new run that this process executes, starting now."""
        recording = LiveRecording(self, masker, clock, None)
        # Both events go in one batch, so that no runner can see the run as pending.
        recording.emit(queued)
        recording.start()
        return self.track(recording)

    def adopt(
        self, run: Run, masker: Masker | None = None, clock: times.Clock = times.now
    ) -> LiveRecording:
        """Go on with a run that was claimed from the queue under this recorder's name."""
        return self.track(LiveRecording(self, masker, clock, run))

    def flush(
        self, *, synced: bool = False, patience: float = LOCK_PATIENCE_SECONDS
    ) -> Future[None]:
        """Resolves when all that was emitted is stored, or fails when patience runs out."""
        request = _Flush(synced, time.monotonic() + patience)
        request.done.set_running_or_notify_cancel()
        self._loop.call_soon_threadsafe(self._accept, request)
        return request.done

    def close(self, patience: float = LOCK_PATIENCE_SECONDS) -> None:
        """Store what is left. It never raises: `problem` says if something was lost."""
        if self._closing:
            return
        self.flush(patience=patience).exception()
        self._closing = True
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._work.set)
        self._thread.join()

    def wake(self) -> None:
        if not self._woken and not self._closing:
            self._woken = True
            self._loop.call_soon_threadsafe(self._work.set)

    def wait_for_room(self, recording: LiveRecording) -> None:
        """Slow a job that outruns a healthy store. One that is out of reach holds up nothing."""
        with self._room:
            while recording.is_backed_up and not self.problem:
                if self._closing or recording.uuid not in self._recordings:
                    return
                self._room.wait(_ATTEMPT_SECONDS)

    def let_go(self, recording: LiveRecording) -> bool:
        """Leave it to the caller, unless some of it is already on its way."""
        with self._taking:
            if recording.is_untouched:
                del self._recordings[recording.uuid]
            return recording.is_untouched

    def track(self, recording: LiveRecording) -> LiveRecording:
        self._recordings[recording.uuid] = recording
        self.wake()
        return recording

    def _accept(self, request: _Flush) -> None:
        self._flushes.append(request)
        self._work.set()
        self._hurry.set()

    def _run(self) -> None:
        self._loop.run_until_complete(self._write_until_closed())
        self._loop.close()

    async def _write_until_closed(self) -> None:
        unwritten: list[writer.PackedBatch] = []
        waiting: list[_Flush] = []
        async with AsyncExitStack() as resources:
            watcher = asyncio.create_task(self._watch_for_stops())
            while not self._closing:
                await self._next_turn(retrying=bool(unwritten or waiting) or self._cannot_open)
                if self._closing:
                    break
                if not unwritten:
                    waiting, self._flushes = waiting + self._flushes, []
                try:
                    if self._recordings:
                        # First, since sealing a batch needs the key that opening provides.
                        store = self._store = self._store or await self._open(resources)
                        if unwritten := unwritten or self._take_batches(waiting):
                            await self._write(store, unwritten, waiting)
                    unwritten, waiting = [], _settle(waiting, None)
                except Exception as error:
                    self._note_problem(error)
                    if not isinstance(error, StoreError):
                        # Trying the same batches again would fail in the same way.
                        unwritten, waiting = [], _settle(waiting, self.problem)
                    hopeless = not isinstance(error, StoreBusyError)
                    given_up = _overdue(waiting + self._flushes, hopeless)
                    if given_up and isinstance(error, StoreBusyError | StoreFullError):
                        self._keep_ended(unwritten)
                    _settle(given_up, self.problem)
                    waiting, self._flushes = _unsettled(waiting), _unsettled(self._flushes)
            watcher.cancel()
            if self._indexes and self._store and not self.problem:
                await indexer.start_if_due(self._store)

    async def _next_turn(self, retrying: bool) -> None:
        if retrying:
            await asyncio.sleep(_RETRY_SECONDS)
            return
        await self._work.wait()
        if not self._flushes and not self._closing:
            with suppress(TimeoutError):
                async with asyncio.timeout(GATHER_SECONDS):
                    await self._hurry.wait()
        self._work.clear()
        self._hurry.clear()
        self._woken = False

    def _take_batches(self, waiting: list[_Flush]) -> list[writer.PackedBatch]:
        now, batches = time.monotonic(), []
        # What a flush asks to have synced may have gone in the batch before, which was not.
        # Only a commit that writes something syncs the log, so even an empty batch is taken.
        must_sync = any(flush.synced for flush in waiting)
        with self._taking:
            for recording in list(self._recordings.values()):
                if not (recording.pending_bytes or must_sync):
                    continue
                if waiting or now >= recording.left_alone_until:
                    batches.append(recording.take())
                else:
                    self._work.set()
        with self._room:
            self._room.notify_all()
        return batches

    def _keep_ended(self, unwritten: list[writer.PackedBatch]) -> None:
        """Move the rest of each job that has ended out of `unwritten`, and into a file."""
        for recording in list(self._recordings.values()):
            # Whatever goes wrong here, the job must be told that it need wait no longer.
            with suppress(Exception):
                address = self._store.address if self._store else StoreAddress.of(self.home)
                if address.url and recording.has_ended and not recording.worker:
                    from runglass.store import unsent

                    if recording.pending_bytes:
                        unwritten.append(recording.take())
                    its_own = [batch for batch in unwritten if batch.run == recording.uuid]
                    recording.kept_in = unsent.keep(address, its_own)
                    unwritten[:] = [batch for batch in unwritten if batch.run != recording.uuid]
                    del self._recordings[recording.uuid]

    @property
    def _cannot_open(self) -> bool:
        return self._store is None and self.problem is not None

    async def _open(self, resources: AsyncExitStack) -> Store:
        async with AsyncExitStack() as opened:
            store = Store(self.home, patience=_ATTEMPT_SECONDS, repeatable=True)
            store.on_refusal = self.on_refusal
            (await opened.enter_async_context(store)).require_writable()
            if not self._is_present:
                await opened.enter_async_context(presence.held(store, self.name))
            resources.push_async_exit(opened.pop_all())
        await store.deliver_unsent()
        return store

    async def _write(
        self, store: Store, batches: list[writer.PackedBatch], waiting: list[_Flush]
    ) -> None:
        write = store.commit if any(flush.synced for flush in waiting) else store.write
        for batch, run_id in zip(batches, await write(writer.apply_all, batches), strict=True):
            recording = self._recordings[batch.run]
            recording.id = run_id or recording.id
            recording.taken_over = run_id is None
            if batch.small_events[RunFinished]:
                del self._recordings[batch.run]
        if self.problem:
            await store.deliver_unsent()
        self.problem = None

    def _note_problem(self, error: Exception) -> None:
        unexpected = StoreError(f"Could not record: {type(error).__name__}: {error}")
        self.problem = error if isinstance(error, RunglassError) else unexpected
        with self._room:
            self._room.notify_all()

    async def _watch_for_stops(self) -> None:
        while True:
            await asyncio.sleep(_STOP_POLL_SECONDS)
            for recording in list(self._recordings.values()):
                handler = recording.on_stop
                with suppress(StoreError):
                    if (
                        handler
                        and self._store
                        and recording.id
                        and await self._store.read(
                            queue.should_stop, recording.id, recording.worker
                        )
                    ):
                        recording.on_stop = None
                        handler()


def _settle(flushes: list[_Flush], problem: RunglassError | None) -> list[_Flush]:
    for flush in flushes:
        if problem:
            flush.done.set_exception(problem)
        else:
            flush.done.set_result(None)
    return []


def _overdue(flushes: list[_Flush], hopeless: bool) -> list[_Flush]:
    """Those that have waited long enough. Only a lock is worth waiting for."""
    now = time.monotonic()
    return [flush for flush in flushes if hopeless or flush.deadline <= now]


def _unsettled(flushes: list[_Flush]) -> list[_Flush]:
    return [flush for flush in flushes if not flush.done.done()]
