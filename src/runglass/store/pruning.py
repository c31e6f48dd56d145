"""Deleting, a slice at a time. Each function returns whether it has finished with its run."""

import json

from runglass.model import times
from runglass.model.runs import SYNC_LEDGER
from runglass.store import (
    overlap,
    passed_writes,
    payloads,
    runs,
    search_index,
    transactions,
    upkeep,
)
from runglass.store.definitions import IMPORTED
from runglass.store.sql import Sql, number_list

OUTLIVE_RUNS = ("writes", "cursors", "notifications")
"""Tables that name a run, and whose rows need not go with it."""

_SLICE_BYTES = 1024 * 1024
_SLICE_ROWS = 200
_SLICE_SMALL_ROWS = 5000
# Parts come first: the search index finds their words through the rows that own them.
_BULK = {
    "body_parts": ("data", "owner DESC, n DESC, part DESC"),
    "payload_chunks": ("data", "first_n DESC"),
    "transactions": ("detail", "n DESC"),
    "log_chunks": ("text", "first_line DESC"),
}


def tables_of_runs(sql: Sql) -> list[str]:
    """Read from the schema, so that a table that is added later is pruned too."""
    found = [table for table, columns in upkeep.columns(sql).items() if "run_id" in columns]
    return [name for name in found if name not in OUTLIVE_RUNS and name.isidentifier()]


def delete_run(sql: Sql, run_id: int, tables: list[str]) -> bool:
    ledger = sql.value("SELECT ledger FROM runs WHERE id = :id", id=run_id)
    search_index.forget_runs(sql, [run_id])
    if not (
        all(_delete_bulk(sql, table, run_id) for table in _BULK)
        and _delete_operations(sql, run_id)
        and _delete_own_ledger(sql, run_id, ledger)
    ):
        # Should pruning stop here, no retry may take what is left for the whole.
        runs.set_details(sql, run_id, contents_expired=times.now())
        return False
    for table in tables:
        if table not in _BULK:
            sql.execute(f"DELETE FROM {table} WHERE run_id = :id", id=run_id)
    sql.execute("UPDATE notifications SET run_id = NULL WHERE run_id = :id", id=run_id)
    sql.execute("DELETE FROM runs WHERE id = :id", id=run_id)
    return True


def expire_record(sql: Sql, run_id: int) -> bool:
    """The log, calls and payloads go. The run's line, its steps and its operations stay."""
    sql.execute(
        "UPDATE runs SET log_lines = 0, payloads = 0, transactions = 0, failed_call = NULL"
        " WHERE id = :id",
        id=run_id,
    )
    done = all(_delete_bulk(sql, table, run_id) for table in _BULK)
    if done:
        sql.execute("UPDATE operations SET call = NULL WHERE run_id = :id AND call > 0", id=run_id)
        sql.execute("DELETE FROM explanations WHERE run_id = :id", id=run_id)
    now = times.now()
    runs.set_details(
        sql, run_id, contents_expired=now, expiring=None, record_expired=now if done else None
    )
    return done


def expire_contents(sql: Sql, run_id: int) -> bool:
    """Bodies and payloads go, with the secrets sealed for them. That they existed stays."""
    place = sql.value(
        "SELECT json_extract(details, '$.expiring') FROM runs WHERE id = :i", i=run_id
    )
    payload, call = json.loads(place or "[0, 0]")
    done = _delete_bulk(sql, "body_parts", run_id)
    if done:
        payload, done = _expire_payloads(sql, run_id, payload)
    if done:
        last = transactions.drop_body_secrets(sql, run_id, call, _SLICE_ROWS)
        call, done = last or call, last is None
    runs.set_details(
        sql, run_id, contents_expired=times.now(), expiring=None if done else [payload, call]
    )
    return done


def expire_operations(sql: Sql, run_id: int) -> bool:
    search_index.forget_runs(sql, [run_id])
    sql.execute("UPDATE runs SET operations = 0 WHERE id = :id", id=run_id)
    runs.set_details(sql, run_id, operations_expired=times.now())
    return _delete_operations(sql, run_id)


def delete_notifications(sql: Sql, before: int) -> bool:
    """With the outbox's entries of that age. Returns whether none is left."""
    ids = sql.column(
        "DELETE FROM notifications WHERE id IN (SELECT id FROM notifications WHERE time < :before"
        f" AND status NOT IN ('pending', 'running') LIMIT {_SLICE_ROWS}) RETURNING id",
        before=before,
    )
    sql.execute(f"DELETE FROM delivery_attempts WHERE notification_id IN ({number_list(ids)})")
    entries = sql.execute(
        f"DELETE FROM outbox WHERE id IN (SELECT id FROM outbox ORDER BY id LIMIT {_SLICE_ROWS})"
        " AND time < :before AND run_id IS NULL",
        before=before,
    )
    return len(ids) < _SLICE_ROWS and not entries


