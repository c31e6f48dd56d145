"""Items between steps. They wait on disk, so memory does not grow with their number."""

import re
import struct
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any

from runglass.formats import jsonvalues, media
from runglass.model.payloads import JSON_TYPE

STAND_IN = "?"

_IN_MEMORY_BYTES = 2 * 1024 * 1024
_HEADER = struct.Struct("<IIH")
_OBJECT_ID = re.compile("[0-9a-f]{24}")
"""MongoDB's ids. Now and then one has only digits, or those and an e, and is no number."""
_NAMING_FIELDS = ("id", "ref", "reference", "key", "number", "name", "path", "sku", "email")


Rank = tuple[int, Any]


def rank(cursor: Any) -> Rank:
    """Orders cursors: numbers and times by value however they are spelled, the rest as text."""
    text = str(cursor)
    if len(text) == 24 and isinstance(cursor, str) and _OBJECT_ID.fullmatch(text):
        return 2, text
    try:
        if (number := Decimal(text)).is_finite():
            return 0, number
    except InvalidOperation:
        pass
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return 2, text
    return 1, moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@dataclass(slots=True)
class Item:
    value: Any
    origin: str
    """Which source records it came from: a line each, of a digest and then any cursor value.

    It is fixed when a record is read, so that an edited mapping can't make a write look new.
    """

    @property
    def sources(self) -> list[str]:
        return self.origin.split("\n")

    @property
    def cursors(self) -> list[Any]:
        spelled = (source.partition(" ")[2] for source in self.sources)
        return [jsonvalues.loads(text) for text in spelled if text]

    @property
    def position(self) -> str:
        """The end of an origin for something made from this item: its earliest cursor, if any."""
        cursors = self.cursors if " " in self.origin else None
        return f" {jsonvalues.dumps(min(cursors, key=rank)).decode()}" if cursors else ""

    @property
    def name(self) -> str | None:
        if isinstance(self.value, dict):
            for field in _NAMING_FIELDS:
                if isinstance(name := self.value.get(field), str | int) and name != "":
                    return str(name)
        return None

    @property
    def is_stand_in(self) -> bool:
        """In a dry run, it takes the place of what an unsent write would have given."""
        return self.origin.startswith(STAND_IN)

    def label(self, ordinal: int) -> str:
        return self.name or f"{'batch' if isinstance(self.value, list) else 'item'} {ordinal}"


@dataclass(slots=True)
class EarlierFile(Item):
    """Records that went into a file already, or may have."""

    identity: str
    doubt: str
    """Why it is held, unless it is known to be done."""


def value_of(data: bytes, media_type: str) -> Any:
    """What expressions see of a payload."""
    if media_type == JSON_TYPE:
        return jsonvalues.loads(data)
    return media.decode(data, media_type) if data else None


class Spool:
    """One step's output, in an unnamed temporary file once it outgrows memory."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self.count = 0

    def append(self, data: bytes, media_type: str, origin: str) -> None:
        origin_bytes, type_bytes = origin.encode(), media_type.encode()
        sizes = _HEADER.pack(len(data), len(origin_bytes), len(type_bytes))
        self._file.write(sizes + origin_bytes + type_bytes + data)
        self.count += 1

    def __iter__(self) -> Iterator[Item]:
        """One reader at a time, and only once the step has ended."""
        self._file.seek(0)
        read = self._file.read
        for _ in range(self.count):
            data_size, origin_size, type_size = _HEADER.unpack(read(_HEADER.size))
            described = read(origin_size + type_size)
            origin, media_type = described[:origin_size].decode(), described[origin_size:].decode()
            yield Item(value_of(read(data_size), media_type), origin)

    def close(self) -> None:
        self._file.close()
