"""What all the steps of one run share."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from runglass.config.expressions import Scope
from runglass.config.pipeline import Definition
from runglass.engine.checkpoint import CursorLimit
from runglass.engine.failures import StepError
from runglass.engine.items import Spool
from runglass.engine.renames import Names
from runglass.formats import words
from runglass.model import times
from runglass.model.runs import SYNC_LEDGER, Run
from runglass.record.live_recording import LiveRecording
from runglass.record.masking import Masker, Redaction
from runglass.store.database import Store


@dataclass(slots=True, frozen=True)
class Pace:
    """How a run tells the time and waits. The demo's runs use a shifted clock."""

    clock: times.Clock = times.now
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep


@dataclass
class RunContext:
    run: Run
    definition: Definition
    store: Store
    recording: LiveRecording
    pace: Pace
    step_numbers: Iterator[int]
    scope: Scope = field(default_factory=dict)
    outputs: dict[int | None, tuple[int, Spool]] = field(default_factory=dict)
    """Each finished step's number and items, by its index. None is the trigger's input."""
    cursor_limit: CursorLimit = field(default_factory=CursorLimit)
    ledger_names: dict[str, Names] = field(default_factory=dict)
    input_origin: str = ""
    output_bytes: int = 0
    writes_in_flight: int = 0
    stopping: bool = False
    # The recording's own masker belongs to the recorder's thread.
    _quoter: Masker = field(default_factory=lambda: Masker({}))

    @property
    def dry_run(self) -> bool:
        return self.run.is_dry_run

    @property
    def repeats_writes(self) -> bool:
        return bool(self.run.details.get("repeat_writes"))

    @property
    def ledger(self) -> str:
        return self.run.ledger or self.run.uuid

    @property
    def in_a_sync(self) -> bool:
        """Whether separate runs share its ledger."""
        return self.ledger.startswith(SYNC_LEDGER)

    def declare_secret(self, name: str, value: str) -> None:
        self.recording.masker.declare(name, value)

    def learn_secret(self, name: str, value: bytes) -> None:
        """One that was unsealed: this run may never see it beside its name."""
        self.recording.masker.teach(name, value)
        self._quoter.teach(name, value)

    def is_secret(self, value: str) -> bool:
        return self.recording.masker.is_declared(value)

    def quotable(self, data: bytes) -> bytes:
        """Masked before it is shortened for a message: half a secret could not be found later."""
        self._quoter.declare_like(self.recording.masker)
        return Redaction().apply("", data, self._quoter.find(data))

    def count_output(self, size: int) -> None:
        self.output_bytes += size
        if self.output_bytes > (limit := self.definition.pipeline.limits.output):
            message = f"The run put out more than its limit of {words.size(limit)} (limits.output)"
            raise StepError(message, "limit", fatal=True)