def unused_revisions(sql: Sql) -> list[tuple[str, int]]:
    """Those that no run has, other than a pipeline's latest. They may hold sealed secrets."""
    rows = sql.rows(
        "SELECT pipeline, number FROM revisions"
        " EXCEPT SELECT pipeline, max(number) FROM revisions GROUP BY pipeline"
        " EXCEPT SELECT DISTINCT name, revision FROM runs JOIN labels ON labels.id = label_id"
        " UNION SELECT pipeline, number FROM revisions WHERE pipeline LIKE :imported AND NOT"
        f" EXISTS (SELECT 1 FROM runs WHERE uuid = substr(pipeline, {len(IMPORTED) + 1}))",
        imported=f"{IMPORTED}%",
    )
    return [(name, number) for name, number in rows]


def delete_revisions(sql: Sql, unused: list[tuple[str, int]]) -> None:
    sql.execute_many(
        "DELETE FROM revisions WHERE pipeline = :name AND number = :number",
        ({"name": name, "number": number} for name, number in unused),
    )


def _slice(sql: Sql, query: str, **values: int) -> tuple[list[int], bool]:
    """The leading ids of rows of (id, size) that make a slice, and whether they are all."""
    rows = sql.rows(f"{query} LIMIT {_SLICE_ROWS}", **values)
    ids, total = [], 0
    for row_id, size in rows:
        if total < _SLICE_BYTES:
            ids.append(row_id)
            total += size
    return ids, len(ids) == len(rows) < _SLICE_ROWS


def _delete_bulk(sql: Sql, table: str, run_id: int) -> bool:
    column, order = _BULK[table]
    # Compressed text is read again for the search index, and may be many times its size here.
    query = f"SELECT id, length({column}) * 4 FROM {table} WHERE run_id = :run ORDER BY {order}"
    ids, done = _slice(sql, query, run=run_id)
    _delete_rows(sql, table, ids)
    return done


def _delete_rows(sql: Sql, table: str, ids: list[int]) -> None:
    if ids:
        search_index.forget(sql, table, ids)
        sql.execute(f"DELETE FROM {table} WHERE id IN ({number_list(ids)})")


def _expire_payloads(sql: Sql, run_id: int, after: int) -> tuple[int, bool]:
    ids, done = _slice(
        sql,
        "SELECT id, length(data) * 4 FROM payload_chunks WHERE run_id = :run AND first_n > :after"
        " ORDER BY first_n",
        run=run_id,
        after=after,
    )
    columns = "run_id, first_n, step, first_ordinal, payloads, data"
    rows = sql.rows(f"SELECT {columns} FROM payload_chunks WHERE id IN ({number_list(ids)})")
    # Under new ids, which the search index takes for new rows.
    _delete_rows(sql, "payload_chunks", ids)
    names = columns.split(", ")
    sql.execute_many(
        f"INSERT INTO payload_chunks ({columns}) VALUES (:{', :'.join(names)})",
        [dict(zip(names, (*row[:-1], payloads.emptied(row[-1])), strict=True)) for row in rows],
    )
    return max((row[1] for row in rows), default=after), done


def _delete_operations(sql: Sql, run_id: int) -> bool:
    deleted = sql.execute(
        "DELETE FROM operations WHERE run_id = :run"
        " AND n > (SELECT max(n) FROM operations WHERE run_id = :run) - :rows",
        run=run_id,
        rows=_SLICE_SMALL_ROWS,
    )
    return not deleted or not sql.row(
        "SELECT 1 FROM operations WHERE run_id = :r LIMIT 1", r=run_id
    )


def _delete_own_ledger(sql: Sql, run_id: int, ledger: str | None) -> bool:
    """Unless it is a sync's, it is read only by retries, and goes with the last run that could
    have one."""
    if not ledger:
        return True
    if ledger.startswith(SYNC_LEDGER):
        return passed_writes.delete_some(sql, run_id, ledger, _SLICE_SMALL_ROWS)
    if sql.row(
        "SELECT 1 FROM runs WHERE id = (SELECT retried_in FROM runs WHERE id = :id)", id=run_id
    ):
        return True
    overlap.note_forgetting(sql, runs.get(sql, run_id))
    deleted = sql.execute(
        "DELETE FROM writes WHERE ledger = :ledger AND identity IN"
        f" (SELECT identity FROM writes WHERE ledger = :ledger LIMIT {_SLICE_SMALL_ROWS})",
        ledger=ledger,
    )
    return deleted < _SLICE_SMALL_ROWS
