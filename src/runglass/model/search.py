"""A search across runs, and what it finds."""

from dataclasses import dataclass, field
from enum import StrEnum

from runglass.model.runs import Run


class Mode(StrEnum):
    WORDS = "words"
    """Whole words, which the index can find. The others read everything."""
    PARTS = "parts"
    REGEX = "regex"


class Place(StrEnum):
    """In the order in which hits of the same millisecond are listed."""

    REQUEST = "request"
    RESPONSE = "response"
    LOG = "log"
    OPERATION = "operation"
    PAYLOAD = "payload"
    STEP = "step"
    RUN = "run"


@dataclass(slots=True, frozen=True)
class Match:
    """The matching text, with some of its line on either side."""

    before: str
    text: str
    after: str

    @property
    def excerpt(self) -> str:
        return self.before + self.text + self.after


@dataclass(slots=True)
class Hit:
    run: Run
    place: Place
    n: int | None
    """Which line, payload, call, operation or step of the run, counting from 1."""
    time: int
    step: int
    step_name: str | None
    match: Match
    call: int | None
    """The call that it is in, or is about."""

    @property
    def label(self) -> str:
        noun = "line" if self.place is Place.LOG else self.place.value
        return noun if self.place in (Place.RUN, Place.STEP) else f"{noun} {self.n}"


@dataclass(slots=True)
class Results:
    hits: list[Hit] = field(default_factory=list)
    """Oldest first."""
    more: bool = False
    """The limit was reached, and older matches were left out."""
    progress: float = 1.0
    """From 0 to 1, while the search goes on."""
