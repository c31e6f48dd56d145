"""The history: filtered pages of runs, newest first, with their counts."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from runglass.model.filters import Filter, Term, is_run_id
from runglass.model.runs import Run
from runglass.model.status import ACTIVE, EXECUTING, RETRYABLE, Status
from runglass.store import runs
from runglass.store.sql import Bindings, Sql, number_list, word_list

Position = tuple[int, int]

BEFORE_ALL: Position = (-(2**62), 0)
"""As `newer_than`, it gives the oldest page."""

_MAX_PROBED_LABELS = 400
_MAX_SUBTRACTED_TERMS = 3
_LABEL_COLUMNS = {
    "pipeline": "name",
    "env": "lower(environment)",
    "group": "lower(group_name)",
    "kind": "kind",
    "trigger": "triggered_by",
}
_FAILURE = f"status IN ({word_list(RETRYABLE)})"
_STATES = {
    "unresolved": (RETRYABLE, f"{_FAILURE} AND resolved_at IS NULL"),
    "resolved": (RETRYABLE, f"{_FAILURE} AND resolved_at IS NOT NULL"),
    "active": (ACTIVE, f"status IN ({word_list(ACTIVE)})"),
    "retried": (RETRYABLE, f"{_FAILURE} AND retried_in IS NOT NULL"),
}


@dataclass(slots=True)
class Selection:
    """A filter as SQL over `runs`. Names are resolved to label ids first."""

    labels: list[int] | None = None
    statuses: set[str] = field(default_factory=lambda: set(Status))
    conditions: list[str] = field(default_factory=list)
    by_id: bool = False
    by_cause: bool = False
    by_state: bool = False

    def tallied(self) -> str:
        """The part of the condition that the tallies can answer."""
        parts = ["1 = 1"]
        if self.labels is not None:
            parts.append(f"label_id IN ({number_list(self.labels)})")
        if self.labels is not None or len(self.statuses) < len(Status):
            parts.append(self.of_statuses())
        return " AND ".join(parts)

    def of_statuses(self) -> str:
        return f"status IN ({word_list(map(Status, self.statuses))})"

    def source(self, index: str | None = None) -> str:
        """`runs … WHERE …`, on the index that finds a page soonest."""
        if self.by_cause:
            best = "runs_by_cause"
        elif self.by_state:
            best = "runs_by_status"
        elif self.labels is not None and len(self.labels) <= _MAX_PROBED_LABELS:
            best = "runs_by_label"
        else:
            best = "runs_by_status" if len(self.statuses) < len(Status) else "runs_by_time"
        hint = "" if self.by_id else f"INDEXED BY {index or best}"
        return f"runs {hint} WHERE {' AND '.join([self.tallied(), *self.conditions])}"


def page(
    sql: Sql,
    wanted: Filter,
    limit: int,
    *,
    older_than: Position | None = None,
    newer_than: Position | None = None,
) -> list[Run]:
    """The newest runs, or those nearest to a position on one side of it. Always newest first."""
    found = positions(sql, wanted, limit, older_than=older_than, newer_than=newer_than)
    return runs.get_many(sql, [run_id for _, run_id in found])


def positions(
    sql: Sql,
    wanted: Filter,
    limit: int,
    *,
    older_than: Position | None = None,
    newer_than: Position | None = None,
) -> list[Position]:
    """Where the runs of a `page` are, nearest first."""
    selection = select(sql, wanted)
    narrow(selection, older_than, newer_than)
    order = "ASC" if newer_than and not older_than else "DESC"
    return sql.rows(
        f"SELECT queued_at, id FROM {selection.source()}"
        f" ORDER BY queued_at {order}, id {order} LIMIT :limit",
        limit=limit,
    )


def count(sql: Sql, wanted: Filter, *, newer_than: Position | None = None) -> int:
    """How many runs match. With `newer_than`, a run's place in the list, which takes a scan."""
    excluding = [t for t in wanted.terms if t.negated and t.key in ("is", "problem", "remote")]
    if 0 < len(excluding) <= _MAX_SUBTRACTED_TERMS:
        # Those that such a term leaves out are few, and an index holds them.
        others = tuple(term for term in wanted.terms if term != excluding[0])
        left_out = (*others, Term(excluding[0].key, excluding[0].values))
        whole, part = (replace(wanted, terms=terms) for terms in (others, left_out))
        return count(sql, whole, newer_than=newer_than) - count(sql, part, newer_than=newer_than)
    selection = select(sql, wanted)
    narrow(selection, None, newer_than)
    if selection.conditions:
        return int(sql.value(f"SELECT count(*) FROM {selection.source()}"))
    return int(sql.value(f"SELECT sum(runs) FROM tallies WHERE {selection.tallied()}") or 0)


def position_at(sql: Sql, wanted: Filter, place: int) -> Position | None:
    """Where the `place`th matching run is, for a jump of the scrollbar. It takes a scan."""
    row = sql.row(
        f"SELECT queued_at, id FROM {select(sql, wanted).source('runs_by_time')}"
        " ORDER BY queued_at DESC, id DESC LIMIT 1 OFFSET :place",
        place=place,
    )
    return (row[0], row[1]) if row else None


