"""A message to one receiver about one event, and the attempts to deliver it."""

from dataclasses import dataclass, field
from enum import StrEnum

from runglass.model.filters import Filter


class Event(StrEnum):
    SUCCESS = "success"
    FAILED = "failed"
    WARNINGS = "warnings"
    SKIPPED = "skipped"
    FAILED_WILL_RETRY = "failed_will_retry"
    WARNINGS_WILL_RETRY = "warnings_will_retry"
    RECOVERED = "recovered"
    MISSED = "missed"
    RUNNER_STARTED = "runner_started"
    WORKER_LOST = "worker_lost"
    DISK_NEARLY_FULL = "disk_nearly_full"
    TEST = "test"


GLOBAL_EVENTS = frozenset(
    {Event.RUNNER_STARTED, Event.WORKER_LOST, Event.DISK_NEARLY_FULL, Event.TEST}
)


WILL_RETRY = frozenset({Event.FAILED_WILL_RETRY, Event.WARNINGS_WILL_RETRY})


class Delivery(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"
    REVOKED = "revoked"

    @property
    def word(self) -> str:
        """For people, who would take `success` or `failed` for the news of the run."""
        return _WORDS.get(self, self.value)


_WORDS = {Delivery.RUNNING: "sending", Delivery.SUCCESS: "sent", Delivery.FAILED: "not sent"}


@dataclass(slots=True)
class Notification:
    time: int
    event: Event
    rule: str
    group: str
    receiver: str
    """A name without tokens. The address itself is only ever read from the settings."""
    channel: str
    title: str
    body: str
    pipeline: str | None = None
    run: int | None = None
    status: Delivery = Delivery.PENDING
    reason: str | None = None
    """Why it failed, was skipped or was revoked."""
    due_at: int | None = None
    system_attempts: int = 0
    manual_attempts: int = 0
    """Both count re-attempts: the first try is neither."""
    asked_by: str | None = None
    """Who asked for the attempt that is to come, if a person did."""
    id: int = 0


@dataclass(slots=True)
class Attempt:
    time: int
    cause: str
    duration_ms: int | None = None
    """None while it is under way."""
    error: str | None = None
    response: str | None = None


FILTER_CHOICES: dict[str, tuple[str, ...]] = {
    "status": tuple(Delivery),
    "event": tuple(Event),
    **dict.fromkeys(("receiver", "channel", "rule", "pipeline", "run", "since", "until"), ()),
}
"""The filter language's keys for notifications, with their values where those are fixed."""


@dataclass(slots=True, frozen=True)
class NotificationFilter:
    terms: Filter = field(default_factory=Filter)
    is_global: bool | None = None
    run: int | None = None
