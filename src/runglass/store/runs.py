"""Reading one run, its steps and its pipeline's score."""

import json
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from runglass.model.errors import InputError, NotFoundError, suggest
from runglass.model.filters import is_run_id
from runglass.model.runs import RUN_LEVEL, Run, Step
from runglass.model.status import ACTIVE, EXECUTING, Category, Kind, Priority, Status, Trigger
from runglass.store.sql import Row, Sql, number_list, word_list

PRIORITIES = tuple(Priority)
"""Stored as the index in this, so that the queue is in the order of its index."""

IS_EXECUTING = f"status IN ({word_list(EXECUTING)})"
IS_UNFINISHED = f"status IN ({word_list(ACTIVE | {Status.PAUSED})})"

SCORED_RUNS = 100

_LABEL_COLUMNS = {
    "name": "labels.name",
    "group": "nullif(labels.group_name, '')",
    "kind": "labels.kind",
    "environment": "labels.environment",
    "trigger": "labels.triggered_by",
}
_RUN_COLUMNS = ", ".join(_LABEL_COLUMNS.get(f.name, f"runs.{f.name}") for f in fields(Run))
_STEP_COLUMNS = [field.name for field in fields(Step)]


def select(sql: Sql, condition: str, /, **values: Any) -> list[Run]:
    """Runs by a condition (and order) written in this package."""
    rows = sql.rows(
        f"SELECT {_RUN_COLUMNS} FROM runs JOIN labels ON labels.id = runs.label_id"
        f" WHERE {condition}",
        **values,
    )
    found = [_run(row) for row in rows]
    for run in found if sql.lost else ():
        if (end := sql.lost.get(run.id)) and run.status in EXECUTING:
            run.status, run.error, run.failure_category = end.status, end.error, end.category
            run.finished_at = end.time
    return found


def shown_status(sql: Sql) -> str:
    """SQL for a run's status, in which one that is known to be lost has ended."""
    ends = "".join(f" WHEN {run_id:d} THEN '{end.status}'" for run_id, end in sql.lost.items())
    return (
        f"CASE (CASE WHEN {IS_EXECUTING} THEN id END){ends} ELSE status END" if ends else "status"
    )


def _run(row: Row) -> Run:
    run = Run(*row)
    run.kind, run.status, run.trigger = Kind(run.kind), Status(run.status), Trigger(run.trigger)
    run.priority = PRIORITIES[int(run.priority)]
    run.failure_category = Category(run.failure_category) if run.failure_category else None
    run.details = json.loads(row[-1]) if row[-1] else {}
    return run


def get(sql: Sql, run_id: int) -> Run:
    if found := select(sql, "runs.id = :id", id=run_id):
        return found[0]
    raise NotFoundError(f"There is no run {run_id}", "`runglass ls` lists the runs.")


def get_many(sql: Sql, ids: Iterable[int]) -> list[Run]:
    """Those that exist, newest first."""
    found = select(sql, f"runs.id IN ({number_list(ids)})")
    return sorted(found, key=lambda run: run.position, reverse=True)


def by_uuid(sql: Sql, uuid: str) -> Run | None:
    return next(iter(select(sql, "runs.uuid = :uuid", uuid=uuid)), None)


def resolve(sql: Sql, reference: str) -> Run:
    """The run that a person means by an id, `last` or `last-failed`."""
    word = reference.strip().lower().removeprefix("#")
    if is_run_id(word):
        return get(sql, int(word))
    if word == "last":
        # The last one recorded, which an import of old calls is too.
        run_id = sql.value("SELECT max(id) FROM runs")
    elif word == "last-failed":
        run_id = sql.value(
            f"SELECT id FROM runs WHERE {shown_status(sql)} = 'failed'"
            " ORDER BY queued_at DESC, id DESC LIMIT 1"
        )
    else:
        hint = suggest(word, ("last", "last-failed")) or ""
        nearest = f"{hint} " if hint.endswith("?") else ""
        raise InputError(
            f"{reference!r} is not a run", f"{nearest}Give an id, last or last-failed."
        )
    if run_id is None:
        raise NotFoundError("There are no runs yet" if word == "last" else "No run has failed")
    return get(sql, run_id)


