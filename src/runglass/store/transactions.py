"""Transactions: a row for lists, a packed detail for the rest, and bodies in parts."""

from dataclasses import dataclass
from typing import Any

import msgspec

from runglass.formats.words import count as counted
from runglass.model.errors import NotFoundError
from runglass.model.masks import Mask
from runglass.model.transactions import (
    READ_METHODS,
    Body,
    BodyState,
    Headers,
    Request,
    Response,
    Transaction,
    TransactionRow,
    from_wire,
    to_wire,
)
from runglass.store import bodies
from runglass.store.compression import compress, decompress
from runglass.store.sql import Row, Sql, word_list

_COLUMNS = "n, step, started_at, protocol, method, url, status, failed, duration_ms, attempt, error"
_LISTED_URL_CHARACTERS = 2000


class _Message(msgspec.Struct, array_like=True):
    headers: list[tuple[bytes, bytes]]
    state: BodyState
    size: int
    original_size: int | None


class _Detail(msgspec.Struct, array_like=True):
    url: bytes
    request: _Message
    response: _Message | None
    reason: str
    http_version: str
    timings: dict[str, float]
    notes: list[str]
    masks: list[Mask]
    sealed: bytes | None


_decode_detail = msgspec.msgpack.Decoder(_Detail).decode


@dataclass(slots=True)
class PackedTransaction:
    columns: dict[str, Any]
    parts: list[bodies.PackedPart]
    wire_bytes: int


def pack(call: Transaction) -> PackedTransaction:
    request, response = call.request, call.response
    detail = _Detail(
        to_wire(request.url),
        _pack_message(request),
        _pack_message(response) if response else None,
        response.reason if response else "",
        response.http_version if response else "",
        call.timings,
        call.notes,
        call.masks,
        call.sealed,
    )
    parts = bodies.pack(bodies.Owner.REQUEST, call.n, request.body.data)
    if response:
        parts += bodies.pack(bodies.Owner.RESPONSE, call.n, response.body.data)
    columns = {
        "n": call.n,
        "step": call.step,
        "started_at": call.started_at,
        "protocol": call.protocol,
        "method": request.method,
        "url": detail.url.decode(errors="replace")[:_LISTED_URL_CHARACTERS],
        "status": response.status if response else None,
        "failed": int(call.failed),
        "duration_ms": call.duration_ms,
        "attempt": call.attempt,
        "error": call.error,
        "detail": compress(msgspec.msgpack.encode(detail)),
    }
    wire_bytes = len(detail.url) + sum(
        (side.original_size or side.size) + sum(len(k) + len(v) + 4 for k, v in side.headers)
        for side in (detail.request, detail.response)
        if side
    )
    return PackedTransaction(columns, parts, wire_bytes)


def _pack_message(message: Request | Response) -> _Message:
    body = message.body
    headers = [(to_wire(name), to_wire(value)) for name, value in message.headers]
    return _Message(headers, body.state, len(body.data), body.original_size)


def insert(sql: Sql, run_id: int, calls: list[PackedTransaction]) -> None:
    sql.execute_many(
        f"INSERT INTO transactions (run_id, {_COLUMNS}, detail)"
        f" VALUES (:run, :{_COLUMNS.replace(', ', ', :')}, :detail)",
        ({"run": run_id, **call.columns} for call in calls),
    )
    bodies.insert(sql, run_id, [part for call in calls for part in call.parts])


def count(sql: Sql, run_id: int, step: int | None = None, before: int = 2**62) -> int:
    """How many calls the run or step made. With `before`, that call's place in the list."""
    total: int = sql.value(
        f"SELECT count(*) FROM transactions WHERE {_of(step)} AND n < :before",
        run=run_id,
        step=step,
        before=before,
    )
    return total


def page(
    sql: Sql, run_id: int, start: int, limit: int, step: int | None = None
) -> list[TransactionRow]:
    """Calls from the `start`th (from 0) of the run or step, in the order they were recorded."""
    after = start
    if step is not None and start:
        after = sql.value(
            f"SELECT n FROM transactions WHERE {_of(step)} ORDER BY n LIMIT 1 OFFSET :skipped",
            run=run_id,
            step=step,
            skipped=start - 1,
        )
    rows = sql.rows(
        f"SELECT {_COLUMNS} FROM transactions WHERE {_of(step)} AND n > :after"
        " ORDER BY n LIMIT :limit",
        run=run_id,
        step=step,
        after=after,
        limit=limit,
    )
    return [_listed(row) for row in rows]


