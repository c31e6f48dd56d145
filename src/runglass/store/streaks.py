"""What rules ask about a job's history: its failures in a row, and whether it ran at all."""

from collections.abc import Callable, Iterable

from runglass.model.runs import TRIAL_DETAILS, Run
from runglass.model.status import Status
from runglass.store.runs import without_details
from runglass.store.sql import Sql, number_list, word_list

_LONGEST = 1000
_REAL_RUNS = f"runs INDEXED BY runs_by_label WHERE {without_details(*TRIAL_DETAILS, 'imported')}"


def trouble_before(sql: Sql, run: Run) -> list[Status]:
    """How the job's runs have ended between its last success and this run, newest first."""
    labels = sql.column(
        "SELECT id FROM labels WHERE name = :name AND environment = :environment",
        name=run.name,
        environment=run.environment,
    )
    earlier = (
        f"{_REAL_RUNS} AND label_id IN ({number_list(labels)}) AND (queued_at, id) < (:t, :id)"
    )
    newest_first = "ORDER BY queued_at DESC, id DESC"
    here = {"t": run.queued_at, "id": run.id}
    success = sql.row(
        f"SELECT queued_at, id FROM {earlier} AND status = 'success' {newest_first} LIMIT 1", **here
    ) or (-1, 0)
    found = sql.column(
        f"SELECT status FROM {earlier} AND status IN ('failed', 'warnings')"
        f" AND (queued_at, id) > (:since, :since_id) {newest_first} LIMIT {_LONGEST}",
        since=success[0],
        since_id=success[1],
        **here,
    )
    return [Status(status) for status in found]


def labels_where(sql: Sql, covers: Callable[[str, str], bool]) -> list[int]:
    rows = sql.rows("SELECT id, name, environment FROM labels")
    return [label for label, name, environment in rows if covers(name, environment)]


def ran_between(sql: Sql, labels: Iterable[int], after: int, until: int) -> bool:
    started = word_list(set(Status) - {Status.SKIPPED, Status.PENDING})
    return bool(
        sql.row(
            f"SELECT 1 FROM {_REAL_RUNS} AND label_id IN ({number_list(labels)})"
            f" AND status IN ({started}) AND queued_at > :after AND queued_at <= :until LIMIT 1",
            after=after,
            until=until,
        )
    )
