"""Applying the recorder's batches. Packing comes first, so that the write lock is held briefly."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from runglass.model.events import (
    Attempting,
    Batch,
    CursorSaved,
    RunFinished,
    RunQueued,
    RunStarted,
    TokensUsed,
)
from runglass.model.logs import LogLine
from runglass.model.operations import Operation, Outcome, Write
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.transactions import Transaction
from runglass.store import (
    cursors,
    ledger,
    lifecycle,
    log_chunks,
    operations,
    payloads,
    runs,
    transactions,
)
from runglass.store.sql import Row, Sql


@dataclass(slots=True)
class PackedBatch:
    run: str
    producer: str | None
    sequence: int
    small_events: dict[Any, list[Any]]
    """By their type."""
    lines: list[log_chunks.PackedLines]
    payloads: list[payloads.PackedPayloads]
    calls: list[transactions.PackedTransaction]
    data_bytes: int


def pack(batch: Batch) -> PackedBatch:
    by_type: dict[type, list[Any]] = defaultdict(list)
    for event in batch.events:
        by_type[type(event)].append(event)
    items = by_type.pop(Payload, [])
    calls = [transactions.pack(call) for call in by_type.pop(Transaction, [])]
    # Whoever queues a run for a worker adds nothing more to it.
    is_last = RunFinished in by_type or (batch.producer is None and RunQueued in by_type)
    return PackedBatch(
        batch.run,
        batch.producer,
        batch.sequence,
        by_type,
        list(log_chunks.pack(by_type.pop(LogLine, []), final=is_last)),
        list(payloads.pack(items)),
        calls,
        sum(len(item.data) for item in items) + sum(call.wire_bytes for call in calls),
    )


def apply_all(sql: Sql, batches: Iterable[PackedBatch]) -> list[int | None]:
    return [apply(sql, batch) for batch in batches]


def apply(sql: Sql, batch: PackedBatch) -> int | None:
    """Store a batch. Returns the run's id, or None if its producer no longer holds the run."""
    events = batch.small_events
    row = sql.row(
        "SELECT id, producer, sequence, log_lines, ledger FROM runs WHERE uuid = :uuid",
        uuid=batch.run,
    )
    if row is None and events[RunQueued]:
        queued = events[RunQueued][0]
        if batch.producer and queued.retry_of and _is_retried(sql, queued.retry_of):
            return None  # Two people, perhaps on two hosts, retried a command at once.
        created = lifecycle.create(sql, batch.run, batch.producer, queued)
        row = (created, batch.producer, 0, 0, queued.ledger)
    # A last batch is sent again if its commit got no answer, and by then the run has no producer.
    repeated = row and row[1] is None and events[RunFinished] and row[2] == batch.sequence
    if row is None or (row[1] != batch.producer and not repeated):
        return apply(sql, batch) if row and _is_given_back(sql, row, batch) else None
    run_id: int = row[0]
    _, _, applied, first_line, book = row
    if batch.sequence <= applied:
        return run_id

    for started in events[RunStarted]:
        lifecycle.start(sql, run_id, started)
    if events[Step]:
        runs.save_steps(sql, run_id, {step.number: step for step in events[Step]}.values())
    for chunk in batch.payloads:
        payloads.insert(sql, run_id, chunk)
    if batch.calls:
        transactions.insert(sql, run_id, batch.calls)
    if events[Operation]:
        operations.insert(sql, run_id, events[Operation])
    if events[Write]:
        ledger.save(sql, book, run_id, events[Write])
    for saved in events[CursorSaved]:
        cursors.move(sql, book, run_id, saved.cursor)
    _update_totals(sql, run_id, batch, log_chunks.append(sql, run_id, first_line, batch.lines))
    for finished in events[RunFinished]:
        lifecycle.finish(sql, run_id, finished)
    return run_id


def _is_given_back(sql: Sql, row: Row, batch: PackedBatch) -> bool:
    run_id, producer, applied = row[:3]
    if producer or not batch.producer or batch.sequence > applied + 1:
        return False
    from runglass.store import silent_jobs

    return silent_jobs.take_back_end(sql, run_id, batch.producer)


def _is_retried(sql: Sql, run_id: int) -> bool:
    return bool(sql.value("SELECT retried_in FROM runs WHERE id = :id", id=run_id))


def _update_totals(sql: Sql, run_id: int, batch: PackedBatch, log_lines: int) -> None:
    events = batch.small_events
    outcomes = [operation.outcome for operation in events[Operation]]
    attempt = events[Attempting][-1] if events[Attempting] else None
    sql.execute(
        "UPDATE runs SET sequence = :sequence, log_lines = :log_lines,"
        " payloads = payloads + :payloads, transactions = transactions + :calls,"
        " operations = operations + :operations, ok_operations = ok_operations + :ok,"
        " failed_operations = failed_operations + :failed, data_bytes = data_bytes + :data_bytes,"
        " tokens = coalesce(tokens + :tokens, :tokens, tokens), wasted_ms = wasted_ms + :wasted,"
        " attempt = coalesce(:attempt, attempt), attempt_limit = coalesce(:limit, attempt_limit)"
        " WHERE id = :id",
        id=run_id,
        sequence=batch.sequence,
        log_lines=log_lines,
        payloads=sum(chunk.payloads for chunk in batch.payloads),
        calls=len(batch.calls),
        operations=len(outcomes),
        ok=outcomes.count(Outcome.PROCESSED),
        failed=outcomes.count(Outcome.FAILED),
        data_bytes=batch.data_bytes,
        tokens=sum(used.count for used in events[TokensUsed]) if events[TokensUsed] else None,
        wasted=sum(attempting.wasted_ms for attempting in events[Attempting]),
        attempt=attempt and attempt.number,
        limit=attempt and attempt.limit,
    )
