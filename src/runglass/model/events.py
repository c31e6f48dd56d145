"""What a producer tells the recorder. Everything in the store arrives as one of these."""

from dataclasses import dataclass, field
from typing import Any

from runglass.model.logs import LogLine
from runglass.model.operations import Operation, Write
from runglass.model.payloads import Payload
from runglass.model.runs import DEFAULT_ENVIRONMENT, Step
from runglass.model.schedules import RetrySchedule
from runglass.model.status import Category, Kind, Priority, Status, Trigger
from runglass.model.transactions import Transaction


@dataclass(slots=True)
class RunQueued:
    """The first event of every run."""

    name: str
    trigger: Trigger
    time: int
    kind: Kind = Kind.PIPELINE
    group: str | None = None
    environment: str = DEFAULT_ENVIRONMENT
    priority: Priority = Priority.MEDIUM
    revision: int | None = None
    retry_of: int | None = None
    rerun_of: int | None = None
    from_step: str | None = None
    retry_number: int = 0
    retry_schedule: RetrySchedule | None = None
    ledger: str | None = None
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class RunStarted:
    time: int
    host: str | None = None


@dataclass(slots=True)
class Attempting:
    """The run is on another try, or (with 1 of 1) past the trouble."""

    number: int
    limit: int
    wasted_ms: int = 0
    """Time lost to the try before this one, which lowers the pipeline's score."""


@dataclass(slots=True)
class TokensUsed:
    count: int


@dataclass(slots=True)
class CursorSaved:
    """An incremental sync's new position, as JSON."""

    cursor: str


@dataclass(slots=True)
class RunFinished:
    status: Status
    time: int
    error: str | None = None
    category: Category | None = None
    failed_step: int | None = None
    failed_call: int | None = None
    cpu_ms: int | None = None
    exit_code: int | None = None


Event = (
    RunQueued
    | RunStarted
    | Attempting
    | Step
    | LogLine
    | Payload
    | Transaction
    | Operation
    | Write
    | TokensUsed
    | CursorSaved
    | RunFinished
)


@dataclass(slots=True)
class Batch:
    """Masked events of one run, in order, stored together or not at all."""

    run: str
    """The run's UUID. The store gives the run its number."""
    producer: str | None
    """A run takes events only from the producer that holds it."""
    sequence: int
    """Counts a producer's batches for this run from 1, so that none is applied twice."""
    events: list[Event]
