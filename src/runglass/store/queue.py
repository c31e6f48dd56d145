"""The queue is the pending runs. Each change of hands is one transaction."""

from collections.abc import Collection, Sequence

from runglass.config.host import this_host
from runglass.model import times
from runglass.model.events import RunFinished
from runglass.model.runs import Run
from runglass.model.status import Level, Status
from runglass.store import lifecycle, runs
from runglass.store.sql import Sql, number_list

_EXECUTING = (
    f"runs AS executing INDEXED BY runs_by_status WHERE {runs.IS_EXECUTING}"
    " AND supervisor IS NOT NULL"
)
# A paused run keeps its ledger, so that nothing overtakes what it has staged.
_HOLDERS = (
    "runs AS holder INDEXED BY runs_by_status WHERE status IN ('running', 'stopping', 'paused')"
)
_WAITING = "runs INDEXED BY runs_pending WHERE status = 'pending'"


def busy(sql: Sql, host: str | None = None) -> int:
    """How many pipeline runs are executing, under any runner, or any on one host."""
    there = "" if host is None else "AND host = :host"
    return int(sql.value(f"SELECT count(*) FROM {_EXECUTING} {there}", host=host))


def _has_room(sql: Sql, concurrency: int) -> bool:
    return busy(sql, this_host() if sql.connection.shared else None) < concurrency


def next_pending(sql: Sql, concurrency: int, only: Collection[int] | None = None) -> int | None:
    """The run that may start now: by priority, then first come first served."""
    if not _has_room(sql, concurrency):
        return None
    chosen = "" if only is None else f"AND id IN ({number_list(only)})"
    run_id: int | None = sql.value(
        f"SELECT id FROM {_WAITING} {chosen} AND (ledger IS NULL OR ledger NOT IN"
        f" (SELECT ledger FROM {_HOLDERS} AND ledger IS NOT NULL)) ORDER BY priority, id LIMIT 1"
    )
    return run_id


def claim(
    sql: Sql,
    supervisor: str,
    workers: Sequence[str],
    concurrency: int,
    only: Collection[int] | None = None,
    now: int | None = None,
    pipelines: Collection[str] = (),
) -> list[int]:
    """Hand the next runs to these workers, in order, while there are runs that may start.

    Where hosts share the store, a runner gets only runs of the `pipelines` that it has.
    """
    from runglass.store import moves  # Recorded jobs import this module, and claim nothing.

    claimed: list[int] = []
    # In the same statement, to spare a round trip in the turn to write.
    allowed = f"AND {moves.STILL_HERE}" if sql.connection.shared else ""
    for worker in workers:
        if only is None and sql.connection.shared:
            from runglass.store.postgres import delivery

            run_id = delivery.take(sql, pipelines) if _has_room(sql, concurrency) else None
        else:
            run_id = next_pending(sql, concurrency, only)
        if run_id is None:
            break
        if not sql.execute(
            "UPDATE runs SET status = 'running', started_at = coalesce(started_at, :now),"
            " producer = :worker, supervisor = :supervisor, host = :host, sequence = 0"
            f" WHERE id = :id {allowed}",
            host=this_host(),
            id=run_id,
            now=now or times.now(),
            worker=worker,
            supervisor=supervisor,
        ):
            moves.refuse_if_moved(sql)
        claimed.append(run_id)
    return claimed


def held_by(sql: Sql, supervisor: str) -> dict[str, int]:
    """The run that each of a runner's workers has. A worker may claim its next one by itself."""
    rows = sql.rows(f"SELECT producer, id FROM {_EXECUTING} AND supervisor = :s", s=supervisor)
    return {row[0]: row[1] for row in rows}


def still_pending(sql: Sql, ids: Collection[int]) -> list[int]:
    return sql.column(
        f"SELECT id FROM runs WHERE id IN ({number_list(ids)}) AND +status = 'pending'"
    )


def obstacles(sql: Sql, run: Run) -> tuple[int | None, int]:
    """For a pending run: the run that holds its ledger, and how many are ahead of it."""
    ahead = f"{_WAITING} AND (priority, id) < (:priority, :id)"
    place = {"priority": runs.PRIORITIES.index(run.priority), "id": run.id, "ledger": run.ledger}
    holder = sql.value(f"SELECT id FROM {_HOLDERS} AND ledger = :ledger", **place)
    if holder is None and sql.connection.shared:
        # It keeps its turn even while it waits for a host that is down.
        first = f"SELECT id FROM {ahead} AND ledger = :ledger ORDER BY priority, id LIMIT 1"
        holder = sql.value(first, **place)
    return holder, sql.value(f"SELECT count(*) FROM {ahead}", **place)


def active_run(sql: Sql, name: str, environment: str) -> int | None:
    run_id: int | None = sql.value(
        "SELECT min(id) FROM runs INDEXED BY runs_by_label"
        " WHERE label_id IN (SELECT id FROM labels WHERE name = :name AND environment = :env)"
        f" AND {runs.IS_UNFINISHED}",
        name=name,
        env=environment,
    )
    return run_id


def request_stop(sql: Sql, run_id: int, who: str) -> Status:
    """Returns the status that the run had. Only a pending or running one is changed."""
    status = runs.get(sql, run_id).status
    now = times.now()
    if status in (Status.PENDING, Status.RUNNING):
        lifecycle.note(sql, run_id, now, Level.WARNING, f"{who} asked for the run to stop")
        sql.execute("UPDATE runs SET status = 'stopping' WHERE id = :id", id=run_id)
    if status is Status.PENDING:
        lifecycle.finish(sql, run_id, RunFinished(Status.STOPPED, now, "Stopped before it started"))
    return status


def should_stop(sql: Sql, run_id: int, worker: str | None = None) -> bool:
    """A recorded job stops only on request. A `worker` also stops once the run is not its own."""
    row = sql.row("SELECT status, producer FROM runs WHERE id = :id", id=run_id)
    return row is not None and (row[0] == Status.STOPPING or worker not in (None, row[1]))


def resume(sql: Sql, run_id: int, who: str) -> bool:
    resumed = sql.execute(
        "UPDATE runs SET status = 'pending', error = NULL, failure_category = NULL,"
        " failed_step = NULL, failed_call = NULL WHERE id = :id AND status = 'paused'",
        id=run_id,
    )
    if resumed:
        lifecycle.note(sql, run_id, times.now(), Level.INFO, f"{who} resumed the run")
    return bool(resumed)


def abandon(sql: Sql, run_id: int, who: str) -> bool:
    if runs.get(sql, run_id).status is not Status.PAUSED:
        return False
    now, reason = times.now(), f"Abandoned by {who}"
    lifecycle.note(sql, run_id, now, Level.WARNING, reason)
    lifecycle.finish(sql, run_id, RunFinished(Status.STOPPED, now, reason))
    return True
