"""Bytes as numbered lines. An index of blocks finds any line of 50 MB without splitting it all."""

import asyncio
import json
import re
from array import array
from bisect import bisect_right
from dataclasses import dataclass

from runglass.formats.hexdump import BYTES_PER_LINE, hex_line
from runglass.formats.media import Shape
from runglass.tui.sources.base import Source

BLOCK_BYTES = 4096
"""A longer line is shown in pieces of about this size."""

_SEARCH_BYTES = 256 * 1024


@dataclass(slots=True)
class Piece:
    text: str
    shape: Shape
    continued: bool = False
    in_string: bool = False
    in_tree: bool = False
    folded_lines: int | None = None


class Bytes(Source[Piece]):
    data: bytes

    def offset_of(self, index: int) -> int:
        raise NotImplementedError

    def index_at(self, offset: int) -> int:
        raise NotImplementedError

    async def find(self, needle: str, start: int, backwards: bool) -> int | None:
        """The nearest line from `start` on that holds the needle, in any case."""
        spellings = map(_spellings, needle)
        pattern = re.compile(
            b"".join(b"(?:%s)" % b"|".join(map(re.escape, forms)) for forms in spellings)
        )
        plain = needle.lower().encode() if needle.isascii() else b""
        overlap = 12 * len(needle)
        edge = self.offset_of(start + backwards)
        while edge > 0 if backwards else edge < len(self.data):
            low, high = (max(0, edge - _SEARCH_BYTES), edge)
            if not backwards:
                low, high = edge, edge + _SEARCH_BYTES
            # Most stretches lack it, which this finds several times sooner than the pattern.
            may_hold = self.data[low : high + overlap].lower().rfind(plain) >= 0
            matches = pattern.finditer(self.data, low, high + overlap) if may_hold else ()
            if hits := [match.start() for match in matches if match.start() < high]:
                return self.index_at(hits[-1] if backwards else hits[0])
            edge = low if backwards else high
            await asyncio.sleep(0)
        return None


class Hex(Bytes):
    def __init__(self, data: bytes) -> None:
        self.data, self.count = data, -(-len(data) // BYTES_PER_LINE)

    def get(self, index: int) -> Piece | None:
        if not 0 <= index < self.count:
            return None
        offset = self.offset_of(index)
        return Piece(hex_line(self.data[offset : offset + BYTES_PER_LINE], offset), Shape.BINARY)

    def offset_of(self, index: int) -> int:
        return min(len(self.data), index * BYTES_PER_LINE)

    def index_at(self, offset: int) -> int:
        return offset // BYTES_PER_LINE


class Document(Bytes):
    def __init__(self, data: bytes, shape: Shape) -> None:
        """`data` is UTF-8."""
        self.data, self.shape = data, shape
        self._starts, self._first_lines = array("q"), array("q")
        self._in_string = bytearray()
        self._last_block: tuple[int, list[bytes]] = (-1, [])
        start, quoted = 0, False
        while start < len(data):
            self._starts.append(start)
            self._first_lines.append(self.count)
            self._in_string.append(quoted)
            end = _block_end(data, start)
            self.count += data.count(b"\n", start, end - 1) + 1
            quoted = data[end - 1] != ord("\n") and quoted != _has_open_quote(data[start:end])
            start = end
        self._starts.append(len(data))

    def get(self, index: int) -> Piece | None:
        if not 0 <= index < self.count:
            return None
        block, row = self._locate(index)
        text = self._lines(block)[row].removesuffix(b"\r").decode(errors="surrogateescape")
        continued = row == 0 and block > 0 and self.data[self._starts[block] - 1] != ord("\n")
        return Piece(text, self.shape, continued, continued and bool(self._in_string[block]))

    def offset_of(self, index: int) -> int:
        if index >= self.count:
            return len(self.data)
        block, row = self._locate(max(0, index))
        return self._starts[block] + sum(map(len, self._lines(block)[:row])) + row

    def index_at(self, offset: int) -> int:
        block = bisect_right(self._starts, offset) - 1
        return self._first_lines[block] + self.data.count(b"\n", self._starts[block], offset)

    def _locate(self, index: int) -> tuple[int, int]:
        block = bisect_right(self._first_lines, index) - 1
        return block, index - self._first_lines[block]

    def _lines(self, block: int) -> list[bytes]:
        if self._last_block[0] != block:
            lines = self.data[self._starts[block] : self._starts[block + 1]].split(b"\n")
            self._last_block = block, lines
        return self._last_block[1]


def _spellings(character: str) -> set[bytes]:
    """In each case, and as the JSON escape that a tree shows as the character."""
    cases = {character, character.lower(), character.upper()}
    escapes = {json.dumps(case)[1:-1] for case in cases if not case.isascii()}
    escapes |= {escape.upper().replace("\\U", "\\u") for escape in escapes}
    return {spelling.encode() for spelling in cases | escapes}


def _block_end(data: bytes, start: int) -> int:
    """After a line, else between words, else between characters."""
    end = start + BLOCK_BYTES
    if end >= len(data):
        return len(data)
    for mark, earliest in ((b"\n", start), (b",", end - 200), (b" ", end - 200)):
        if (found := data.rfind(mark, earliest, end)) >= 0:
            return found + 1
    return next((cut for cut in range(end, end - 4, -1) if data[cut] & 0xC0 != 0x80), end)


def _has_open_quote(text: bytes) -> bool:
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    return text.count(b'"') % 2 == 1
