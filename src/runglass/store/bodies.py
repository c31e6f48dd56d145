"""Large byte strings, in parts that can be read one at a time and can expire on their own."""

from enum import StrEnum

from runglass.store.compression import compress, decompress
from runglass.store.sql import Sql

PART_BYTES = 512 * 1024


class Owner(StrEnum):
    REQUEST = "request"
    RESPONSE = "response"
    PAYLOAD = "payload"


PackedPart = tuple[Owner, int, int, bytes]


def pack(owner: Owner, n: int, data: bytes) -> list[PackedPart]:
    return [
        (owner, n, start // PART_BYTES, compress(data[start : start + PART_BYTES]))
        for start in range(0, len(data), PART_BYTES)
    ]


def insert(sql: Sql, run_id: int, parts: list[PackedPart]) -> None:
    sql.execute_many(
        "INSERT INTO body_parts (run_id, owner, n, part, data)"
        " VALUES (:run, :owner, :n, :part, :data)",
        (
            {"run": run_id, "owner": owner, "n": n, "part": part, "data": data}
            for owner, n, part, data in parts
        ),
    )


def read(sql: Sql, run_id: int, owner: Owner, n: int, limit: int | None = None) -> bytes:
    """The body, or its first `limit` bytes. Empty if it has expired."""
    parts = sql.column(
        "SELECT data FROM body_parts"
        " WHERE run_id = :run AND owner = :owner AND n = :n AND part < :parts ORDER BY part",
        run=run_id,
        owner=owner,
        n=n,
        parts=2**31 - 1 if limit is None else -(-limit // PART_BYTES),
    )
    return b"".join(map(decompress, parts))[:limit]


def part(sql: Sql, run_id: int, owner: Owner, n: int, number: int) -> bytes:
    """One part, counting from 0. Empty if it has expired."""
    data = sql.value(
        "SELECT data FROM body_parts"
        " WHERE run_id = :run AND owner = :owner AND n = :n AND part = :part",
        run=run_id,
        owner=owner,
        n=n,
        part=number,
    )
    return decompress(data) if data else b""
