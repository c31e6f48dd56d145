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


_ORDER = {place: number for number, place in enumerate(Place)}


@dataclass(slots=True, frozen=True)
class Match:
    """The matching text, with some of its line on either side."""

    before: str
    text: str
    after: str

    @property
    def excerpt(self) -> str:
        return self.before + self.text + self.after

    def led_by(self, characters: int) -> "Match":
        """With little before it, so that it shows in a narrow column."""
        if len(self.before) <= characters:
            return self
        return Match("…" + self.before[len(self.before) - characters + 1 :], self.text, self.after)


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
    def position(self) -> tuple[int, int, int, int]:
        """Its place in time order, which no other hit shares."""
        return self.time, self.run.id, _ORDER[self.place], self.n or 0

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
