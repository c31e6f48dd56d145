"""How one run differs from another."""

from dataclasses import dataclass, field
from enum import StrEnum

from runglass.model.runs import Run, Step

LIKELY_WEIGHT = 30
"""A lighter change is seldom a reason: it is routine, or it follows from the failure."""


class Area(StrEnum):
    DEFINITION = "definition"
    SETTING = "setting"
    SHAPE = "shape"
    CALLS = "calls"
    STEPS = "steps"
    ITEMS = "items"
    TIME = "time"
    LOG = "log"


@dataclass(slots=True)
class Change:
    area: Area
    text: str
    weight: int
    """From 0 to 100: how likely it is to be the reason for a different outcome."""
    step: int | None = None
    call: int | None = None
    line: int | None = None
    """Where it shows in the run itself, not in the other."""


@dataclass(slots=True)
class Comparison:
    run: Run
    other: Run | None
    """None if there is no good run to compare with."""
    changes: list[Change] = field(default_factory=list)
    """From `other` to `run`, the likeliest reason first."""
    definition: list[str] = field(default_factory=list)
    """A unified diff."""
    steps: list[tuple[Step | None, Step | None]] = field(default_factory=list)
    """Each step of `other`, and the same step of `run`."""
    notes: list[str] = field(default_factory=list)
    """What was left out of the comparison."""
