"""What the retention settings say is due to go. Nothing here changes the store."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from runglass.config.retention import FOREVER, Retention
from runglass.model.status import Kind
from runglass.store import upkeep
from runglass.store.needed import needed_runs
from runglass.store.sql import Sql, number_list

# An import is as old as its arrival, or last year's HAR file would go within the hour.
_AGED = "coalesce(CAST(json_extract(details, '$.imported_at') AS BIGINT), finished_at) < :before"
_SIZES = {
    "log_chunks": "length(text) + length(attributes)",
    "payload_chunks": "length(data)",
    "body_parts": "length(data)",
    "transactions": "length(detail) + length(url) + 100",
    "steps": "80",
}
_RUN_BYTES = 500
_OPERATION_BYTES = 60
_CHUNK = 5000


@dataclass(slots=True)
class Plan:
    runs: list[int] = field(default_factory=list)
    """In the order to delete them: a retry before the run that it retried."""
    for_size: int = 0
    """How many of them go only to meet the size budget."""
    records: list[int] = field(default_factory=list)
    """The runs that are past their age, and stay only for their operations."""
    contents: list[int] = field(default_factory=list)
    operations: list[int] = field(default_factory=list)
    """The runs that lose their bodies and payloads, and those that lose their operations."""
    notifications: int = 0
    spared: int = 0
    """Runs that are old enough, and still needed."""
    over_budget: int = 0
    """The bytes by which what can't be deleted exceeds the budget."""
    held_back: int = 0
    """By how long ages were counted short, because the clock has leapt."""


def plan(sql: Sql, retention: Retention, now: int) -> Plan:
    found = Plan(notifications=old_notifications(sql, now - retention.notifications))
    labels: dict[int | None, list[int]] = defaultdict(list)
    for label, name, kind in sql.rows("SELECT id, name, kind FROM labels"):
        labels[retention.age_of(name, Kind(kind))].append(label)
    for_good = number_list(labels.pop(FOREVER, ()))
    labels.pop(None, None)
    if not (labels or retention.bodies or retention.operations or retention.size):
        return found
    needed = needed_runs(sql)
    aged: dict[int, int | None] = {}
    for age, ids in labels.items():
        aged |= sql.rows(
            f"SELECT id, retried_in FROM runs WHERE label_id IN ({number_list(ids)}) AND {_AGED}",
            before=now - (age or 0),
        )
    idle = {n: then for n, then in aged.items() if n not in needed}
    due = _whole_chains(sql, idle)
    found.spared = len(aged) - len(due)
    if retention.operations:
        lasting = set(
            _among(sql, due, f"operations > 0 AND NOT {_AGED}", now - retention.operations)
        )
        found.runs = _whole_chains(sql, {n: idle[n] for n in due if n not in lasting})
        staying = sorted(set(due).difference(found.runs))
        found.records = _among(sql, staying, "json_extract(details, '$.record_expired') IS NULL")
    else:
        found.runs = due
    left_alone = needed | set(found.runs)
    if retention.bodies:
        held = (
            "(payloads > 0 OR transactions > 0) AND (json_extract(details, '$.contents_expired')"
            " IS NULL OR json_extract(details, '$.expiring') IS NOT NULL)"
        )
        found.contents = _aged(sql, held, now - retention.bodies, needed.union(due))
    if retention.operations:
        held = "EXISTS (SELECT 1 FROM operations WHERE run_id = runs.id)"
        found.operations = _aged(sql, held, now - retention.operations, left_alone)
    if retention.size and upkeep.used_bytes(sql) > retention.size:
        _fit(sql, found, retention.size, left_alone, for_good)
    return found


def old_notifications(sql: Sql, before: int) -> int:
    count: int = sql.value(
        "SELECT count(*) FROM notifications"
        " WHERE time < :before AND status NOT IN ('pending', 'running')",
        before=before,
    )
    return count


def names_of(sql: Sql, ids: list[int]) -> Counter[str]:
    names: Counter[str] = Counter()
    for start in range(0, len(ids), _CHUNK):
        names.update(
            sql.column(
                "SELECT name FROM runs JOIN labels ON labels.id = label_id"
                f" WHERE runs.id IN ({number_list(ids[start : start + _CHUNK])})"
            )
        )
    return names


def _among(sql: Sql, ids: list[int], condition: str, before: int = 0) -> list[int]:
    chunks = (number_list(ids[start : start + _CHUNK]) for start in range(0, len(ids), _CHUNK))
    return [
        run_id
        for chunk in chunks
        for run_id in sql.column(
            f"SELECT id FROM runs WHERE id IN ({chunk}) AND {condition}", before=before
        )
    ]


def _aged(sql: Sql, condition: str, before: int, left_alone: set[int]) -> list[int]:
    ids = sql.column(f"SELECT id FROM runs WHERE {_AGED} AND {condition}", before=before)
    return [run_id for run_id in ids if run_id not in left_alone]


def _whole_chains(sql: Sql, candidates: dict[int, int | None]) -> list[int]:
    """A run stays while its retry does: the plan of a further retry counts the writes of both."""
    last: dict[int, int] = {}
    for run_id in sorted(candidates, reverse=True):
        retry = candidates[run_id]
        if retry in last:
            last[run_id] = last[retry]
        elif not retry or not sql.row("SELECT 1 FROM runs WHERE id = :id", id=retry):
            last[run_id] = run_id
    return sorted(last, key=lambda run_id: (last[run_id], -run_id))


def _fit(sql: Sql, found: Plan, budget: int, left_alone: set[int], for_good: str) -> None:
    """Add the oldest runs to the plan, until what is left should fit."""
    weights: Counter[int] = Counter()
    for run_id, operations in sql.rows("SELECT id, operations FROM runs"):
        weights[run_id] = _RUN_BYTES + operations * _OPERATION_BYTES
    expiring, emptying, expired = set(found.contents), set(found.records), 0
    for table, size in _SIZES.items():
        for run_id, total in sql.rows(f"SELECT run_id, sum({size}) FROM {table} GROUP BY run_id"):
            is_content = table in ("payload_chunks", "body_parts")
            if (run_id in expiring and is_content) or (run_id in emptying and table != "steps"):
                expired += total
            else:
                weights[run_id] += total
    # Indexes and the space between rows are shared out in proportion.
    used = upkeep.used_bytes(sql)
    scale = used / max(1, weights.total() + expired)
    excess = used - budget - scale * (expired + sum(weights[run_id] for run_id in found.runs))
    rows = sql.rows(
        f"SELECT id, retried_in FROM runs WHERE NOT coalesce(label_id IN ({for_good}), FALSE)"
    )
    # Chains are worked out with the planned runs among them, since one may end in those.
    needed = left_alone.difference(found.runs)
    order = _whole_chains(sql, {run_id: then for run_id, then in rows if run_id not in needed})
    for run_id in order:
        if excess > 0 and run_id not in left_alone:
            found.runs.append(run_id)
            found.for_size += 1
            excess -= scale * weights[run_id]
    found.over_budget = max(0, round(excess))
    deleted = set(found.runs)
    found.records = [run_id for run_id in found.records if run_id not in deleted]
    found.contents = [run_id for run_id in found.contents if run_id not in deleted]
    found.operations = [run_id for run_id in found.operations if run_id not in deleted]