def steps(sql: Sql, run: Run) -> list[Step]:
    """The run's steps. A run that started without any has one implicit step."""
    rows = sql.rows(
        f"SELECT {', '.join(_STEP_COLUMNS)} FROM steps WHERE run_id = :run ORDER BY number",
        run=run.id,
    )
    found = [Step(*row) for row in rows]
    for step in found:
        step.status = Status(step.status)
        if (end := sql.lost.get(run.id)) and step.status is Status.RUNNING:
            step.status, step.finished_at, step.error = end.status, end.time, end.error
    if found or run.started_at is None:
        return found
    implicit = Step(RUN_LEVEL, run.name, "run", run.status, items_out=run.payloads, error=run.error)
    implicit.started_at, implicit.finished_at = run.started_at, run.finished_at
    return [implicit]


def save_steps(sql: Sql, run_id: int, changed: Iterable[Step]) -> None:
    updates = ", ".join(f"{name} = excluded.{name}" for name in _STEP_COLUMNS[1:])
    sql.execute_many(
        f"INSERT INTO steps (run_id, {', '.join(_STEP_COLUMNS)})"
        f" VALUES (:run, :{', :'.join(_STEP_COLUMNS)})"
        f" ON CONFLICT (run_id, number) DO UPDATE SET {updates}",
        (
            {"run": run_id} | {name: getattr(step, name) for name in _STEP_COLUMNS}
            for step in changed
        ),
    )


def without_details(*keys: str) -> str:
    """A condition. Without the CASE, PostgreSQL takes it for rare, and sorts every run."""
    absent = " AND ".join(f"json_extract(details, '$.{key}') IS NULL" for key in keys)
    return f"CASE WHEN {absent} THEN TRUE END"


def set_details(sql: Sql, run_id: int, **changes: object) -> None:
    """A value of None removes its key."""
    details = json.loads(sql.value("SELECT details FROM runs WHERE id = :id", id=run_id) or "{}")
    kept = {key: value for key, value in details.items() if key not in changes}
    kept |= {key: value for key, value in changes.items() if value is not None}
    sql.execute("UPDATE runs SET details = :new WHERE id = :id", id=run_id, new=json.dumps(kept))


def score(sql: Sql, name: str) -> int | None:
    """The share of recent run time that was not spent on failed runs or repeated attempts."""
    labels = number_list(sql.column("SELECT id FROM labels WHERE name = :name", name=name))
    rows = sql.rows(
        "SELECT status, finished_at - started_at, wasted_ms FROM runs WHERE id IN ("
        f" SELECT id FROM runs INDEXED BY runs_by_label WHERE label_id IN ({labels})"
        "  AND status IN ('success', 'warnings', 'failed', 'stopped')"
        f" ORDER BY queued_at DESC, id DESC LIMIT {SCORED_RUNS})"
        " AND started_at IS NOT NULL AND coalesce(details, '') NOT LIKE '%\"imported\"%'"
    )
    total = lost = 0
    for status, duration, wasted in rows:
        duration = max(1, duration)
        total += duration
        lost += duration if status == Status.FAILED else min(wasted, duration)
    return round(100 * (total - lost) / total) if total else None


def latest_retry(sql: Sql, run: Run) -> Run:
    """The last that is still kept in the run's chain of retries, or else the run itself."""
    while (run.retried_in or 0) > run.id and (later := get_many(sql, [run.retried_in or 0])):
        run = later[0]
    return run


def lineage(sql: Sql, run: Run) -> list[int]:
    """The run, then the one that it retried or reran, and so on back to the original."""
    found = [run.id]
    earlier = run.retry_of or run.rerun_of
    while earlier and earlier not in found:
        found.append(earlier)
        earlier = sql.value(
            "SELECT coalesce(retry_of, rerun_of) FROM runs WHERE id = :id", id=earlier
        )
    return found
