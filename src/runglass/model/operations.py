"""What became of each item that was read from, or written to, the outside."""

from dataclasses import dataclass
from enum import StrEnum

from runglass.model.runs import Run


class Outcome(StrEnum):
    WAITING = "waiting"
    PROCESSED = "processed"
    NEEDS_REVIEW = "needs_review"
    FAILED = "failed"


@dataclass(slots=True)
class Operation:
    time: int
    step: int
    item: str
    """A short name for the item: its key, id or path."""
    outcome: Outcome = Outcome.PROCESSED
    error_type: str | None = None
    detail: str | None = None
    """Why it failed, waits or needs review."""
    call: int | None = None
    is_write: bool = False
    n: int = 0
    """From 1 within its run; the recorder sets it."""


class WriteState(StrEnum):
    INTENDED = "intended"
    DONE = "done"
    REJECTED = "rejected"
    """Certainly not applied, so it may be sent again."""
    UNKNOWN = "unknown"
    ENCLOSED = "enclosed"
    """A record that went out in a file, or under a key. Its note is that write's identity."""


@dataclass(slots=True)
class Write:
    """A ledger entry: the last that is known about one write to an outside system."""

    identity: str
    step: str
    item: str
    state: WriteState
    time: int
    idempotent: bool = False
    """Sending it twice does no harm, so an unknown outcome holds nothing up."""
    call: int | None = None
    payload: int | None = None
    payloads: int = 0
    """The first of the payloads that it gave, and how many. A retry passes them on."""
    note: str | None = None
    target: str | None = None
    """A digest of what makes a repeat harmless: the same path, URL or idempotency key."""
    subject: str | None = None
    """A digest of the record's name, or empty. With None, no other run is compared with it."""
    run: int = 0
    """The run that last tried it; the store sets it."""


@dataclass(slots=True)
class ListedOperation:
    """An operation among those of all runs."""

    run: Run
    step: str | None
    step_type: str | None
    operation: Operation

    @property
    def position(self) -> tuple[int, int, int]:
        return *self.run.position, self.operation.n
