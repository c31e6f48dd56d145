"""The fixed vocabularies. Their values are what is stored and what JSON shows."""

from collections.abc import Iterable
from enum import IntEnum, StrEnum


class Status(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    STOPPING = "stopping"
    PAUSED = "paused"
    SUCCESS = "success"
    WARNINGS = "warnings"
    FAILED = "failed"
    STOPPED = "stopped"
    SKIPPED = "skipped"


EXECUTING = frozenset({Status.RUNNING, Status.STOPPING})
ACTIVE = EXECUTING | {Status.PENDING}
RETRYABLE = frozenset({Status.FAILED, Status.STOPPED, Status.WARNINGS})
WORST_FIRST = (
    Status.FAILED,
    Status.STOPPED,
    Status.WARNINGS,
    Status.PAUSED,
    Status.SUCCESS,
    Status.STOPPING,
    Status.RUNNING,
    Status.PENDING,
    Status.SKIPPED,
)


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=WORST_FIRST.index, default=Status.SKIPPED)


class Trigger(StrEnum):
    MANUAL = "manual"
    CRON = "cron"
    WEBHOOK = "webhook"
    PIPELINE = "pipeline"
    FILES = "files"
    DEPLOY = "deploy"
    RETRY = "retry"
    EXEC = "exec"
    API = "api"
    IMPORT = "import"


class Kind(StrEnum):
    PIPELINE = "pipeline"
    SYNC = "sync"
    FILES = "files"
    WEBHOOK = "webhook"
    AUTOMATION = "automation"
    APP = "app"
    REPORT = "report"
    COMMAND = "command"
    IMPORT = "import"


class Priority(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Category(StrEnum):
    """Whose fault a failure is, which decides how often it is tried again."""

    SETUP = "setup"
    EXTERNAL = "external"
    AUTHENTICATION = "authentication"
    RUNNER = "runner"


class Level(IntEnum):
    DEBUG = 0
    INFO = 1
    WARNING = 2
    ERROR = 3

    @property
    def word(self) -> str:
        return self.name.lower()
