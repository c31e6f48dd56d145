"""Operations across runs: run by run as in the history, and the last of each run first."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from runglass.model.filters import Filter
from runglass.model.operations import ListedOperation, Outcome
from runglass.model.runs import Run
from runglass.store import history, operations, runs
from runglass.store.history import Position
from runglass.store.sql import Bindings, Sql, word_list

_STEP_COLUMNS = {"step": "name", "type": "type"}
_OWN_KEYS = {"status", "item", "error", *_STEP_COLUMNS}
_END = 2**62


class Share(NamedTuple):
    """The matching operations that one run had when they were counted."""

    queued_at: int
    run_id: int
    operations: int
    last_n: int

    @property
    def position(self) -> Position:
        return self.queued_at, self.run_id


@dataclass(slots=True)
class _Selection:
    runs: str
    """`runs … WHERE …`, for those that may have a matching operation."""
    operations: str
    """`operations … WHERE …`, to be narrowed to one run."""
    values: dict[str, Any]


def shares(
    sql: Sql,
    wanted: Filter,
    limit: int,
    *,
    older_than: Position | None = None,
    newer_than: Position | None = None,
) -> list[Share]:
    """The newest runs that have matching operations, between two positions."""
    chosen = _select(sql, wanted, older_than, newer_than)
    own = f"{chosen.operations} AND run_id = runs.id"
    rows = sql.rows(
        f"SELECT queued_at, id, (SELECT count(*) FROM {own}), (SELECT max(n) FROM {own})"
        f" FROM {chosen.runs} AND EXISTS (SELECT 1 FROM {own})"
        " ORDER BY queued_at DESC, id DESC LIMIT :limit",
        limit=limit,
        **chosen.values,
    )
    return [Share(*row) for row in rows]


def of_shares(
    sql: Sql, wanted: Filter, some: list[Share], skipped: int, limit: int
) -> list[ListedOperation]:
    """Their operations, without the first `skipped` of the first of them."""
    chosen, found = _select(sql, wanted), list[ListedOperation]()
    held = {run.id: run for run in runs.get_many(sql, [share.run_id for share in some])}
    for share in some:
        if run := held.get(share.run_id):
            found += _of_run(sql, chosen, run, share.last_n + 1, skipped, limit - len(found))
        skipped = 0
    return found


def page(
    sql: Sql, wanted: Filter, limit: int, after: tuple[int, int, int] | None = None
) -> list[ListedOperation]:
    """The first operations, or those after one's `position`."""
    chosen = _select(sql, wanted, (after[0], after[1] + 1) if after else None)
    found: list[ListedOperation] = []
    # A few runs at first, since one of them may fill the page.
    size, older_than = 2, None
    while len(found) < limit:
        source = _select(sql, wanted, older_than).runs if older_than else chosen.runs
        ids = sql.column(
            f"SELECT id FROM {source} AND EXISTS (SELECT 1 FROM {chosen.operations}"
            " AND run_id = runs.id) ORDER BY queued_at DESC, id DESC LIMIT :size",
            size=size,
            **chosen.values,
        )
        for run in runs.get_many(sql, ids):
            before = after[2] if after and after[1] == run.id else _END
            found += _of_run(sql, chosen, run, before, 0, limit - len(found))
            older_than = run.position
        if len(ids) < size:
            break
        size = min(4 * size, limit - len(found))
    return found


def _of_run(
    sql: Sql, chosen: _Selection, run: Run, before: int, skipped: int, limit: int
) -> list[ListedOperation]:
    if not limit:
        return []
    rows = sql.rows(
        f"SELECT name, type, page.* FROM (SELECT {', '.join(operations.COLUMNS)}"
        f" FROM {chosen.operations} AND run_id = :run AND n < :before"
        " ORDER BY n DESC LIMIT :limit OFFSET :skipped) AS page"
        " LEFT JOIN steps ON run_id = :run AND number = page.step ORDER BY n DESC",
        run=run.id,
        before=before,
        limit=limit,
        skipped=skipped,
        **chosen.values,
    )
    return [ListedOperation(run, row[0], row[1], operations.from_row(row[2:])) for row in rows]


def _select(
    sql: Sql, wanted: Filter, older_than: Position | None = None, newer_than: Position | None = None
) -> _Selection:
    about_runs = tuple(term for term in wanted.terms if term.key not in _OWN_KEYS)
    selection = history.select(sql, replace(wanted, terms=about_runs, since=None))
    history.narrow(selection, older_than, newer_than)
    outcomes, conditions, values = _own_conditions(wanted)
    if wanted.since is not None:
        # A run that began before the period may have worked into it.
        selection.conditions.append(f"coalesce(finished_at, {_END}) >= {wanted.since:d}")
    if Outcome.PROCESSED in outcomes:
        index, table = "runs_with_operations", "operations"
        selection.conditions.append("operations > 0")
    else:
        index, table = "runs_with_setbacks", "operations INDEXED BY operations_set_back"
        selection.conditions.append("operations > ok_operations")
        conditions.append("outcome != 'processed'")
    source = selection.source(None if selection.by_cause else index)
    return _Selection(source, f"{table} WHERE {' AND '.join(conditions)}", values)


def _own_conditions(wanted: Filter) -> tuple[set[str], list[str], dict[str, Any]]:
    outcomes: set[str] = set(Outcome)
    conditions, values = ["1 = 1"], Bindings()
    for term in wanted.terms:
        if term.key == "status":
            outcomes &= set(Outcome) - set(term.values) if term.negated else set(term.values)
        elif term.key in _STEP_COLUMNS:
            listed = ", ".join(f"lower({values.text(value)})" for value in term.values)
            conditions.append(
                f"{'NOT ' * term.negated}EXISTS (SELECT 1 FROM steps"
                " WHERE steps.run_id = operations.run_id AND number = step"
                f" AND lower({_STEP_COLUMNS[term.key]}) IN ({listed}))"
            )
        elif term.key in _OWN_KEYS:
            columns = ("item",) if term.key == "item" else ("error_type", "detail")
            tests = [
                f"coalesce({column}, '') {test}"
                for test in map(values.containing, term.values)
                for column in columns
            ]
            conditions.append(f"{'NOT ' * term.negated}({' OR '.join(tests)})")
    if len(outcomes) < len(Outcome):
        conditions.append(f"outcome IN ({word_list(map(Outcome, outcomes))})")
    if wanted.since is not None:
        conditions.append(f"time >= {wanted.since:d}")
    if wanted.until is not None:
        conditions.append(f"time < {wanted.until:d}")
    return outcomes, conditions, values
