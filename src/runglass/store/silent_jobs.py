"""A recorded job that another host gave up for lost may only have been out of reach."""

from runglass.model import times
from runglass.model.status import Level, Status
from runglass.store import lifecycle, runs, search_index
from runglass.store.sql import Sql


def await_return(sql: Sql, run_id: int, producer: str) -> None:
    runs.set_details(sql, run_id, silent=producer)


def take_back_end(sql: Sql, run_id: int, producer: str) -> bool:
    """Give the run back to its producer, if it was ended only for that one's silence."""
    run = runs.get(sql, run_id)
    if run.details.get("silent") != producer:
        return False
    search_index.forget_runs(sql, [run_id])
    runs.set_details(sql, run_id, silent=None)
    sql.execute(
        "UPDATE steps SET status = 'running', finished_at = NULL, error = NULL"
        " WHERE run_id = :id AND finished_at = :time AND error = :error",
        id=run_id,
        time=run.finished_at,
        error=run.error,
    )
    sql.execute(
        "UPDATE runs SET status = :status, producer = :producer, finished_at = NULL, error = NULL,"
        " failure_category = NULL, failed_step = NULL, cause = NULL WHERE id = :id",
        id=run_id,
        status=Status.STOPPING if run.status is Status.STOPPED else Status.RUNNING,
        producer=producer,
    )
    # They speak of an end that never was.
    for table in ("outbox", "silences", "explanations"):
        sql.execute(f"DELETE FROM {table} WHERE run_id = :id", id=run_id)
    message = "Its process was only out of reach, so the run goes on"
    lifecycle.note(sql, run_id, times.now(), Level.INFO, message)
    return True
