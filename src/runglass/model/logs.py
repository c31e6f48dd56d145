"""A line of a run's log."""

from dataclasses import dataclass

from runglass.model.runs import RUN_LEVEL
from runglass.model.status import Level

MAX_LINE_CHARACTERS = 64 * 1024


@dataclass(slots=True)
class LogLine:
    time: int
    level: Level
    message: str
    """Once stored, it holds no newline. It may hold colour codes and other control characters."""
    step: int = RUN_LEVEL
    call: int | None = None
    """The transaction that this line is about."""
    continued: bool = False
    """It belongs with the line above, as the lines of a traceback do."""
