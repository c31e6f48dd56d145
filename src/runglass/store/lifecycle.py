"""A run's row from creation to its end. Every way of ending a run goes through `finish`."""

import json
from dataclasses import asdict

from runglass.model.events import RunFinished, RunQueued, RunStarted
from runglass.model.logs import LogLine
from runglass.model.schedules import RetrySchedule
from runglass.model.status import RETRYABLE, Level, Status
from runglass.store import ledger, log_chunks, outbox
from runglass.store.runs import PRIORITIES
from runglass.store.sql import Sql

_RETRIED_ON_SCHEDULE = (Status.FAILED, Status.WARNINGS)


def create(sql: Sql, uuid: str, producer: str | None, event: RunQueued) -> int:
    schedule = event.retry_schedule
    run_id: int = sql.value(
        "INSERT INTO runs (uuid, label_id, status, priority, queued_at, revision, retry_of,"
        " rerun_of, from_step, retry_number, retry_limit, retry_schedule, ledger, details,"
        " producer) VALUES (:uuid, :label, 'pending', :priority, :time, :revision, :retry_of,"
        " :rerun_of, :from_step, :retry_number, :retry_limit, :schedule, :ledger, :details,"
        " :producer) RETURNING id",
        uuid=uuid,
        label=label_id(sql, event),
        priority=PRIORITIES.index(event.priority),
        time=event.time,
        revision=event.revision,
        retry_of=event.retry_of,
        rerun_of=event.rerun_of,
        from_step=event.from_step,
        retry_number=event.retry_number,
        retry_limit=schedule.attempts if schedule else 0,
        schedule=json.dumps(asdict(schedule)) if schedule else None,
        ledger=event.ledger,
        details=json.dumps(event.details) if event.details else None,
        producer=producer,
    )
    if original := event.retry_of or event.rerun_of:
        sql.execute(
            "UPDATE runs SET retried_in = :id, next_retry_at = NULL WHERE id = :original",
            id=run_id,
            original=original,
        )
    return run_id


def label_id(sql: Sql, event: RunQueued) -> int:
    label = {
        "name": event.name,
        "group": event.group or "",
        "kind": event.kind,
        "environment": event.environment,
        "trigger": event.trigger,
    }
    found: int = sql.value(
        "SELECT id FROM labels WHERE name = :name AND group_name = :group AND kind = :kind"
        " AND environment = :environment AND triggered_by = :trigger",
        **label,
    ) or sql.value(
        "INSERT INTO labels (name, folded_name, group_name, kind, environment, triggered_by)"
        " VALUES (:name, :folded, :group, :kind, :environment, :trigger) RETURNING id",
        folded=event.name.casefold(),
        **label,
    )
    return found


def start(sql: Sql, run_id: int, event: RunStarted) -> None:
    sql.execute(
        "UPDATE runs SET status = CASE status WHEN 'pending' THEN 'running' ELSE status END,"
        " started_at = coalesce(started_at, :time), host = :host WHERE id = :id",
        id=run_id,
        time=event.time,
        host=event.host,
    )


def note(sql: Sql, run_id: int, time: int, level: Level, message: str) -> None:
    """Add a line of runglass's own words, which hold no secret, to a run's log."""
    chunks = list(log_chunks.pack([LogLine(time, level, " ".join(message.split()))], final=True))
    first = sql.value("SELECT log_lines FROM runs WHERE id = :id", id=run_id)
    lines = log_chunks.append(sql, run_id, first, chunks)
    sql.execute("UPDATE runs SET log_lines = :lines WHERE id = :id", id=run_id, lines=lines)


def close_steps(sql: Sql, run_id: int, status: Status, time: int, error: str | None) -> int | None:
    """End the steps that were left running. Returns the last one's number."""
    numbers = sql.column(
        "UPDATE steps SET status = :status, finished_at = :time, error = :error"
        " WHERE run_id = :id AND status = 'running' RETURNING number",
        id=run_id,
        status=status,
        time=time,
        error=error,
    )
    return max(numbers, default=None)


def is_publishing(sql: Sql, run_id: int) -> bool:
    return bool(
        sql.row(
            "SELECT 1 FROM steps WHERE run_id = :id AND type = 'publish' AND status = 'running'",
            id=run_id,
        )
    )


def _cause(sql: Sql, run_id: int, end: RunFinished) -> int | None:
    if end.status not in RETRYABLE:
        return None
    from runglass.store import causes  # Every command imports this module; few end a failure.

    return causes.number(sql, run_id, end)


def finish(sql: Sql, run_id: int, end: RunFinished) -> None:
    book, retry_number, schedule, original = sql.rows(
        "SELECT ledger, retry_number, retry_schedule, coalesce(retry_of, rerun_of) FROM runs"
        " WHERE id = :id",
        id=run_id,
    )[0]
    next_retry_at = None
    if schedule and end.status in _RETRIED_ON_SCHEDULE and end.category:
        plan = RetrySchedule(**json.loads(schedule))
        next_retry_at = plan.next_after(end.time) if retry_number < plan.attempts else None
    unknown = ledger.close_intents(sql, book) if book else 0
    interrupted_step = close_steps(sql, run_id, end.status, end.time, end.error)
    sql.execute(
        "UPDATE runs SET status = :status, finished_at = :time, error = :error,"
        " failure_category = :category, failed_step = :step, failed_call = :call,"
        " cpu_ms = coalesce(cpu_ms + :cpu_ms, :cpu_ms, cpu_ms), exit_code = :exit_code,"
        " next_retry_at = :next_retry_at, unknown_writes = :unknown, cause = :cause,"
        " producer = NULL, supervisor = NULL WHERE id = :id",
        id=run_id,
        status=end.status,
        time=None if end.status is Status.PAUSED else end.time,
        error=end.error,
        category=end.category,
        step=end.failed_step or (interrupted_step if end.error else None),
        call=end.failed_call,
        cpu_ms=end.cpu_ms,
        exit_code=end.exit_code,
        next_retry_at=next_retry_at,
        unknown=unknown,
        cause=_cause(sql, run_id, end),
    )
    log_chunks.compact(sql, run_id)
    # A retry that waits for a person to settle a write can't be counted on.
    outbox.add_end(sql, run_id, end.status, will_retry=bool(next_retry_at and not unknown))
    if original and end.status is Status.STOPPED:
        outbox.give_up(sql, original, f"Its retry, run {run_id}, was stopped.")
    while original and end.status is Status.SUCCESS:
        original = sql.value(
            "UPDATE runs SET resolved_at = coalesce(resolved_at, :time) WHERE id = :id"
            " RETURNING coalesce(retry_of, rerun_of)",
            id=original,
            time=end.time,
        )
