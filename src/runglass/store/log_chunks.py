"""How log lines are stored: compressed chunks, with the text apart so that scans read only it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import msgspec

from runglass.model.logs import LogLine
from runglass.model.status import Level
from runglass.store import vocabulary
from runglass.store.compression import compress, decompress
from runglass.store.sql import Sql

CHUNK_LINES = 1024
CHUNK_CHARACTERS = 256 * 1024
MAX_LOOSE_CHUNKS = 64

_CONTINUED = 4
_LEVELS = (*Level, *Level)
_Attributes = tuple[list[int], bytes, list[int], list[int | None]]
_decode_attributes = msgspec.msgpack.Decoder(_Attributes).decode


@dataclass(slots=True)
class PackedLines:
    lines: int
    top_level: int
    loose: bool
    vocabulary: str | None
    text: bytes
    attributes: bytes


def pack(lines: Sequence[LogLine], *, final: bool) -> Iterator[PackedLines]:
    """Chunks for `lines`. Unless they are `final`, a short last one is loose."""
    start = characters = 0
    for end, line in enumerate(lines, 1):
        characters += len(line.message)
        if end - start == CHUNK_LINES or characters >= CHUNK_CHARACTERS:
            yield _pack_chunk(lines[start:end], loose=False)
            start, characters = end, 0
    if start < len(lines):
        rest = lines[start:]
        yield _pack_chunk(rest, loose=not final and len(rest) < CHUNK_LINES // 4)


def _pack_chunk(lines: Sequence[LogLine], loose: bool) -> PackedLines:
    times = [0, *[line.time for line in lines]]
    attributes = (
        [later - earlier for earlier, later in pairwise(times)],
        bytes([line.level + _CONTINUED * line.continued for line in lines]),
        [line.step for line in lines],
        [line.call for line in lines],
    )
    text = "\n".join([line.message for line in lines])
    return PackedLines(
        len(lines),
        max(flags % _CONTINUED for flags in set(attributes[1])),
        loose,
        None if loose else vocabulary.of(text),
        compress(text.encode()),
        compress(msgspec.msgpack.encode(attributes)),
    )


def unpack(text: bytes, attributes: bytes, window: slice = slice(None)) -> list[LogLine]:
    gaps, flags, steps, calls = _decode_attributes(decompress(attributes))
    columns = zip(
        list(accumulate(gaps))[window],
        flags[window],
        decompress(text).decode().split("\n")[window],
        steps[window],
        calls[window],
        strict=True,
    )
    return [
        LogLine(time, _LEVELS[flag], message, step, call, flag >= _CONTINUED)
        for time, flag, message, step, call in columns
    ]


def append(sql: Sql, run_id: int, first_line: int, chunks: Sequence[PackedLines]) -> int:
    """Store chunks after `first_line` lines. Returns the run's new number of lines."""
    if first_line and chunks:
        compact(sql, run_id, when_more_than=MAX_LOOSE_CHUNKS if chunks[0].loose else 0)
    return _insert(sql, run_id, first_line, chunks)


def compact(sql: Sql, run_id: int, when_more_than: int = 0) -> None:
    """Merge the loose chunks, which are always the last ones of their run."""
    tail = sql.rows(
        "SELECT first_line, loose FROM log_chunks WHERE run_id = :run"
        " ORDER BY first_line DESC LIMIT :limit",
        run=run_id,
        limit=MAX_LOOSE_CHUNKS + 1,
    )
    starts = [first_line for first_line, loose in tail if loose]
    if len(starts) <= when_more_than:
        return
    loose_chunks = sql.rows(
        "DELETE FROM log_chunks WHERE run_id = :run AND first_line >= :start"
        " RETURNING first_line, text, attributes",
        run=run_id,
        start=starts[-1],
    )
    lines = [line for _, text, rest in sorted(loose_chunks) for line in unpack(text, rest)]
    _insert(sql, run_id, starts[-1], list(pack(lines, final=True)))


def _insert(sql: Sql, run_id: int, first_line: int, chunks: Sequence[PackedLines]) -> int:
    for chunk in chunks:
        sql.execute(
            "INSERT INTO log_chunks (run_id, first_line, lines, top_level, loose, vocabulary, text,"
            " attributes) VALUES (:run, :first_line, :lines, :top_level, :loose, :vocabulary,"
            " :text, :attributes)",
            run=run_id,
            first_line=first_line,
            lines=chunk.lines,
            top_level=chunk.top_level,
            loose=int(chunk.loose),
            vocabulary=chunk.vocabulary,
            text=chunk.text,
            attributes=chunk.attributes,
        )
        first_line += chunk.lines
    return first_line
