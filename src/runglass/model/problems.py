"""Failures that share a cause or a remote host."""

from dataclasses import dataclass, field

from runglass.model.filters import quote
from runglass.model.status import Category, Status


@dataclass(slots=True)
class Problem:
    id: int | None
    """Its number in the filter `problem:N`. None for all the failures of a remote host."""
    remote: str | None
    cause: str
    """In the words of its latest run."""
    category: Category | None
    status: Status
    last_run: int
    runs: int
    unresolved: int
    first_seen: int
    last_seen: int
    causes: int = 1
    pipelines: list[str] = field(default_factory=list)
    """Those that it hit, the worst hit first."""
    recovered: bool = False
    """Each pipeline that it hit has since succeeded, in the same environment."""
    trend: list[int] = field(default_factory=list)
    """Its runs in equal slices of time, the same slices for every problem of a list."""
    trend_since: int = 0

    @property
    def filter(self) -> str:
        """The filter that lists its runs."""
        return f"problem:{self.id}" if self.id else f"remote:{quote(self.remote or '')}"

    @property
    def state(self) -> str:
        return "resolved" if not self.unresolved else "recovered" if self.recovered else "ongoing"


@dataclass(slots=True, frozen=True)
class Resolution:
    time: int
    author: str | None
    """None where a retry succeeded."""
    note: str | None
