"""The dashboard's figures."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date

from runglass.model.problems import Problem
from runglass.model.status import RETRYABLE, Status

FINISHED = RETRYABLE | {Status.SUCCESS}
"""Runs that count towards success rates and durations."""


@dataclass(slots=True)
class Figures:
    """Of one pipeline, or of all."""

    name: str = ""
    outcomes: Counter[Status] = field(default_factory=Counter)
    median_ms: int | None = None
    p95_ms: int | None = None
    score: int | None = None

    @property
    def runs(self) -> int:
        return self.outcomes.total()

    @property
    def failed(self) -> int:
        return self.outcomes[Status.FAILED] + self.outcomes[Status.STOPPED]

    @property
    def success_rate(self) -> float | None:
        finished = sum(self.outcomes[status] for status in FINISHED)
        return self.outcomes[Status.SUCCESS] / finished if finished else None


@dataclass(slots=True)
class Stats:
    since: int
    until: int | None
    total: Figures = field(default_factory=Figures)
    days: dict[date, Counter[Status]] = field(default_factory=dict)
    """The local days that have runs, oldest first."""
    pipelines: list[Figures] = field(default_factory=list)
    """The least successful first."""
    problems: list[Problem] = field(default_factory=list)


@dataclass(slots=True)
class Look:
    """When a user looked at the dashboard."""

    time: int
    unfinished: list[int] = field(default_factory=list)
    """The runs that had not ended by then."""


@dataclass(slots=True)
class News:
    since: int
    runs: Figures
    ended_badly: list[int]
    """Runs that were going on then, and have gone wrong since."""
    problems: list[Problem]
    """Those never seen before."""
