"""What is searched. A document is one stored row, or a few small ones, as passages of text."""

import string
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from runglass.formats import media
from runglass.model.payloads import JSON_TYPE
from runglass.model.runs import RUN_LEVEL
from runglass.model.search import Place
from runglass.model.transactions import Headers, header, to_wire
from runglass.store import bodies, payloads, transactions
from runglass.store.compression import decompress
from runglass.store.sql import Sql, number_list

OPERATIONS_PER_DOCUMENT = 1000

_OVERLAP_BYTES = 8192
_LONGEST_WORD = 256
_ALPHANUMERIC = string.ascii_letters + string.digits
_OPERATION = "item || coalesce(' · ' || error_type, '') || coalesce(' · ' || detail, '')"
_BLOCK = (
    f"operations WHERE run_id = :run AND n > :block * {OPERATIONS_PER_DOCUMENT}"
    f" AND n <= (:block + 1) * {OPERATIONS_PER_DOCUMENT}"
)


class Source(IntEnum):
    """Stored in the index, so the numbers are fixed."""

    RUN = 0
    OPERATIONS = 1
    LOG = 2
    PAYLOADS = 3
    CALL = 4
    BODY = 5


TABLES = {
    Source.LOG: "log_chunks",
    Source.PAYLOADS: "payload_chunks",
    Source.CALL: "transactions",
    Source.BODY: "body_parts",
}


class Document(NamedTuple):
    run_id: int
    source: Source
    key: int
    """The id of a row of `TABLES`, the number of a block of operations, or 0 for the run."""


@dataclass(slots=True)
class Passage:
    text: str
    place: Place
    n: int | None
    """As in a hit. The text of a log is many lines, and this is the first."""
    step: int = RUN_LEVEL
    time: int | None = None
    call: int | None = None


def documents_of(sql: Sql, run_ids: Collection[int]) -> list[Document]:
    listed = number_list(run_ids)
    return run_documents(sql, run_ids) + [
        Document(run_id, source, key)
        for source, table in TABLES.items()
        for run_id, key in sql.rows(f"SELECT run_id, id FROM {table} WHERE run_id IN ({listed})")
    ]


