"""Finding secrets that nobody declared, by the name beside them or by their own shape.

Keywords are found with `bytes.find`, and patterns are tried only there, so that ordinary data
is scanned at the speed of memory.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from runglass.model.masks import Spelling
from runglass.model.transactions import from_wire
from runglass.record import named_values, phrases, program_options, token_shapes
from runglass.record.secret_names import is_ordinary_value, is_placeholder

_SHORT_BYTES = 256


class Found(NamedTuple):
    start: int
    end: int
    name: str
    spelling: Spelling = Spelling.PLAIN
    prefix: str = ""
    quoted: bool = False
    """The marker needs quotes around it to keep JSON valid."""
    encoding: str = "utf-8"
    """That of the text around it, and so of the marker."""


def recognise(data: bytes) -> tuple[Found, ...]:
    return _recognise_short(data) if len(data) <= _SHORT_BYTES else tuple(_scan(data))


@lru_cache(maxsize=1024)
def _recognise_short(data: bytes) -> tuple[Found, ...]:
    # Cached, since most headers are the same from one call to the next.
    return tuple(_scan(data))


def _scan(data: bytes) -> Iterator[Found]:
    folded = data.lower()
    for start, end, name, is_number in named_values.secrets(data, folded):
        yield Found(start, end, name, quoted=is_number)
    for start, end, name in token_shapes.secrets(data):
        yield Found(start, end, name)
    for start, end in (*program_options.passwords(data), *phrases.passwords(data, folded)):
        value = from_wire(data[start:end])
        if not (is_ordinary_value(value) or is_placeholder(value)):
            yield Found(start, end, "password")
