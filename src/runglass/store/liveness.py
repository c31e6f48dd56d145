"""What becomes of a run whose process is gone."""

from contextlib import suppress

from runglass.model import times
from runglass.model.errors import StoreFullError
from runglass.model.events import RunFinished
from runglass.model.status import Category, Level, Status
from runglass.store import lifecycle, outbox, presence, runners, runs
from runglass.store.database import Store
from runglass.store.sql import Sql

WORKER_ATTEMPTS = 7
LOST = "The process that ran it ended unexpectedly"


async def fail_lost_runs(store: Store) -> list[int]:
    """End the runs whose process is gone. Every front end calls this, so none needs a runner.

    Where hosts share the store, a pipeline's run is handed to another runner, if any could take it.

    One that may only read, or finds the disk full, sees them as ended from then on.
    """
    if not store.readonly:
        await store.deliver_unsent()  # It may hold their true ends.
        if not await store.read(_lost):
            store.lost = {}
            return []
        with suppress(StoreFullError):
            failed, store.lost = await store.write(_fail_lost), {}
            presence.clear_stale_locks(store.home)
            return failed
    known, ends = store.lost, await store.read(_foreseen_ends)
    store.lost = {run_id: known.get(run_id, end) for run_id, end in ends.items()}
    return [run_id for run_id in ends if run_id not in known]


def _lost(sql: Sql) -> list[tuple[int, str]]:
    rows = sql.rows(
        "SELECT id, status, producer, supervisor FROM runs INDEXED BY runs_by_status"
        f" WHERE {runs.IS_EXECUTING}"
    )
    alive = presence.alive(sql, [name for row in rows for name in row[2:]])
    return [(run_id, status) for run_id, status, *holders in rows if alive.isdisjoint(holders)]


def _foreseen_ends(sql: Sql) -> dict[int, RunFinished]:
    return {
        run_id: _end(sql, run_id, Status(status), LOST, Category.RUNNER)
        for run_id, status in _lost(sql)
    }


def _fail_lost(sql: Sql) -> list[int]:
    lost = _lost(sql)
    others_serve = sql.connection.shared and presence.living(sql, "serve")
    for run_id, status in lost:
        worker, supervisor, host = sql.rows(
            "SELECT producer, supervisor, host FROM runs WHERE id = :id", id=run_id
        )[0]
        if supervisor and others_serve and not runners.is_tied_to_host(sql, run_id):
            release(sql, run_id, worker, f"Its runner on {host} was lost")
        else:
            end_lost_run(sql, run_id, Status(status), LOST)
            if sql.connection.shared and not supervisor:
                from runglass.store import silent_jobs

                silent_jobs.await_return(sql, run_id, worker)
    return [run_id for run_id, _ in lost]


def end_lost_run(
    sql: Sql, run_id: int, status: Status, reason: str, category: Category = Category.RUNNER
) -> None:
    """End a run on behalf of a producer that no longer can."""
    end = _end(sql, run_id, status, reason, category)
    lifecycle.note(sql, run_id, end.time, Level.ERROR, reason)
    lifecycle.finish(sql, run_id, end)


def _end(sql: Sql, run_id: int, status: Status, reason: str, category: Category) -> RunFinished:
    now = times.now()
    if lifecycle.is_publishing(sql, run_id):
        return RunFinished(Status.PAUSED, now, f"Publishing was interrupted. {reason}")
    if status is Status.STOPPING:
        return RunFinished(Status.STOPPED, now, "Stopped on request")
    return RunFinished(Status.FAILED, now, reason, category)


def release(sql: Sql, run_id: int, worker: str, reason: str, *, overran: bool = False) -> bool:
    """Deal with the run of a worker that died. Returns whether it is to be tried again."""
    if not sql.row("SELECT 1 FROM runs WHERE id = :id AND producer = :w", id=run_id, w=worker):
        return False
    run = runs.get(sql, run_id)
    restarts = sql.value("SELECT restarts FROM runs WHERE id = :id", id=run_id) + 1
    attempt = restarts + 1
    if not overran and run.status is not Status.STOPPING:
        outbox.add(sql, "worker_lost", run_id, f"{reason}, during run {run_id} of {run.name}.")
    if (
        overran
        or run.status is Status.STOPPING
        or attempt > WORKER_ATTEMPTS
        or lifecycle.is_publishing(sql, run_id)
    ):
        category = Category.SETUP if overran else Category.RUNNER
        end_lost_run(sql, run_id, run.status, reason, category)
        return False
    now = times.now()
    lifecycle.close_steps(sql, run_id, Status.FAILED, now, reason)
    message = f"{reason}. Starting attempt {attempt} of {WORKER_ATTEMPTS}"
    lifecycle.note(sql, run_id, now, Level.WARNING, message)
    sql.execute(
        "UPDATE runs SET status = 'pending', producer = NULL, supervisor = NULL,"
        " restarts = :restarts, attempt = :attempt, attempt_limit = :limit,"
        " wasted_ms = :wasted WHERE id = :id",
        id=run_id,
        restarts=restarts,
        attempt=attempt,
        limit=WORKER_ATTEMPTS,
        wasted=max(0, now - (run.started_at or now)),
    )
    return True
