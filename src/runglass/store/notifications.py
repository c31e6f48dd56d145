"""Notifications: adding them, listing them, and what was decided about each run."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from runglass.model.errors import NotFoundError
from runglass.model.filters import Term
from runglass.model.notifications import (
    GLOBAL_EVENTS,
    Attempt,
    Delivery,
    Event,
    Notification,
    NotificationFilter,
)
from runglass.store.columns import numbers
from runglass.store.sql import Bindings, Row, Sql, number_list

_FIELDS = [field.name for field in fields(Notification)]
_COLUMNS = [{"run": "run_id", "group": "group_name"}.get(name, name) for name in _FIELDS]
_ANY_TEXT = "(coalesce(pipeline, '') || ' ' || receiver || ' ' || rule || ' ' || group_name)"


def add(sql: Sql, drafts: Iterable[Notification]) -> list[int]:
    return [
        sql.value(
            f"INSERT INTO notifications (is_global, {', '.join(_COLUMNS[:-1])})"
            f" VALUES (:is_global, :{', :'.join(_FIELDS[:-1])}) RETURNING id",
            is_global=draft.event in GLOBAL_EVENTS,
            **{name: getattr(draft, name) for name in _FIELDS[:-1]},
        )
        for draft in drafts
    ]


def select(sql: Sql, condition: str, /, **values: Any) -> list[Notification]:
    rows = sql.rows(f"SELECT {', '.join(_COLUMNS)} FROM notifications WHERE {condition}", **values)
    return [_notification(row) for row in rows]


def get(sql: Sql, number: int) -> Notification:
    if found := select(sql, "id = :id", id=min(number, 2**62)):
        return found[0]
    raise NotFoundError(
        f"There is no notification {number}", "`runglass notifications ls` lists them."
    )


def get_many(sql: Sql, ids: Iterable[int]) -> list[Notification]:
    return select(sql, f"id IN ({number_list(ids)}) ORDER BY id")


def page(
    sql: Sql, wanted: NotificationFilter, limit: int, start: int = 0, before: int = 2**62
) -> list[Notification]:
    """Newest first."""
    condition, values = _where(wanted)
    order = "ORDER BY id DESC LIMIT :limit OFFSET :start"
    values |= {"limit": limit, "start": start, "before": before}
    return select(sql, f"{condition} AND id < :before {order}", **values)


def matching_ids(sql: Sql, wanted: NotificationFilter, limit: int = 2**62) -> list[int]:
    """Newest first."""
    condition, values = _where(wanted)
    joined = sql.value(
        f"SELECT group_concat(id) FROM (SELECT id FROM notifications WHERE {condition}"
        " ORDER BY id DESC LIMIT :limit) AS newest",
        limit=limit,
        **values,
    )
    return sorted(numbers(joined or ""), reverse=True)


def known_values(sql: Sql) -> dict[str, list[str]]:
    """Those of the latest notifications, for pickers and completion."""
    keys = ("receiver", "channel", "rule", "pipeline")
    rows = sql.rows(f"SELECT {', '.join(keys)} FROM notifications ORDER BY id DESC LIMIT 5000")
    return {key: sorted({row[n] for row in rows if row[n]}) for n, key in enumerate(keys)}


def attempts(sql: Sql, number: int) -> list[Attempt]:
    rows = sql.rows(
        "SELECT time, cause, duration_ms, error, response FROM delivery_attempts"
        " WHERE notification_id = :id ORDER BY id",
        id=number,
    )
    return [Attempt(*row) for row in rows]


def note_silence(sql: Sql, run_id: int, reason: str | None) -> None:
    """Why nobody was told of a run's latest event, or None if somebody was."""
    sql.execute("DELETE FROM silences WHERE run_id = :run", run=run_id)
    if reason:
        sql.execute(
            "INSERT INTO silences SELECT id, :reason FROM runs WHERE id = :run",
            run=run_id,
            reason=reason,
        )


def silence(sql: Sql, run_id: int) -> str | None:
    reason: str | None = sql.value("SELECT reason FROM silences WHERE run_id = :run", run=run_id)
    return reason


def _where(wanted: NotificationFilter) -> tuple[str, dict[str, Any]]:
    conditions = ["1 = 1"]
    values = Bindings(is_global=wanted.is_global, run=wanted.run)
    if wanted.is_global is not None:
        conditions.append("is_global = :is_global")
    if wanted.run is not None:
        conditions.append("run_id = :run")
    terms = wanted.terms
    values |= {"since": terms.since, "until": terms.until}
    conditions += ["time >= :since"] * (terms.since is not None)
    conditions += ["time < :until"] * (terms.until is not None)
    for term in (*terms.terms, *(Term("", (word,), False) for word in terms.words)):
        column = _COLUMNS[_FIELDS.index(term.key)] if term.key else _ANY_TEXT
        test = "instr({}, lower({})) > 0" if term.key in ("", "receiver") else "{} = lower({})"
        folded = f"lower(coalesce(CAST({column} AS TEXT), ''))"
        either = " OR ".join(test.format(folded, values.text(value)) for value in term.values)
        conditions.append(f"{'NOT ' * term.negated}({either})")
    return " AND ".join(conditions), values


def _notification(row: Row) -> Notification:
    found = Notification(*row)
    found.event, found.status = Event(found.event), Delivery(found.status)
    return found
