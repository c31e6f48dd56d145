"""What a run came to, in words."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Summary:
    headline: str
    """The outcome in a sentence."""
    cause: str | None = None
    """What went wrong, quoting the other system where it said something."""
    advice: list[str] = field(default_factory=list)
    step: int | None = None
    call: int | None = None
    line: int | None = None
    """Where it went wrong: a step number, a transaction's n and a log line's index from 0."""
    changes: list[str] = field(default_factory=list)
    writes_done: int = 0
    writes_unknown: int = 0
    results: list[str] = field(default_factory=list)
    """What the run did, worded for its kind: rows added, each file's state, findings."""
