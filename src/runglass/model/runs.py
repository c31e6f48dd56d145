"""A run and its steps, as they are read back from the store."""

from dataclasses import dataclass, field
from typing import Any

from runglass.model.status import ACTIVE, Category, Kind, Priority, Status, Trigger

TRIAL_DETAILS = ("dry_run", "until")
"""A run with one of these did only part of the work, so it proves nothing."""

SYNC_LEDGER = "sync/"
"""How the name begins of a ledger that separate runs share."""

DEFAULT_ENVIRONMENT = "production"

DEFAULT_TIME_LIMIT_MS = 15 * 60 * 1000

RUN_LEVEL = 0
"""The step number of what belongs to no step: preparation, and the trigger's input."""


@dataclass(slots=True)
class Run:
    id: int
    uuid: str
    name: str
    group: str | None
    kind: Kind
    environment: str
    status: Status
    trigger: Trigger
    priority: Priority
    queued_at: int
    revision: int | None = None
    started_at: int | None = None
    finished_at: int | None = None
    cpu_ms: int | None = None
    data_bytes: int = 0
    tokens: int | None = None
    ok_operations: int = 0
    failed_operations: int = 0
    error: str | None = None
    """Why it failed, ended in warnings, was stopped or was skipped; one line."""
    failure_category: Category | None = None
    failed_step: int | None = None
    failed_call: int | None = None
    exit_code: int | None = None
    attempt: int = 1
    attempt_limit: int = 1
    retry_of: int | None = None
    retried_in: int | None = None
    rerun_of: int | None = None
    from_step: str | None = None
    retry_number: int = 0
    """How many scheduled retries led to this run."""
    retry_limit: int = 0
    next_retry_at: int | None = None
    unknown_writes: int = 0
    """Writes whose outcome nobody has settled. They hold the scheduled retry."""
    resolved_at: int | None = None
    ledger: str | None = None
    """Runs with the same ledger know each other's writes, and never run at the same time."""
    host: str | None = None
    log_lines: int = 0
    payloads: int = 0
    transactions: int = 0
    operations: int = 0
    details: dict[str, Any] = field(default_factory=dict)
    """What only its producer needs, such as `dry_run`. Never a secret."""

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def title(self) -> str:
        return f"{self.name} ({self.group})" if self.group else self.name

    @property
    def owner(self) -> tuple[str, str]:
        """Whose secrets its sealed data holds."""
        return self.name, self.environment

    @property
    def is_imported(self) -> bool:
        """Its trigger does not tell: a journal keeps its original one."""
        return bool(self.details.get("imported"))

    @property
    def is_pipeline(self) -> bool:
        """Its definition is stored here, and the engine makes its calls, so it can be retried."""
        return self.revision is not None and not self.is_imported

    @property
    def is_dry_run(self) -> bool:
        return bool(self.details.get("dry_run"))

    @property
    def is_trial(self) -> bool:
        return any(self.details.get(key) for key in TRIAL_DETAILS)

    @property
    def is_retry(self) -> bool:
        return self.trigger is Trigger.RETRY

    @property
    def is_missed(self) -> bool:
        """It stands for a schedule's slot that passed without a run."""
        return bool(self.details.get("missed"))

    @property
    def has_input(self) -> bool:
        return bool(self.details.get("input"))

    @property
    def root(self) -> str:
        """The UUID of the original run, which its retries share."""
        return str(self.details.get("root", self.uuid))

    @property
    def root_time(self) -> int:
        """When the original run was queued. Names that are made from it stay the same."""
        return int(self.details.get("time", self.queued_at))

    @property
    def read_by(self) -> int:
        """The run that read its records: an earlier one, if it took their output over."""
        return int(self.details.get("read_by", self.id))

    @property
    def reuses(self) -> tuple[int, int]:
        """The run whose output it takes over, and for how many leading steps."""
        earlier, steps = self.details.get("reuse", (0, 0))
        return earlier, steps

    @property
    def duration_ms(self) -> int | None:
        return _elapsed(self.started_at, self.finished_at)

    @property
    def position(self) -> tuple[int, int]:
        """Its place in the history, which is sorted by this, newest first."""
        return self.queued_at, self.id


@dataclass(slots=True)
class Step:
    number: int
    """From 1, in the order of first appearance."""
    name: str
    type: str
    """`http`, `map`, `file`, `sftp`, `s3`, `filter`, `batch`, `command`, `python`, `check`,
    `publish`; `span` in a trace; `run` for the implicit step of a run without steps."""
    status: Status = Status.RUNNING
    source: int | None = None
    """The step whose payloads are this step's input."""
    parent: int | None = None
    started_at: int | None = None
    finished_at: int | None = None
    items_in: int = 0
    items_out: int = 0
    items_failed: int = 0
    error: str | None = None

    @property
    def duration_ms(self) -> int | None:
        return _elapsed(self.started_at, self.finished_at)


@dataclass(slots=True)
class Revision:
    """A pipeline's definition as it was, with declared and recognised secrets masked."""

    pipeline: str
    number: int
    created_at: int
    path: str
    source: str


def _elapsed(start: int | None, end: int | None) -> int | None:
    return None if start is None or end is None else max(0, end - start)
