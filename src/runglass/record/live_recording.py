"""A run that a `Recorder` is writing: its commits, and what it drops when it cannot be stored."""

import asyncio
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from runglass.formats import words
from runglass.model import times
from runglass.model.errors import RunglassError, StoreError, StoreUnreachableError
from runglass.model.events import RunFinished
from runglass.model.logs import LogLine
from runglass.model.runs import Run
from runglass.model.status import Level
from runglass.record.masking import Masker
from runglass.record.recording import Recording
from runglass.store import writer
from runglass.store.database import Store
from runglass.store.sql import Sql

if TYPE_CHECKING:
    from runglass.record.recorder import Recorder

T = TypeVar("T")

SLOW_DOWN_BYTES = 4 * 1024 * 1024
DROP_BYTES = 128 * 1024 * 1024
GATHER_SECONDS = 0.008


class LiveRecording(Recording):
    def __init__(
        self, recorder: "Recorder", masker: Masker | None, clock: times.Clock, run: Run | None
    ) -> None:
        super().__init__(recorder.home, masker, clock=clock, producer=recorder.name, continuing=run)
        self.id = run.id if run else None
        """The run's number, once its first batch is stored."""
        self.on_stop: Callable[[], None] | None = None
        """Called once, on the recorder's thread, when someone asks for the run to stop."""
        self.worker = recorder.name if run else None
        self.dropped = 0
        self.taken_over = False
        self.has_ended = False
        self.kept_in: Path | None = None
        """The file in which its last events wait for the store."""
        self.left_alone_until = time.monotonic() + GATHER_SECONDS if run else 0.0
        self._unreported = 0
        self._unstored: writer.PackedBatch | None = None
        self._recorder = recorder

    def finish(self, end: RunFinished) -> None:
        self._report_gap()
        self.emit(end)
        self.has_ended = True

    async def commit(self, *, synced: bool = True) -> None:
        """Raises StoreError unless all that was emitted is stored, under this producer.

        A worker waits out an outage: giving up would fail its run, and forget what it has sent.
        """
        with self._lock:
            # Even with nothing new, a batch must be written: only that shows who holds the run.
            self.pending_bytes += 1
        while True:
            with suppress(StoreUnreachableError) if self.worker else nullcontext():
                await asyncio.wrap_future(self._recorder.flush(synced=synced))
                break
        if self.taken_over:
            raise StoreError(f"Run {self.id} was ended or taken over by another process")

    async def store_whole(self, store: Store, then: Callable[[Sql], T]) -> tuple[T] | None:
        """For a run that has ended before its first batch: one transaction, which `then` shares,
        and no hand-over to the recorder's thread. If this gives None, `commit` instead."""
        if not self._recorder.let_go(self):
            return None
        batch = self.take()
        try:
            return await store.write(lambda sql: (writer.apply(sql, batch), then(sql))[1:])
        except RunglassError:
            self._unstored = batch
            self._recorder.track(self)
            return None

    def take(self) -> writer.PackedBatch:
        batch, self._unstored = self._unstored, None
        return batch or super().take()

    @property
    def is_untouched(self) -> bool:
        return self._sequence == 0

    @property
    def is_backed_up(self) -> bool:
        return self.pending_bytes > SLOW_DOWN_BYTES

    def _admit(self, events: int) -> bool:
        if self.pending_bytes > SLOW_DOWN_BYTES:
            self._recorder.wait_for_room(self)
            if self.pending_bytes > DROP_BYTES:
                self.dropped += events
                self._unreported += events
                return False
        if self._unreported:
            self._report_gap()
        return True

    def _report_gap(self) -> None:
        missed, self._unreported = self._unreported, 0
        if missed:
            gap = f"{words.count(missed, 'event')} not recorded here: the store was out of reach"
            self.emit(LogLine(self.clock(), Level.WARNING, gap))

    def _emitted(self) -> None:
        self._recorder.wake()
