"""What a run came to, in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

from runglass.model.status import Category


class Link(NamedTuple):
    kind: str
    """`step`, `call`, `line`, `run`, `comparison` (with that run) or `problem`."""
    number: int
    """A line's is its index from 0."""

    @property
    def label(self) -> str:
        if self.kind == "line":
            return f"log line {self.number + 1:,}"
        return f"{'against run' if self.kind == 'comparison' else self.kind} {self.number}"


class Claim(str):
    """A sentence, with links to the records that show it."""

    links: tuple[Link, ...]

    def __new__(cls, text: str, **evidence: int | None) -> Self:
        claim = super().__new__(cls, text)
        claim.links = tuple(
            Link(kind, number)
            for kind, number in evidence.items()
            if number or (kind == "line" and number == 0)
        )
        return claim


def links_of(text: str) -> tuple[Link, ...]:
    return text.links if isinstance(text, Claim) else ()


def cited(text: str) -> str:
    """With its evidence named, for where nothing can be clicked."""
    labels = ", ".join(link.label for link in links_of(text) if link.kind != "step")
    return f"{text} ({labels})" if labels else text


class Safety(StrEnum):
    SAFE = "safe"
    CHECK = "check first"
    """A retry might repeat a write."""
    UNKNOWN = "unknown"
    """runglass does not control the job's writes, or has not yet planned its retry."""


@dataclass(slots=True, frozen=True)
class Explanation:
    """A language model's answer, which may be wrong."""

    time: int
    model: str
    asked_by: str
    text: str

    @property
    def caption(self) -> str:
        return f"Written by a language model ({self.model}), which may be wrong"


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
    """Since the last good run, the likeliest reason first."""
    writes_done: int = 0
    writes_unknown: int = 0
    results: list[str] = field(default_factory=list)
    """What the run did, worded for its kind: rows added, each file's state, findings."""
    category: Category | None = None
    safety: Safety | None = None
    """None where there is nothing to retry."""
    writes: list[str] = field(default_factory=list)
    """The reasons for `safety`, beginning with its verdict."""
    retries: list[str] = field(default_factory=list)
    """Why it was or wasn't tried again."""
    problem: list[str] = field(default_factory=list)
    """Whose fault it is, who else has it, and whether it is resolved."""
    told: list[str] = field(default_factory=list)
    """Who was notified, or why no one was."""
    expired: list[str] = field(default_factory=list)
    explanation: Explanation | None = None

    def sections(self) -> dict[str, Sequence[str]]:
        """What every front end shows, in order. Any line may be a `Claim`."""
        every: dict[str, Sequence[str]] = {
            "Cause": [self.cause] if self.cause else [],
            "What changed": self.changes,
            "What to try": self.advice,
            "Safe to retry?" if self.safety else "Writes": self.writes,
            "Retries": self.retries,
            "Problem": self.problem,
            "Results": self.results,
            "Notified": self.told,
            "Expired": self.expired,
        }
        return {title: lines for title, lines in every.items() if lines}
