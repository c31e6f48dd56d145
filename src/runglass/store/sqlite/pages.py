"""Reading rows straight from the pages of a file that SQLite refuses.

SQLite stops at the first bad page, and its own recovery is not part of Python's driver. The layout
is that of https://www.sqlite.org/fileformat2.html.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from runglass.store.sqlite.files import PAGE_BYTES

_FILE_HEADER_BYTES = 100
_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_MAPPED_PAGES = PAGE_BYTES // 5
_MAPPED_AS_FREE = 2
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_LOG_HEADER = struct.Struct(">8I")
_FRAME_HEADER = struct.Struct(">6I")
_LOG_BYTE_ORDERS = {0x377F0682: "<", 0x377F0683: ">"}
_GARBLED = (ValueError, IndexError, struct.error)

Record = tuple[int | None, list[Any]]
"""The rowid, if its table has them, and the values in their stored order."""


@dataclass(slots=True)
class Node:
    """What could be read of one page of a b-tree."""

    records: list[Record] = field(default_factory=list)
    children: list[int] = field(default_factory=list)
    is_whole: bool = False


class Pages:
    """A database file, with what its write-ahead log has committed laid over it."""

    def __init__(self, database: int, log: int | None) -> None:
        self._database = database
        self._logged: dict[int, tuple[int, int]] = {}
        self.count = os.fstat(database).st_size // PAGE_BYTES
        if log is not None:
            with suppress(struct.error, OSError):
                self._read_log(log)

    def tree(self, root: int) -> Iterator[tuple[int, Node]]:
        waiting, seen = [root], {root}
        while waiting:
            node = self.node(number := waiting.pop())
            yield number, node
            waiting += [child for child in reversed(node.children) if child not in seen]
            seen.update(node.children)

    def in_use(self) -> Iterator[int]:
        """All but those that the pointer map calls free, which may hold deleted rows."""
        for first in range(2, self.count, _MAPPED_PAGES + 1):
            kinds = self._page(first).ljust(PAGE_BYTES)[: _MAPPED_PAGES * 5 : 5]
            for number, kind in zip(range(first + 1, self.count + 1), kinds, strict=False):
                if kind != _MAPPED_AS_FREE:
                    yield number

    def node(self, number: int) -> Node:
        page, node = self._page(number), Node()
        start = _FILE_HEADER_BYTES if number == 1 else 0
        with suppress(*_GARBLED):
            kind, _, cells = struct.unpack_from(">BHH", page, start)
            if kind not in (_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF):
                return node
            is_branch = kind < _INDEX_LEAF
            places = struct.unpack_from(f">{cells}H", page, start + (12 if is_branch else 8))
            node.is_whole = True
            for place in places:
                try:
                    if is_branch:
                        node.children += struct.unpack_from(">I", page, place)
                    if kind != _TABLE_BRANCH:
                        node.records.append(self._cell(page, place + 4 * is_branch, kind))
                except _GARBLED:
                    node.is_whole = False
            if is_branch:
                node.children += struct.unpack_from(">I", page, start + 8)
        return node

    def _cell(self, page: bytes, place: int, kind: int) -> Record:
        size, place = _varint(page, place)
        rowid, most = None, (PAGE_BYTES - 12) * 64 // 255 - 23
        if kind == _TABLE_LEAF:
            (rowid, place), most = _varint(page, place), PAGE_BYTES - 35
        if size <= most:
            return rowid, _values(page[place : place + size])
        least = (PAGE_BYTES - 12) * 32 // 255 - 23
        local = least + (size - least) % (PAGE_BYTES - 4)
        local = local if local <= most else least
        data = bytearray(page[place : place + local])
        (following,), seen = struct.unpack_from(">I", page, place + local), set()
        while len(data) < size:
            if following in seen:
                raise ValueError
            seen.add(following)
            (following,) = struct.unpack_from(">I", overflow := self._page(following))
            data += overflow[4:]
        return rowid, _values(bytes(data[:size]))

    def _page(self, number: int) -> bytes:
        """Empty if it is missing, or the disk can't read it."""
        if not 0 < number <= self.count:
            return b""
        file, offset = self._logged.get(number, (self._database, (number - 1) * PAGE_BYTES))
        try:
            return os.pread(file, PAGE_BYTES, offset)
        except OSError:
            return b""

    def _read_log(self, log: int) -> None:
        header = os.pread(log, _LOG_HEADER.size, 0)
        magic, _, _, _, *salts, first, second = _LOG_HEADER.unpack(header)
        offset, uncommitted = len(header), {}
        while order := _LOG_BYTE_ORDERS.get(magic):
            frame = os.pread(log, _FRAME_HEADER.size + PAGE_BYTES, offset)
            number, pages_after_commit, *seal = _FRAME_HEADER.unpack_from(frame)
            for a, b in struct.iter_unpack(f"{order}II", frame[:8] + frame[_FRAME_HEADER.size :]):
                first = (first + a + second) & 0xFFFFFFFF
                second = (second + b + first) & 0xFFFFFFFF
            if seal != [*salts, first, second]:
                return
            uncommitted[number] = (log, offset + _FRAME_HEADER.size)
            offset += len(frame)
            if pages_after_commit:
                self._logged |= uncommitted
                self.count, uncommitted = pages_after_commit, {}


def _varint(data: bytes, place: int) -> tuple[int, int]:
    """The number, and the place after it."""
    number = 0
    for at in range(place, place + 8):
        number = number << 7 | data[at] & 0x7F
        if data[at] < 0x80:
            return number, at + 1
    return number << 8 | data[place + 8], place + 9


def _values(record: bytes) -> list[Any]:
    start, place = _varint(record, 0)
    types_end, values = start, list[Any]()
    while place < types_end:
        kind, place = _varint(record, place)
        if kind in _CONSTANTS:
            values.append(_CONSTANTS[kind])
            continue
        size = (kind - 12) // 2 if kind >= 12 else _INTEGER_BYTES.get(kind, 8)
        data, start = record[start : start + size], start + size
        if kind in _INTEGER_BYTES:
            values.append(int.from_bytes(data, signed=True))
        elif kind < 12:
            values += struct.unpack(">d", data)
        else:
            values.append(data.decode() if kind % 2 else data)
    if start != len(record):
        raise ValueError
    return values
