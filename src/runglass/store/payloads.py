"""Payloads, in chunks that are addressed by n, or by step and ordinal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from runglass.formats.words import count as counted
from runglass.model.errors import NotFoundError
from runglass.model.masks import Mask
from runglass.model.payloads import Payload
from runglass.model.transactions import BodyState
from runglass.store import bodies
from runglass.store.compression import compress, decompress
from runglass.store.sql import Sql

CHUNK_PAYLOADS = 256
CHUNK_BYTES = 256 * 1024
INLINE_BYTES = 32 * 1024
PREVIEW_BYTES = 1024

_Entry = tuple[bytes, int, str, str, str, BodyState, list[Mask], bytes | None]
_decode = msgspec.msgpack.Decoder(list[_Entry]).decode


@dataclass(slots=True)
class PackedPayloads:
    first_n: int
    step: int
    payloads: int
    data: bytes
    parts: list[bodies.PackedPart]


def pack(payloads: Sequence[Payload]) -> Iterator[PackedPayloads]:
    group: list[Payload] = []
    size = 0
    for payload in payloads:
        if group and (
            payload.step != group[0].step
            or payload.n != group[-1].n + 1
            or len(group) == CHUNK_PAYLOADS
            or size >= CHUNK_BYTES
        ):
            yield _pack_chunk(group)
            group, size = [], 0
        group.append(payload)
        size += min(len(payload.data), INLINE_BYTES)
    if group:
        yield _pack_chunk(group)


def _pack_chunk(group: list[Payload]) -> PackedPayloads:
    entries: list[_Entry] = []
    parts: list[bodies.PackedPart] = []
    for item in group:
        data = item.data
        if len(data) > INLINE_BYTES:
            parts += bodies.pack(bodies.Owner.PAYLOAD, item.n, data)
            data = data[:PREVIEW_BYTES]
        described = (item.media_type, item.label, item.origin, item.state)
        entries.append((data, len(item.data), *described, item.masks, item.sealed))
    packed = compress(msgspec.msgpack.encode(entries))
    return PackedPayloads(group[0].n, group[0].step, len(group), packed, parts)


def unpack(first_n: int, step: int, data: bytes) -> list[Payload]:
    return [
        Payload(start, step, media_type, label, origin, state, masks, sealed, size, n)
        for n, (start, size, media_type, label, origin, state, masks, sealed) in enumerate(
            _decode(decompress(data)), first_n
        )
    ]


def emptied(data: bytes) -> bytes:
    """A chunk that still says what its payloads were, without their data or secrets."""
    entries: list[_Entry] = [
        # An origin may hold a sealed cursor. That there was one still marks an item.
        (b"", *entry[1:4], entry[4] and "expired", BodyState.EXPIRED, [], None)
        for entry in _decode(decompress(data))
    ]
    return compress(msgspec.msgpack.encode(entries))


def insert(sql: Sql, run_id: int, chunk: PackedPayloads) -> None:
    sql.execute(
        "INSERT INTO payload_chunks (run_id, first_n, step, first_ordinal, payloads, data)"
        " VALUES (:run, :first_n, :step, :ordinal, :payloads, :data)",
        run=run_id,
        first_n=chunk.first_n,
        step=chunk.step,
        ordinal=count(sql, run_id, chunk.step),
        payloads=chunk.payloads,
        data=chunk.data,
    )
    if chunk.parts:
        bodies.insert(sql, run_id, chunk.parts)


def count(sql: Sql, run_id: int, step: int | None = None) -> int:
    """How many payloads are stored for the run, or for one of its steps."""
    column, base, narrowed = _addressing(step)
    end: int | None = sql.value(
        f"SELECT {column} + payloads FROM payload_chunks WHERE run_id = :run {narrowed}"
        f" ORDER BY {column} DESC LIMIT 1",
        run=run_id,
        step=step,
    )
    return end - base if end else 0


def page(sql: Sql, run_id: int, start: int, limit: int, step: int | None = None) -> list[Payload]:
    """Payloads from the `start`th (from 0) of the run or step. Large ones hold a preview."""
    column, base, narrowed = _addressing(step)
    start += base
    chunks = sql.rows(
        f"SELECT {column}, first_n, step, data FROM payload_chunks"
        f" WHERE run_id = :run {narrowed} AND {column} < :stop AND {column} >= coalesce(("
        f"  SELECT max({column}) FROM payload_chunks"
        f"  WHERE run_id = :run {narrowed} AND {column} <= :start), 0)"
        f" ORDER BY {column}",
        run=run_id,
        step=step,
        start=start,
        stop=start + limit,
    )
    return [
        payload
        for first, *chunk in chunks
        for payload in unpack(*chunk)[max(0, start - first) : start + limit - first]
    ]


def get(sql: Sql, run_id: int, n: int, limit: int | None = None) -> Payload:
    """One payload with its data, or with the first `limit` bytes of a large one."""
    found = page(sql, run_id, n - 1, 1) if 0 < n < 2**62 else []
    if not found:
        held = counted(count(sql, run_id), "payload")
        raise NotFoundError(f"Run {run_id} has no payload {n}", f"It has {held}.")
    return with_data(sql, run_id, found[0], limit)


def with_data(sql: Sql, run_id: int, payload: Payload, limit: int | None = None) -> Payload:
    """A payload from a page, with its preview replaced by its data."""
    if len(payload.data) == payload.size:
        return payload
    data = bodies.read(sql, run_id, bodies.Owner.PAYLOAD, payload.n, limit)
    return replace(payload, data=data, state=payload.state if data else BodyState.EXPIRED)


def _addressing(step: int | None) -> tuple[str, int, str]:
    """The column that orders the chunks, its first value, and the condition that picks them."""
    return ("first_n", 1, "") if step is None else ("first_ordinal", 0, "AND step = :step")