def next_failed(
    sql: Sql, run_id: int, n: int = 0, step: int | None = None, *, backwards: bool = False
) -> int | None:
    """The nearest failed call after call `n`, or before it."""
    found: int | None = sql.value(
        f"SELECT {'max' if backwards else 'min'}(n) FROM transactions"
        f" WHERE {_of(step)} AND failed = 1 AND n {'<' if backwards else '>'} :n",
        run=run_id,
        step=step,
        n=n,
    )
    return found


def get(sql: Sql, run_id: int, n: int, limit: int | None = None) -> Transaction:
    """One call with its bodies, or with the first `limit` bytes of each."""
    row = sql.row(
        f"SELECT {_COLUMNS}, detail FROM transactions WHERE run_id = :run AND n = :n",
        run=run_id,
        n=min(n, 2**62),
    )
    if row is None:
        made = counted(count(sql, run_id), "call")
        raise NotFoundError(f"Run {run_id} has no call {n}", f"It made {made}.")
    listed, detail = _listed(row[:-1]), _decode_detail(decompress(row[-1]))

    def unpacked(message: _Message, owner: bodies.Owner) -> tuple[Headers, Body]:
        wanted = message.size and limit != 0
        data = bodies.read(sql, run_id, owner, n, limit) if wanted else b""
        state = BodyState.EXPIRED if wanted and not data else message.state
        headers = [(from_wire(name), from_wire(value)) for name, value in message.headers]
        return headers, Body(data, state, message.size, message.original_size)

    response = None
    if detail.response and listed.status is not None:
        headers, body = unpacked(detail.response, bodies.Owner.RESPONSE)
        response = Response(listed.status, detail.reason, headers, body, detail.http_version)
    url = from_wire(detail.url)
    return Transaction(
        request=Request(listed.method, url, *unpacked(detail.request, bodies.Owner.REQUEST)),
        started_at=listed.started_at,
        response=response,
        error=listed.error,
        failed=listed.failed,
        duration_ms=listed.duration_ms,
        timings=detail.timings,
        protocol=listed.protocol,
        step=listed.step,
        attempt=listed.attempt,
        notes=detail.notes,
        masks=detail.masks,
        sealed=detail.sealed,
        n=n,
    )


def drop_body_secrets(sql: Sql, run_id: int, after: int, limit: int) -> int | None:
    """For calls whose bodies have expired. Returns the last n, unless there are no more."""
    rows = sql.rows(
        "SELECT n, detail FROM transactions WHERE run_id = :run AND n > :after ORDER BY n"
        " LIMIT :limit",
        run=run_id,
        after=after,
        limit=limit,
    )
    for n, packed in rows:
        detail = _decode_detail(decompress(packed))
        kept = [mask for mask in detail.masks if not mask.place.endswith("body")]
        if kept != detail.masks:
            # A call's secrets are sealed together, so those of its headers go as well.
            detail.masks, detail.sealed = kept, None
            sql.execute(
                "UPDATE transactions SET detail = :detail WHERE run_id = :run AND n = :n",
                run=run_id,
                n=n,
                detail=compress(msgspec.msgpack.encode(detail)),
            )
    return rows[-1][0] if len(rows) == limit else None


def _listed(row: Row) -> TransactionRow:
    listed = TransactionRow(*row)
    listed.failed = bool(listed.failed)
    return listed


def _of(step: int | None) -> str:
    return "run_id = :run" if step is None else "run_id = :run AND step = :step"


def writes(sql: Sql, run_id: int, limit: int) -> tuple[int, list[TransactionRow]]:
    """How many of a run's calls could change something, and the first of them."""
    source = (
        f"transactions WHERE run_id = :run AND upper(method) NOT IN ({word_list(READ_METHODS)})"
    )
    rows = sql.rows(
        f"SELECT {_COLUMNS} FROM {source} ORDER BY n LIMIT :limit", run=run_id, limit=limit
    )
    return sql.value(f"SELECT count(*) FROM {source}", run=run_id), [_listed(row) for row in rows]
