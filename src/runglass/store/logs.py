"""Reading and searching one run's log. A line's index counts from 0 and never changes."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runglass.formats.display import strip_colour
from runglass.model.logs import LogLine
from runglass.model.status import Level
from runglass.store import vocabulary
from runglass.store.compression import decompress
from runglass.store.log_chunks import unpack
from runglass.store.sql import Row, Sql

_END = 2**62
_CHUNKS_PER_QUERY = 32


@dataclass(slots=True, frozen=True)
class LogQuery:
    """Which lines are wanted. Text matches anywhere in a message, in any case."""

    text: str = ""
    steps: frozenset[int] | None = None
    level: Level = Level.DEBUG
    call: int | None = None
    first_lines_only: bool = False
    """Leave out lines that continue the one above, so that a traceback is one hit."""


_ALL = LogQuery()


def read(sql: Sql, run_id: int, start: int, count: int) -> list[LogLine]:
    stop = start + count
    return [
        line
        for first, text, attributes in _chunks(sql, run_id, start, stop)
        for line in unpack(text, attributes, slice(max(0, start - first), stop - first))
    ]


def pick(sql: Sql, run_id: int, indexes: Sequence[int]) -> list[LogLine]:
    """The lines at ascending `indexes`, such as a page of `matches`."""
    lines: list[LogLine] = []
    while len(lines) < len(indexes):
        index = indexes[len(lines)]
        chunk = next(_chunks(sql, run_id, index, index + 1), None)
        if chunk is None:
            break
        first, text, attributes = chunk
        held = unpack(text, attributes)
        stop = bisect_left(indexes, first + len(held))
        if stop <= len(lines):
            break
        lines += [held[wanted - first] for wanted in indexes[len(lines) : stop]]
    return lines


def matches(sql: Sql, run_id: int, query: LogQuery, start: int = 0, stop: int = _END) -> list[int]:
    """The indexes of the matching lines from `start` up to `stop`."""
    return [
        index
        for chunk in _chunks(sql, run_id, start, stop, query)
        for index in _hits(chunk, query)
        if start <= index < stop
    ]


def find(
    sql: Sql, run_id: int, query: LogQuery, start: int = 0, *, backwards: bool = False
) -> int | None:
    """The nearest matching line at or after `start`, or at or before it."""
    low, high = (0, start + 1) if backwards else (start, _END)
    for chunk in _chunks(sql, run_id, low, high, query, backwards):
        if hits := [index for index in _hits(chunk, query) if low <= index < high]:
            return hits[-1] if backwards else hits[0]
    return None


def _chunks(
    sql: Sql, run_id: int, start: int, stop: int, query: LogQuery = _ALL, backwards: bool = False
) -> Iterator[Row]:
    """The chunks that overlap a range of lines and may hold a match, a few at a time."""
    may_hold, patterns = vocabulary.condition(query.text)
    low = sql.value(
        "SELECT max(first_line) FROM log_chunks WHERE run_id = :run AND first_line <= :start",
        run=run_id,
        start=start,
    )
    low, high = low or 0, stop
    while rows := sql.rows(
        "SELECT first_line, text, attributes FROM log_chunks WHERE run_id = :run"
        " AND first_line >= :low AND first_line < :high AND top_level >= :level"
        f" AND {may_hold} ORDER BY first_line {'DESC' if backwards else 'ASC'}"
        f" LIMIT {_CHUNKS_PER_QUERY}",
        run=run_id,
        low=low,
        high=high,
        level=int(query.level),
        **patterns,
    ):
        yield from rows
        if len(rows) < _CHUNKS_PER_QUERY:
            return
        low, high = (low, rows[-1][0]) if backwards else (rows[-1][0] + 1, high)


def _hits(chunk: Row, query: LogQuery) -> list[int]:
    first, text, attributes = chunk
    offsets = _offsets_holding(decompress(text), query.text) if query.text else None
    if offsets is not None and (not offsets or query == LogQuery(query.text)):
        return [first + offset for offset in offsets]
    lines = unpack(text, attributes)
    return [
        first + offset
        for offset in (range(len(lines)) if offsets is None else offsets)
        if (line := lines[offset]).level >= query.level
        and (query.steps is None or line.step in query.steps)
        and (query.call is None or line.call == query.call)
        and not (query.first_lines_only and line.continued)
    ]


def _offsets_holding(text: bytes, wanted: str) -> list[int]:
    if b"\x1b" in text:
        text = strip_colour(text.decode()).encode()
    needle = wanted.lower().encode(errors="replace")
    if wanted.lower() != wanted.upper():
        text = text.lower() if wanted.isascii() else text.decode().lower().encode()
    if text.rfind(needle) < 0:  # For a short needle, up to twice as quick as `in`.
        return []
    return [offset for offset, line in enumerate(text.split(b"\n")) if needle in line]
