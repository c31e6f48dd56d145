"""Failed runs by their cause, and what people have said about them."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from runglass.model.filters import Filter
from runglass.model.problems import Resolution
from runglass.model.runs import TRIAL_DETAILS
from runglass.store import history
from runglass.store.columns import numbers
from runglass.store.runs import without_details
from runglass.store.sql import Sql, number_list


class Group(NamedTuple):
    key: int | str
    """A cause's number, or a remote host."""
    remote: str | None
    runs: int
    unresolved: int
    first_seen: int
    last_seen: int
    causes: str
    """Their numbers, with commas between."""


class Hits(NamedTuple):
    """The runs of one cause, oldest first."""

    cause: int
    times: list[int]
    labels: list[int]


def groups(
    sql: Sql, wanted: Filter, limit: int, *, by_remote: bool, largest_first: bool
) -> list[Group]:
    key = "remote" if by_remote else "causes.id"
    order = "sum(runs) DESC" if largest_first else "sum(unresolved) > 0 DESC"
    rows = sql.rows(
        f"SELECT {key}, min(remote), sum(runs), sum(unresolved), min(earliest), max(latest),"
        " group_concat(cause) FROM (SELECT cause, count(*) AS runs,"
        "  count(*) - count(resolved_at) AS unresolved, min(queued_at) AS earliest,"
        f"  max(queued_at) AS latest FROM {_source(sql, wanted)} GROUP BY cause) AS found"
        f" JOIN causes ON causes.id = cause WHERE {key} IS NOT NULL GROUP BY {key}"
        f" ORDER BY {order}, max(latest) DESC, {key} DESC LIMIT :limit",
        limit=limit,
    )
    return [Group(*row) for row in rows]


def hits(sql: Sql, wanted: Filter, causes: Collection[int]) -> Iterator[Hits]:
    for cause, moments, labels in sql.rows(
        "SELECT cause, group_concat(queued_at), group_concat(label_id)"
        f" FROM {_source(sql, wanted, causes)} GROUP BY cause"
    ):
        times, label_ids = numbers(moments), numbers(labels)
        if (in_order := sorted(times)) != times:
            label_ids = [label for _, label in sorted(zip(times, label_ids, strict=True))]
        yield Hits(cause, in_order, label_ids)


def pipelines(sql: Sql) -> dict[int, tuple[str, str]]:
    """The name and the environment of each label."""
    return {row[0]: row[1:] for row in sql.rows("SELECT id, name, environment FROM labels")}


def latest(sql: Sql, wanted: Filter, moments: Collection[int]) -> dict[tuple[int, int], int]:
    """The last run of each cause at each of these moments."""
    selection = history.select(sql, wanted)
    selection.conditions.append(f"cause IS NOT NULL AND queued_at IN ({number_list(moments)})")
    rows = sql.rows(
        f"SELECT cause, queued_at, max(id) FROM {selection.source('runs_by_time')}"
        " GROUP BY cause, queued_at"
    )
    return {(cause, moment): run_id for cause, moment, run_id in rows}


def last_success(sql: Sql, name: str, environment: str) -> int | None:
    """When the pipeline's latest good run was triggered. A dry run proves nothing."""
    moment: int | None = sql.value(
        "SELECT max((SELECT queued_at FROM runs INDEXED BY runs_by_label"
        "  WHERE label_id = labels.id AND status = 'success'"
        f"  AND {without_details(*TRIAL_DETAILS)} ORDER BY queued_at DESC LIMIT 1))"
        " FROM labels WHERE name = :name AND environment = :environment",
        name=name,
        environment=environment,
    )
    return moment


def unresolved(sql: Sql, wanted: Filter, *, retryable: bool = False) -> list[int]:
    """Oldest first. With `retryable`, only the last of each line of retries."""
    last = "AND retried_in IS NULL" if retryable else ""
    return sql.column(
        f"SELECT id FROM {_source(sql, wanted)} AND resolved_at IS NULL {last}"
        " ORDER BY queued_at, id"
    )


def cause_of(sql: Sql, run_id: int) -> int | None:
    cause: int | None = sql.value("SELECT cause FROM runs WHERE id = :id", id=run_id)
    return cause


def extent(sql: Sql, cause: int) -> tuple[int, int]:
    """How many runs have this cause, and when the first was triggered."""
    runs, first = sql.rows(
        "SELECT count(*), min(queued_at) FROM runs INDEXED BY runs_by_cause WHERE cause = :cause",
        cause=cause,
    )[0]
    return runs, first


def resolution(sql: Sql, run_id: int) -> Resolution | None:
    row = sql.row(
        "SELECT resolved_at, resolved_by, resolution FROM runs"
        " WHERE id = :id AND resolved_at IS NOT NULL",
        id=run_id,
    )
    return Resolution(*row) if row else None


def resolve(sql: Sql, ids: Iterable[int], word: Resolution) -> tuple[int, int]:
    """Resolve failures, and those that they retried.

    Returns how many, and how many scheduled retries it cancelled: the work is no longer wanted.
    """
    chosen = (
        "id IN (WITH RECURSIVE line (id) AS ("
        f" SELECT id FROM runs WHERE id IN ({number_list(ids)}) UNION"
        " SELECT coalesce(retry_of, rerun_of) FROM runs JOIN line USING (id)) SELECT id FROM line)"
        " AND +cause IS NOT NULL AND resolved_at IS NULL"
    )
    cancelled = sql.execute(
        f"UPDATE runs SET next_retry_at = NULL WHERE {chosen} AND +next_retry_at IS NOT NULL"
    )
    resolved = sql.execute(
        "UPDATE runs SET resolved_at = :time, resolved_by = :author, resolution = :note"
        f" WHERE {chosen}",
        time=word.time,
        author=word.author,
        note=word.note,
    )
    return resolved, cancelled


def reopen(sql: Sql, ids: Iterable[int]) -> int:
    """Take back a person's word. What a retry resolved stays resolved."""
    return sql.execute(
        "UPDATE runs SET resolved_at = NULL, resolved_by = NULL, resolution = NULL"
        f" WHERE id IN ({number_list(ids)}) AND resolved_by IS NOT NULL"
    )


def _source(sql: Sql, wanted: Filter, causes: Collection[int] | None = None) -> str:
    selection = history.select(sql, wanted)
    selection.conditions.append("cause IS NOT NULL")
    if causes is not None:
        selection.conditions.append(f"cause IN ({number_list(causes)})")
    return selection.source("runs_by_cause")
