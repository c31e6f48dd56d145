"""The ledger of writes to outside systems, and the cursors of incremental syncs."""

from collections.abc import Collection, Iterable
from dataclasses import fields

from runglass.model.operations import Write, WriteState
from runglass.store.sql import Row, Sql

OF_SYNC = (
    "label_id IN (SELECT id FROM labels WHERE 'sync/' || name || '/' || environment = :ledger)"
)
"""A condition on `runs`: those of the sync that keeps this ledger."""

_FIELDS = [field.name for field in fields(Write) if field.name != "run"]
_COLUMNS = ", ".join(_FIELDS)
_UNSETTLED = "ledger = :ledger AND state IN ('intended', 'unknown')"


def save(sql: Sql, ledger: str, run_id: int, writes: Iterable[Write]) -> None:
    updates = ", ".join(f"{name} = excluded.{name}" for name in (*_FIELDS[1:], "run_id"))
    sql.execute_many(
        f"INSERT INTO writes (ledger, run_id, {_COLUMNS})"
        f" VALUES (:ledger, :run, :{', :'.join(_FIELDS)})"
        f" ON CONFLICT (ledger, identity) DO UPDATE SET {updates}",
        (
            {"ledger": ledger, "run": run_id} | {name: getattr(write, name) for name in _FIELDS}
            for write in writes
        ),
    )


def get(sql: Sql, ledger: str, identities: Iterable[str]) -> list[Write | None]:
    query = f"SELECT {_COLUMNS}, run_id FROM writes WHERE ledger = :ledger AND identity = :identity"
    rows = (sql.row(query, ledger=ledger, identity=identity) for identity in identities)
    return [_write(row) if row else None for row in rows]


def mark_met(sql: Sql, ledger: str, run_id: int, identities: Iterable[str]) -> None:
    sql.execute_many(
        # Never backwards, as a worker that has lost its run would set it.
        "UPDATE writes SET met_by = :run"
        " WHERE ledger = :ledger AND identity = :identity AND met_by < :run",
        ({"ledger": ledger, "run": run_id, "identity": identity} for identity in identities),
    )


def is_empty(sql: Sql, ledger: str) -> bool:
    return not sql.row("SELECT 1 FROM writes WHERE ledger = :ledger LIMIT 1", ledger=ledger)


def unknown(sql: Sql, ledger: str | None, limit: int = 2**31 - 1) -> list[Write]:
    """The writes that may or may not have been applied, and would do harm if repeated."""
    rows = sql.rows(
        f"SELECT {_COLUMNS}, run_id FROM writes WHERE {_UNSETTLED}"
        " AND state = 'unknown' AND idempotent = 0 ORDER BY time LIMIT :limit",
        ledger=ledger,
        limit=limit,
    )
    return [_write(row) for row in rows]


def count_unknown(sql: Sql, ledger: str) -> int:
    count: int = sql.value(
        f"SELECT count(*) FROM writes WHERE {_UNSETTLED} AND state = 'unknown' AND idempotent = 0",
        ledger=ledger,
    )
    return count


def done_by_step(sql: Sql, ledger: str | None, runs: Collection[int]) -> dict[str, int]:
    """How many writes these runs completed, by the name of the step."""
    rows = sql.rows(
        "SELECT step, run_id, count(*) FROM writes WHERE ledger = :ledger AND state = 'done'"
        " GROUP BY step, run_id",
        ledger=ledger,
    )
    totals: dict[str, int] = {}
    for step, run_id, number in rows:
        if run_id in runs:
            totals[step] = totals.get(step, 0) + number
    return totals


def close_intents(sql: Sql, ledger: str) -> int:
    """What was about to be sent when a run ended is unknown. Returns how many are unknown."""
    sql.execute(
        "UPDATE writes SET state = 'unknown', note = 'The run ended before an answer was recorded'"
        f" WHERE {_UNSETTLED} AND state = 'intended'",
        ledger=ledger,
    )
    return count_unknown(sql, ledger)


def settle(sql: Sql, ledger: str, identities: Iterable[str], state: WriteState, note: str) -> int:
    """Record a person's word that unknown writes are done, or may be sent again."""
    settled = sum(
        sql.execute(
            "UPDATE writes SET state = :state, note = :note"
            " WHERE ledger = :ledger AND identity = :identity AND state = 'unknown'",
            ledger=ledger,
            identity=identity,
            state=state,
            note=note,
        )
        for identity in identities
    )
    recount(sql, ledger)
    return settled


def recount(sql: Sql, ledger: str) -> None:
    """After unknown writes have been settled, for the runs that they held up."""
    sql.execute(
        "UPDATE runs INDEXED BY runs_with_unknown_writes SET unknown_writes = :left"
        " WHERE ledger = :ledger AND unknown_writes > 0",
        ledger=ledger,
        left=count_unknown(sql, ledger),
    )


def cursor(sql: Sql, ledger: str) -> str | None:
    saved: str | None = sql.value("SELECT cursor FROM cursors WHERE ledger = :l", l=ledger)
    return saved


def save_cursor(sql: Sql, ledger: str, run_id: int, position: str) -> None:
    sql.execute(
        "INSERT INTO cursors VALUES (:ledger, :cursor, :run) ON CONFLICT (ledger)"
        " DO UPDATE SET cursor = excluded.cursor, run_id = excluded.run_id",
        ledger=ledger,
        cursor=position,
        run=run_id,
    )


def _write(row: Row) -> Write:
    write = Write(*row)
    write.state, write.idempotent = WriteState(write.state), bool(write.idempotent)
    return write
