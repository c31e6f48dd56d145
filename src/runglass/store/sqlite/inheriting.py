"""What a backup takes from the store that it replaces: all that says "this was sent already"."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from runglass.model.runs import SYNC_LEDGER
from runglass.model.status import Status
from runglass.store import ledger, marks, overlap, upkeep
from runglass.store.sql import Sql
from runglass.store.sqlite import salvage
from runglass.store.sqlite.pages import Pages

_COMPLETE = (Status.SUCCESS, Status.SKIPPED)


@dataclass(slots=True)
class Inherited:
    writes: int
    unfinished: list[int]
    """Later runs that left work undone, and that the backup can't retry."""
    is_whole: bool


@dataclass(slots=True)
class _Later:
    """Of the runs that the backup lacks."""

    unshared: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The ledgers that no run of the backup reads, each with its last run and that run's label."""
    reread: set[str] = field(default_factory=set)
    """The syncs whose cursor may have passed items kept for review, which must be read again."""
    unfinished: list[int] = field(default_factory=list)


def inherit(sql: Sql, pages: Pages) -> Inherited:
    old = salvage.Remains(pages, sql.connection.driver)
    first_new = 1 + sql.value(
        f"SELECT coalesce(max(seq), 0) FROM {salvage.SEQUENCES} WHERE name = 'runs'"
    )
    later = _later_runs(sql, old)
    writes, sent = _take_writes(sql, old, first_new, later.unshared)
    labels = {label["id"]: (label["name"], label["environment"]) for label in old.rows("labels")}
    for run_id, label in (later.unshared[book] for book in sent):
        if label in labels:
            overlap.mark_forgotten(sql, *labels[label], max(run_id, first_new))
    _take_marks(sql, old)
    for cursor in list(old.rows("cursors")):
        if old.is_whole and cursor["run_id"] >= first_new and cursor["ledger"] not in later.reread:
            ledger.save_cursor(sql, cursor["ledger"], cursor["run_id"], cursor["cursor"])
    _reserve_ids(sql, old)
    return Inherited(writes, later.unfinished, old.is_whole)


def _later_runs(sql: Sql, old: salvage.Remains) -> _Later:
    later, known = _Later(), set(sql.column("SELECT DISTINCT ledger FROM runs"))
    for run in old.rows("runs"):
        book = run["ledger"]
        if not book or sql.row("SELECT 1 FROM runs WHERE uuid = :uuid", uuid=run["uuid"]):
            continue
        is_over = run["retried_in"] or run["resolved_at"] or run["status"] in _COMPLETE
        if book.startswith(SYNC_LEDGER):
            if not is_over and (run["status"] == Status.WARNINGS or run["retry_of"]):
                later.reread.add(book)
        elif book not in known:
            later.unshared[book] = run["id"], run["label_id"]
            later.unfinished += [] if is_over else [run["id"]]
    return later


def _take_writes(
    sql: Sql, old: salvage.Remains, first_new: int, unshared: Collection[str]
) -> tuple[int, set[str]]:
    """Returns how many were new, and those of the `unshared` ledgers that sent anything."""
    sent: set[str] = set()

    def entries() -> Iterator[dict[str, Any]]:
        for write in old.rows("writes"):
            if write["ledger"] not in unshared:
                # Under an id that no run here has, whose payloads would pass for its result.
                yield write | {
                    "run_id": max(write["run_id"], first_new),
                    "call": None,
                    "state": "unknown" if write["state"] == "intended" else write["state"],
                }
            elif write["state"] not in ("rejected", "enclosed"):
                sent.add(write["ledger"])

    columns = upkeep.columns(sql)["writes"]
    taken = sql.connection.driver.executemany(
        f"INSERT INTO writes ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"
        f" ON CONFLICT DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns)}"
        " WHERE state != 'done' AND (excluded.state = 'done' OR excluded.time > time)",
        entries(),
    ).rowcount
    for book in sql.column("SELECT DISTINCT ledger FROM runs WHERE unknown_writes > 0"):
        ledger.recount(sql, book)
    return taken, sent


def _take_marks(sql: Sql, old: salvage.Remains) -> None:
    for name, value in ((mark["name"], mark["value"]) for mark in old.rows("marks")):
        own = marks.get(sql, name)
        try:
            if name.startswith("files/"):
                lists = json.loads(own or "{}")
                for host, handled in json.loads(value).items():
                    lists[host] = lists.get(host, {}) | handled
                marks.put(sql, name, json.dumps(lists))
            elif name.startswith(overlap.FORGOTTEN):
                marks.put(sql, name, max(int(value), int(own or 0)))
        except (ValueError, TypeError, AttributeError):
            old.is_whole = False


def _reserve_ids(sql: Sql, old: salvage.Remains) -> None:
    """An id in a ticket or a message must never come to mean another run."""
    given = (row["seq"] for row in old.rows(salvage.SEQUENCES) if row["name"] == "runs")
    named = sql.value("SELECT coalesce(max(run_id), 0) FROM writes")
    salvage.reserve_ids(sql.connection.driver, "runs", max([named, *given]))
