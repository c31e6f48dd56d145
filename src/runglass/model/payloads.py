"""An item that a step put out."""

from dataclasses import dataclass, field

from runglass.model.masks import Mask
from runglass.model.runs import RUN_LEVEL
from runglass.model.transactions import BodyState

JSON_TYPE = "application/json"


@dataclass(slots=True)
class Payload:
    data: bytes
    """In a page of payloads, only the start of a large one: compare its length with `size`."""
    step: int = RUN_LEVEL
    media_type: str = JSON_TYPE
    label: str = ""
    """A name for people, such as a file's."""
    origin: str = ""
    """The engine's note of which source record this came from; a retry needs it."""
    state: BodyState = BodyState.WHOLE
    masks: list[Mask] = field(default_factory=list)
    sealed: bytes | None = None
    size: int = 0
    """The length of the stored bytes, set by the store."""
    n: int = 0
    """From 1 within its run; the recorder sets it."""
