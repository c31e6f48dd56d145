"""One run's events on their way to the store. Any thread may emit them."""

import os
import threading
from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter

from runglass.config.home import Home
from runglass.config.host import this_host
from runglass.formats import calls
from runglass.model import times
from runglass.model.events import Batch, Event, RunStarted
from runglass.model.logs import LogLine
from runglass.model.operations import Operation
from runglass.model.payloads import Payload
from runglass.model.runs import RUN_LEVEL, Run, Step
from runglass.model.status import Level
from runglass.model.transactions import Transaction
from runglass.record.masking import Masker
from runglass.record.scrubbing import Scrubber
from runglass.store import writer

_EVENT_OVERHEAD_BYTES = 200
_step_fields = attrgetter(*(field.name for field in fields(Step)))


class Recording:
    """Collects events until `take` masks and packs them.

    On its own it serves a write that is all or nothing, such as an import:
    `await store.write(writer.apply, recording.take())`. `Recorder` takes from a live one by
    itself. An event belongs to the recording once it is emitted, except a `Step`, which is copied.
    """

    def __init__(
        self,
        home: Home,
        masker: Masker | None = None,
        *,
        clock: times.Clock = times.now,
        uuid: str | None = None,
        producer: str | None = None,
        continuing: Run | None = None,
    ) -> None:
        self.uuid = continuing.uuid if continuing else uuid or new_uuid()
        self.home = home
        self.clock = clock
        self.masker = masker or Masker()
        self.pending_bytes = 0
        self._producer = producer
        self._scrubber = Scrubber(home, self.masker, continuing.owner if continuing else ("", ""))
        self._lock = threading.RLock()
        self._events: list[Event] = []
        self._steps: dict[int, Step] = {}
        self._sequence = 0
        self._counts: dict[type, int] = {
            Payload: continuing.payloads if continuing else 0,
            Transaction: continuing.transactions if continuing else 0,
            Operation: continuing.operations if continuing else 0,
        }

    def emit(self, event: Event) -> None:
        """Any event that has no method of its own here. These small ones are never dropped."""
        with self._lock:
            if isinstance(event, Step):
                # Only a step's latest state is stored, so only that is masked.
                self._steps[event.number] = Step(*_step_fields(event))
            else:
                self._events.append(event)
            self.pending_bytes += _EVENT_OVERHEAD_BYTES
        self._emitted()

    def start(self, time: int | None = None) -> None:
        self.emit(RunStarted(self.clock() if time is None else time, this_host()))

    def log(
        self, level: Level, message: str, step: int = RUN_LEVEL, call: int | None = None
    ) -> None:
        self.log_lines([LogLine(self.clock(), level, message, step, call)])

    def log_lines(self, lines: Iterable[LogLine]) -> None:
        batch = list(lines)
        size = sum([len(line.message) for line in batch]) + _EVENT_OVERHEAD_BYTES * len(batch)
        if self._admit(len(batch)):
            with self._lock:
                self._events += batch
                self.pending_bytes += size
            self._emitted()

    def payload(self, payload: Payload) -> int | None:
        """Returns its n, or None if it had to be dropped."""
        return self._numbered(payload, len(payload.data))

    def operation(self, operation: Operation) -> int | None:
        return self._numbered(operation, 0)

    def transaction(
        self, call: Transaction, level: Level | None = None, *, logged: bool = True
    ) -> int | None:
        """Record a call, and a line about it at this place in the log."""
        size = len(call.request.body.data) + (len(call.response.body.data) if call.response else 0)
        n = self._numbered(call, size + 1000)
        if logged and n:
            level = (Level.ERROR if call.failed else Level.INFO) if level is None else level
            ended = call.started_at + int(call.duration_ms or 0)
            self.log_lines([LogLine(ended, level, calls.log_message(call), call.step, n)])
        return n

    def take(self) -> writer.PackedBatch:
        """All that was emitted since the last call. Only one thread may take."""
        with self._lock:
            events = [*self._events, *self._steps.values()]
            self._events, self._steps, self.pending_bytes = [], {}, 0
        self._sequence += 1
        scrubbed = self._scrubber.scrub(events)
        return writer.pack(Batch(self.uuid, self._producer, self._sequence, scrubbed))

    def _numbered(self, event: Payload | Transaction | Operation, size: int) -> int | None:
        if not self._admit(1):
            return None
        with self._lock:
            event.n = self._counts[type(event)] = self._counts[type(event)] + 1
            self._events.append(event)
            self.pending_bytes += size + _EVENT_OVERHEAD_BYTES
        self._emitted()
        return event.n

    def _admit(self, events: int) -> bool:
        """Whether there is room for more bulk data."""
        return True

    def _emitted(self) -> None:
        """Called after each event."""


def new_uuid() -> str:
    """A version 7 UUID: it starts with the time, so the store's index of them grows at its end."""
    random = os.urandom(10).hex()
    return f"{times.now():012x}7{random[:3]}{'89ab'[int(random[3], 16) % 4]}{random[4:19]}"