def run_documents(sql: Sql, run_ids: Collection[int]) -> list[Document]:
    """Those that can change until their run has ended."""
    found = []
    for run_id, operations in sql.rows(
        f"SELECT id, operations FROM runs WHERE id IN ({number_list(run_ids)})"
    ):
        blocks = range(-(-operations // OPERATIONS_PER_DOCUMENT))
        found.append(Document(run_id, Source.RUN, 0))
        found += [Document(run_id, Source.OPERATIONS, block) for block in blocks]
    return found


def passages(sql: Sql, document: Document) -> list[Passage]:
    """Empty if it has been deleted."""
    return _READERS[document.source](sql, document.run_id, document.key)


def whole_text(sql: Sql, document: Document) -> str:
    """Its passages, a line each."""
    if document.source is not Source.OPERATIONS:
        return "\n".join(passage.text for passage in passages(sql, document))
    joined = f"SELECT group_concat({_OPERATION}, '\n') FROM {_BLOCK}"
    return sql.value(joined, run=document.run_id, block=document.key) or ""


def _run(sql: Sql, run_id: int, _: int) -> list[Passage]:
    found = [
        Passage(_joined(name, error), Place.RUN, None, step or RUN_LEVEL, time, call)
        for name, error, step, time, call in sql.rows(
            "SELECT name, error, failed_step, coalesce(finished_at, queued_at), failed_call"
            " FROM runs JOIN labels ON labels.id = label_id WHERE runs.id = :run",
            run=run_id,
        )
    ]
    return found + [
        Passage(_joined(name, error), Place.STEP, number, number)
        for number, name, error in sql.rows(
            "SELECT number, name, error FROM steps WHERE run_id = :run ORDER BY number", run=run_id
        )
    ]


def _operations(sql: Sql, run_id: int, block: int) -> list[Passage]:
    rows = sql.rows(
        f"SELECT {_OPERATION}, n, step, time, call FROM {_BLOCK} ORDER BY n",
        run=run_id,
        block=block,
    )
    return [Passage(row[0], Place.OPERATION, *row[1:]) for row in rows]


def _log(sql: Sql, _: int, key: int) -> list[Passage]:
    rows = sql.rows("SELECT first_line, text FROM log_chunks WHERE id = :id", id=key)
    return [Passage(decompress(text).decode(), Place.LOG, first + 1) for first, text in rows]


def _payloads(sql: Sql, _: int, key: int) -> list[Passage]:
    found = []
    for row in sql.rows("SELECT first_n, step, data FROM payload_chunks WHERE id = :id", id=key):
        for item in payloads.unpack(*row):
            # The text of a large one is in its parts.
            text = _text(item.data, item.media_type) if len(item.data) == item.size else None
            found.append(Passage(_joined(item.label, text), Place.PAYLOAD, item.n, item.step))
    return found


def _call(sql: Sql, run_id: int, key: int) -> list[Passage]:
    n = sql.value("SELECT n FROM transactions WHERE id = :id", id=key)
    if n is None:
        return []
    call = transactions.get(sql, run_id, n, 0)
    request, response = call.request, call.response
    sent = _head(f"{request.method} {request.url}", request.headers)
    received = _head(f"{response.status} {response.reason}", response.headers) if response else ""
    ended = call.started_at + int(call.duration_ms or 0)
    return [
        Passage(sent, Place.REQUEST, n, call.step, call.started_at, n),
        Passage(_joined(call.error, received), Place.RESPONSE, n, call.step, ended, n),
    ]


def _body(sql: Sql, run_id: int, key: int) -> list[Passage]:
    """A part, after the end of the one before it, so that a match may lie across the two."""
    row = sql.row("SELECT owner, n, part, data FROM body_parts WHERE id = :id", id=key)
    if row is None or not (described := _owner(sql, run_id, Place(row[0]), row[1])):
        return []
    (owner, n, part, packed), (passage, media_type, size) = row, described
    data = decompress(packed)
    if part and (earlier := bodies.part(sql, run_id, owner, n, part - 1)):
        data = earlier[-_OVERLAP_BYTES:] + data
    text = _text(data, media_type)
    # Half a word at a cut is whole in the neighbouring document.
    if part:
        text = text[:_LONGEST_WORD].lstrip(_ALPHANUMERIC) + text[_LONGEST_WORD:]
    if (part + 1) * bodies.PART_BYTES < size:
        text = text[:-_LONGEST_WORD] + text[-_LONGEST_WORD:].rstrip(_ALPHANUMERIC)
    passage.text = text
    return [passage]


def _owner(sql: Sql, run_id: int, place: Place, n: int) -> tuple[Passage, str | None, int] | None:
    """Where a body belongs, with its media type and size."""
    if place is Place.PAYLOAD:
        for item in payloads.page(sql, run_id, n - 1, 1):
            return Passage("", place, n, item.step), item.media_type, item.size
    elif sql.row("SELECT 1 FROM transactions WHERE run_id = :run AND n = :n", run=run_id, n=n):
        call = transactions.get(sql, run_id, n, 0)
        side = call.response if place is Place.RESPONSE and call.response else call.request
        time = call.started_at + (0 if side is call.request else int(call.duration_ms or 0))
        passage = Passage("", place, n, call.step, time, n)
        return passage, header(side.headers, "content-type"), side.body.size
    return None


def _text(data: bytes, media_type: str | None) -> str:
    if media_type == JSON_TYPE:
        return data.decode(errors="replace")
    if media.shape_of(data[:4096], media_type) is media.Shape.BINARY:
        return ""
    return media.decode(data, media_type).encode(errors="replace").decode()


def _head(first_line: str, headers: Headers) -> str:
    lines = [first_line, *(f"{name}: {value}" for name, value in headers)]
    return to_wire("\n".join(lines)).decode(errors="replace")


def _joined(*texts: str | None) -> str:
    return " · ".join(filter(None, texts))


_READERS: dict[Source, Callable[[Sql, int, int], list[Passage]]] = {
    Source.RUN: _run,
    Source.OPERATIONS: _operations,
    Source.LOG: _log,
    Source.PAYLOADS: _payloads,
    Source.CALL: _call,
    Source.BODY: _body,
}
