"""What a backup takes from the store that it replaces: all that says "this was sent already"."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from runglass.model.runs import SYNC_LEDGER
from runglass.model.status import Status
from runglass.store import cursors, ledger, marks, overlap, upkeep
from runglass.store.sql import Sql
from runglass.store.sqlite import salvage
from runglass.store.sqlite.pages import Pages

_COMPLETE = (Status.SUCCESS, Status.SKIPPED)
_RISING = (overlap.FORGOTTEN, cursors.PLACED, "cron/")
"""The marks of which the higher one holds."""


@dataclass(slots=True)
class Inherited:
    writes: int
    unfinished: list[int]
    """Later runs that left work undone, and that the backup can't retry."""
    is_whole: bool


@dataclass(slots=True)
class _Later:
    """Of the runs that the backup lacks, or has only as they were in mid-run."""

    unshared: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The ledgers that no run of the backup reads, each with its last run and that run's label."""
    reread: dict[str, tuple[int, str | None]] = field(default_factory=dict)
    """By sync, the first run that may have kept items for review, and the cursor that it found."""
    unfinished: list[int] = field(default_factory=list)
    last_queued: int = 0


def inherit(sql: Sql, pages: Pages) -> Inherited:
    old = salvage.Remains(pages, sql.connection.driver)
    first_new = 1 + sql.value(
        f"SELECT coalesce(max(seq), 0) FROM {salvage.SEQUENCES} WHERE name = 'runs'"
    )
    old_marks = _readable_marks(old)
    later = _later_runs(sql, old, old_marks)
    _take_cursors(sql, old, old_marks, later)
    writes, sent = _take_writes(sql, old, first_new, later.unshared)
    labels = {label["id"]: (label["name"], label["environment"]) for label in old.rows("labels")}
    for run_id, label in (later.unshared[book] for book in sent):
        if label in labels:
            overlap.mark_forgotten(sql, *labels[label], max(run_id, first_new))
    given = (row["seq"] for row in old.rows(salvage.SEQUENCES) if row["name"] == "runs")
    last_id = max(given, default=0)
    # A store that was begun afresh has low ids, and one that is itself an older backup is behind.
    last_queued = sql.value("SELECT coalesce(max(queued_at), 0) FROM runs")
    _take_marks(
        sql, old_marks, is_newer=last_id + 1 >= first_new or later.last_queued > last_queued
    )
    # An id in a ticket or a message must never come to mean another run.
    named = sql.value("SELECT coalesce(max(run_id), 0) FROM writes")
    salvage.reserve_ids(sql.connection.driver, "runs", max(named, last_id))
    return Inherited(writes, later.unfinished, old.is_whole)


def _later_runs(sql: Sql, old: salvage.Remains, old_marks: dict[str, Any]) -> _Later:
    later, known = _Later(), set(sql.column("SELECT DISTINCT ledger FROM runs"))
    for run in old.rows("runs"):
        later.last_queued = max(later.last_queued, run["queued_at"])
        if not (book := run["ledger"]):
            continue
        status = sql.value("SELECT status FROM runs WHERE uuid = :uuid", uuid=run["uuid"])
        if status == run["status"]:
            continue
        is_settled = run["resolved_at"] or run["status"] in _COMPLETE
        is_lost = False
        if not book.startswith(SYNC_LEDGER):
            if is_lost := book not in known:
                later.unshared[book] = run["id"], run["label_id"]
        elif not is_settled:
            details = json.loads(run["details"] or "{}")
            is_lost = details.get("input") and not status
            if _may_have_passed_items(sql, run, details):
                if run["id"] <= old_marks.get(cursors.PLACED + book, 0):
                    is_lost = True  # Going back would undo what a person has decided since.
                else:
                    later.reread.setdefault(book, (run["id"], details[cursors.STRETCH][0]))
        if is_lost and not (is_settled or run["retried_in"]):
            later.unfinished.append(run["id"])
    return later


def _may_have_passed_items(sql: Sql, run: dict[str, Any], details: dict[str, Any]) -> bool:
    """One that ended before the backup's cursor last moved is not later: the backup pruned it."""
    return (
        run["status"] == Status.WARNINGS
        and cursors.STRETCH in details
        and (run["finished_at"] or 0) >= cursors.moved_at(sql, run["ledger"])
    )


def _take_cursors(sql: Sql, old: salvage.Remains, old_marks: dict[str, Any], later: _Later) -> None:
    """No further back than needed, since pruning has forgotten the writes behind a cursor."""
    places = {row["ledger"]: (row["run_id"], row["cursor"]) for row in old.rows("cursors")}
    if not old.is_whole:
        return  # A run that was lost may have kept items for review.
    for name, time in old_marks.items():
        book = name.removeprefix(cursors.MOVED)
        if book != name and time > cursors.moved_at(sql, book):
            run_id, position = later.reread.get(book) or places.get(book) or (0, None)
            cursors.put(sql, book, run_id, position, time)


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


def _readable_marks(old: salvage.Remains) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in ((mark["name"], mark["value"]) for mark in old.rows("marks")):
        try:
            if name.startswith((*_RISING, cursors.MOVED)):
                found[name] = int(value)
            elif name.startswith("files/"):
                found[name] = _handled_files(value)
            elif name.startswith("writers/"):
                found[name] = _writers(value)
            elif name.startswith("deploy/"):
                found[name] = value
        except (ValueError, TypeError, AttributeError, KeyError):
            old.is_whole = False
    return found


def _take_marks(sql: Sql, old_marks: dict[str, Any], *, is_newer: bool) -> None:
    for name, theirs in old_marks.items():
        own = marks.get(sql, name)
        if name.startswith(_RISING):
            marks.put(sql, name, max(theirs, int(own or 0)))
        elif name.startswith("files/"):
            lists: dict[str, dict[str, Any]] = {}
            both = [*_handled_files(own or "{}"), *theirs]
            for time, host, file, stamp, content in sorted(both):
                lists.setdefault(host, {})[file] = stamp, content, time
            marks.put(sql, name, json.dumps(lists))
        elif name.startswith("writers/"):
            ours = _writers(own or "[]")
            marks.put(
                sql, name, json.dumps([*(ours | theirs if is_newer else theirs | ours).values()])
            )
        elif name.startswith("deploy/") and (is_newer or not own):
            marks.put(sql, name, theirs)


def _handled_files(mark: str) -> list[tuple[int, str, str, str, str]]:
    return [
        (int(time), host, file, stamp, content)
        for host, handled in json.loads(mark).items()
        for file, (stamp, content, time) in handled.items()
    ]


def _writers(mark: str) -> dict[str, Any]:
    """A sync's write steps, by the names under which its ledger knows them."""
    return {writer["name"]: writer for writer in json.loads(mark)}
