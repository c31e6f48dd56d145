"""When failed runs are to be retried on schedule."""

import json

from runglass.model import times
from runglass.model.runs import Run
from runglass.model.schedules import CLOCK_SKEW_MS, RetrySchedule
from runglass.model.status import Level
from runglass.store import lifecycle, outbox, runs
from runglass.store.sql import Sql


def due_retries(sql: Sql, now: int) -> list[Run]:
    """Runs whose scheduled retry is due, and is not held by a write of unknown outcome."""
    return runs.select(
        sql, "next_retry_at IS NOT NULL AND next_retry_at <= :now AND unknown_writes = 0", now=now
    )


def mistimed_retries(sql: Sql, now: int) -> dict[int, int]:
    """By run, the right time for each retry that was timed before the clock was set back."""
    rows = sql.rows(
        "SELECT id, retry_schedule, next_retry_at FROM runs"
        " WHERE next_retry_at IS NOT NULL AND finished_at > :ahead",
        ahead=now + CLOCK_SKEW_MS,
    )
    return {
        run_id: due
        for run_id, schedule, timed in rows
        if (due := RetrySchedule(**json.loads(schedule)).next_after(now) or timed) < timed
    }


def retime_retries(sql: Sql, now: int) -> None:
    for run_id, due in mistimed_retries(sql, now).items():
        sql.execute("UPDATE runs SET next_retry_at = :due WHERE id = :id", id=run_id, due=due)


def cancel_retry(sql: Sql, run_id: int, reason: str) -> None:
    if sql.execute(
        "UPDATE runs SET next_retry_at = NULL WHERE id = :id AND next_retry_at IS NOT NULL",
        id=run_id,
    ):
        lifecycle.note(sql, run_id, times.now(), Level.WARNING, reason)
        outbox.give_up(sql, run_id, reason)
