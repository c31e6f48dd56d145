"""Where secrets were taken out of recorded data."""

from dataclasses import dataclass
from enum import StrEnum


class Spelling(StrEnum):
    """How the secret's value was written at the place where it was found."""

    PLAIN = "plain"
    URL = "url"
    """Percent-encoded in upper-case hex, all but letters, digits and `-._~`."""
    FORM = "form"
    """As URL, with `+` for a space."""
    JSON = "json"
    """Escaped as the inside of a JSON string, with other than ASCII left as it is."""
    BASE64 = "base64"
    """Standard padded base64 of `prefix` followed by the value, as in Basic authentication."""
    OTHER = "other"
    """Some other spelling or a part of the value, which cannot be rebuilt from the value."""


@dataclass(slots=True, frozen=True)
class Mask:
    """One marker in stored data. Only this list says where markers are; text is never parsed."""

    place: str
    """`url`, `header:N` (the value of the Nth header, from 0) or `body`. Those of a response
    begin with `response.`; a payload has only `body`."""
    start: int
    end: int
    """Offsets in the stored bytes, or in the UTF-8 bytes of stored text."""
    name: str
    """A declared secret's name, else the header, field or parameter that held it."""
    spelling: Spelling = Spelling.PLAIN
    prefix: str = ""


def marker(name: str) -> str:
    return f"‹{name}›"