def around(
    sql: Sql, wanted: Filter, anchor: Position | None, reach: int
) -> tuple[list[Run], list[Run]]:
    """Up to `reach` runs newer than a position, and as many from it on. None is the top."""
    if anchor is None:
        return [], page(sql, wanted, reach)
    moment, run_id = anchor
    return (
        page(sql, wanted, reach, newer_than=anchor),
        page(sql, wanted, reach, older_than=(moment, run_id + 1)),
    )


def fingerprint(sql: Sql) -> tuple[Any, ...]:
    """Differs once a run has been added, removed or given another status."""
    by_status = sql.rows("SELECT status, sum(runs) FROM tallies GROUP BY status ORDER BY 1")
    return sql.value("SELECT max(id) FROM runs"), *by_status, *sql.lost


def totals(sql: Sql, wanted: Filter, start: int, stop: int) -> dict[Status, int]:
    """Matching runs by status in a period, such as a day."""
    selection = select(sql, wanted)
    selection.conditions.append("queued_at >= :start AND queued_at < :stop")
    rows = sql.rows(
        f"SELECT {runs.shown_status(sql)}, count(*) FROM {selection.source()} GROUP BY 1",
        start=start,
        stop=stop,
    )
    return {Status(status): number for status, number in rows}


def known_values(sql: Sql) -> dict[str, list[str]]:
    """The names in use, by filter key, for completion and pickers."""
    return {
        key: sql.column(f"SELECT DISTINCT {column} FROM labels WHERE {column} != '' ORDER BY 1")
        for key, column in (("pipeline", "name"), ("env", "environment"), ("group", "group_name"))
    }


def select(sql: Sql, wanted: Filter) -> Selection:
    selection = Selection()
    words, terms = list(wanted.words), list(wanted.terms)
    for word in wanted.words:
        if is_run_id(word) and not _labels(sql, [word], []):
            words.remove(word)
            terms.append(Term("id", (word,)))
    label_terms = [term for term in terms if term.key in _LABEL_COLUMNS]
    if words or label_terms:
        selection.labels = _labels(sql, words, label_terms)
    for term in terms:
        _apply_run_term(selection, term)
        if term.key in ("problem", "remote"):
            _apply_cause_term(sql, selection, term)
    if sql.lost:
        _allow_for_lost_runs(selection, runs.shown_status(sql))
    if wanted.since is not None:
        selection.conditions.append(f"queued_at >= {wanted.since:d}")
    if wanted.until is not None:
        selection.conditions.append(f"queued_at < {wanted.until:d}")
    return selection


def _allow_for_lost_runs(selection: Selection, shown: str) -> None:
    tests = selection.conditions
    if len(selection.statuses) < len(Status):
        tests.append(Selection(statuses=selection.statuses).tallied())
        selection.statuses = selection.statuses | EXECUTING
    selection.conditions = [test.replace("status IN", f"{shown} IN") for test in tests]


def _apply_run_term(selection: Selection, term: Term) -> None:
    negation = "NOT " if term.negated else ""
    if term.key == "status":
        chosen = set(term.values)
        selection.statuses &= set(Status) - chosen if term.negated else chosen
    elif term.key == "id":
        selection.by_id |= not term.negated
        selection.conditions.append(f"id {negation}IN ({number_list(map(int, term.values))})")
    elif term.key == "is":
        states = [_STATES[value] for value in term.values]
        if not term.negated:
            selection.by_state = True
            selection.statuses &= {status for statuses, _ in states for status in statuses}
        selection.conditions.append(f"{negation}({' OR '.join(test for _, test in states)})")


def _apply_cause_term(sql: Sql, selection: Selection, term: Term) -> None:
    if term.key == "problem":
        causes = list(map(int, term.values))
    else:
        query = "SELECT id FROM causes WHERE remote = :host"
        hosts = (value.lower().encode(errors="replace").decode() for value in term.values)
        causes = [cause for host in hosts for cause in sql.column(query, host=host)]
    test = f"cause IS NOT NULL AND cause IN ({number_list(causes or [0])})"
    selection.by_cause |= not term.negated
    selection.conditions.append(f"NOT ({test})" if term.negated else test)


def _labels(sql: Sql, words: Iterable[str], terms: Iterable[Term]) -> list[int]:
    values = Bindings()
    conditions = [f"folded_name {values.containing(word)}" for word in words]
    for term in terms:
        column = _LABEL_COLUMNS[term.key]
        fold = "lower" if column.startswith("lower") else ""
        listed = ", ".join(f"{fold}({values.text(value)})" for value in term.values)
        conditions.append(f"{column} {'NOT ' if term.negated else ''}IN ({listed})")
    return sql.column(f"SELECT id FROM labels WHERE {' AND '.join(conditions)}", **values)


def narrow(selection: Selection, older_than: Position | None, newer_than: Position | None) -> None:
    for sign, position in (("<", older_than), (">", newer_than)):
        if position:
            moment, run_id = position
            selection.conditions.append(
                f"queued_at {sign}= {moment:d} AND (queued_at {sign} {moment:d}"
                f" OR id {sign} {run_id:d})"
            )
