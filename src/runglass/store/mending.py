"""Making salvaged rows agree with each other, and keeping what was lost from causing harm."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise

from runglass.model import times
from runglass.model.events import RunQueued
from runglass.model.logs import LogLine
from runglass.model.payloads import Payload
from runglass.model.runs import RUN_LEVEL, Run, Step
from runglass.model.status import Level, Status, Trigger
from runglass.model.transactions import BodyState, Request, Transaction
from runglass.store import (
    bodies,
    definitions,
    lifecycle,
    log_chunks,
    marks,
    outbox,
    payloads,
    pruning,
    queue,
    retry_times,
    runs,
    search_index,
    transactions,
)
from runglass.store.sql import Sql

LOST = "lost when the store was damaged"

# Without a row of one of these, a write might be sent or a run started for a second time.
_GUARDS = frozenset({"runs", "writes", "cursors", "marks", "paused_pipelines"})
_CONTENTS = frozenset(
    {"steps", "log_chunks", "payload_chunks", "transactions", "body_parts", "operations"}
)
_PAGE = 1000
_WHO = "A repair of the store"


@dataclass(slots=True)
class Mended:
    incomplete: list[int] = field(default_factory=list)
    """The runs that lost some of what they recorded."""
    paused: list[str] = field(default_factory=list)
    stopped: list[int] = field(default_factory=list)


def mend(sql: Sql, damaged: Collection[str]) -> Mended:
    """`damaged` are the tables that may have lost rows."""
    mended = Mended()
    _reconnect(sql)
    if "runs" in damaged:
        _raise_counts(sql)
    if not _CONTENTS.isdisjoint(damaged):
        last = 0
        while page := runs.select(
            sql, f"runs.id > :last ORDER BY runs.id LIMIT {_PAGE}", last=last
        ):
            mended.incomplete += [run.id for run in page if _fill_gaps(sql, run)]
            last = page[-1].id
    search_index.rebuild(sql)
    place = marks.get(sql, outbox.NOTIFIED)
    if "marks" in damaged or int(place or 0) > outbox.last_place(sql):
        pass_over_outbox(sql)  # Or the whole history would be announced again, and followed again.
    pending = sql.column("SELECT id FROM runs WHERE status = 'pending'")
    mended.stopped = sorted(set(pending).intersection(mended.incomplete))
    if not _GUARDS.isdisjoint(damaged):
        mended.stopped, mended.paused = pending, pipelines_that_ran(sql)
        cancel_retries(sql, _WHO)
    for name in mended.paused:
        definitions.set_paused(sql, name, True)
    stop_queued(sql, mended.stopped, _WHO)
    return mended


def pass_over_outbox(sql: Sql) -> None:
    """What has happened so far is neither announced nor followed."""
    for prefix in ("notify/", "followers"):
        marks.forget_others(sql, prefix, set())
    marks.put(sql, outbox.NOTIFIED, outbox.last_place(sql))


def pipelines_that_ran(sql: Sql) -> list[str]:
    names = sql.column(
        "SELECT pipeline FROM revisions UNION SELECT name FROM labels"
        " WHERE id IN (SELECT label_id FROM runs WHERE revision IS NOT NULL) ORDER BY 1"
    )
    return [name for name in names if not name.startswith(definitions.IMPORTED)]


def cancel_retries(sql: Sql, who: str) -> None:
    for run_id in sql.column("SELECT id FROM runs WHERE next_retry_at IS NOT NULL"):
        retry_times.cancel_retry(sql, run_id, f"Its retry was cancelled by {who.lower()}.")


def stop_queued(sql: Sql, ids: Collection[int], who: str) -> None:
    for run_id in ids:
        queue.request_stop(sql, run_id, who)


def _reconnect(sql: Sql) -> None:
    for table in pruning.tables_of_runs(sql):
        sql.execute(f"DELETE FROM {table} WHERE run_id NOT IN (SELECT id FROM runs)")
    sql.execute("UPDATE notifications SET run_id = NULL WHERE run_id NOT IN (SELECT id FROM runs)")
    sql.execute("UPDATE runs SET cause = NULL WHERE cause NOT IN (SELECT id FROM causes)")
    nameless = "FROM runs WHERE label_id NOT IN (SELECT id FROM labels)"
    # All are found first, since a new label may take the id of a lost one.
    for run_id, label in sql.rows(f"SELECT id, label_id {nameless}"):
        unnamed = RunQueued(f"unnamed-{label}", Trigger.MANUAL, 0, environment="unknown")
        sql.execute(
            "UPDATE runs SET label_id = :label WHERE id = :id",
            label=lifecycle.label_id(sql, unnamed),
            id=run_id,
        )


def _raise_counts(sql: Sql) -> None:
    """A count that the damage has lowered would hide what is still there."""
    for column, last, table in (
        ("log_lines", "first_line + lines", "log_chunks"),
        ("payloads", "first_n + payload_chunks.payloads - 1", "payload_chunks"),
        ("transactions", "n", "transactions"),
        ("operations", "n", "operations"),
    ):
        held = f"(SELECT coalesce(max({last}), 0) FROM {table} WHERE run_id = runs.id)"
        sql.execute(f"UPDATE runs SET {column} = {held} WHERE {column} < {held}")


def _fill_gaps(sql: Sql, run: Run) -> bool:
    """Stand-ins keep each line, payload and call at its number. Returns whether any was lost."""
    lost_data = [_fill_payloads(sql, run), _drop_partial_payloads(sql, run)]
    if any(lost_data):
        # No retry may take what is left for the whole.
        runs.set_details(sql, run.id, contents_expired=times.now(), expiring=[0, 0])
    others = [mend(sql, run) for mend in (_fill_log, _fill_calls, _fill_steps, _recount_operations)]
    if is_incomplete := any((*lost_data, *others)):
        lifecycle.note(sql, run.id, times.now(), Level.WARNING, f"Part of this run was {LOST}")
    return is_incomplete


def _gaps(held: list[tuple[int, ...]], start: int, stop: int) -> list[range]:
    """Between stretches, each of which is its first number and its length."""
    edges = pairwise([(start, 0), *held, (stop, 0)])
    return [gap for a, b in edges if (gap := range(a[0] + a[1], b[0]))]


def _fill_log(sql: Sql, run: Run) -> bool:
    held = sql.rows(
        "SELECT first_line, lines FROM log_chunks WHERE run_id = :id ORDER BY 1", id=run.id
    )
    if gaps := _gaps(held, 0, run.log_lines):
        sql.execute("UPDATE log_chunks SET loose = 0 WHERE run_id = :id", id=run.id)
    line = LogLine(run.started_at or run.queued_at, Level.WARNING, f"({LOST})")
    for gap in gaps:
        chunks = list(log_chunks.pack([line] * len(gap), final=True))
        log_chunks.append(sql, run.id, gap.start, chunks)
    return bool(gaps)


def _fill_payloads(sql: Sql, run: Run) -> bool:
    chunks = "FROM payload_chunks WHERE run_id = :id"
    held = sql.rows(f"SELECT first_n, payloads, step {chunks} ORDER BY 1", id=run.id)
    if not (gaps := _gaps(held, 1, run.payloads + 1)):
        return False
    rows = sql.rows(f"DELETE {chunks} RETURNING first_n, step, payloads, data", id=run.id)
    packed = [payloads.PackedPayloads(n, step, count, data, []) for n, step, count, data in rows]
    step_before = {first + count: step for first, count, step in held}
    for gap in gaps:
        step, state = step_before.get(gap.start, RUN_LEVEL), BodyState.EXPIRED
        lost = [Payload(b"", step, label=LOST, origin="lost", state=state, n=n) for n in gap]
        packed += payloads.pack(lost)
    for chunk in sorted(packed, key=lambda chunk: chunk.first_n):
        payloads.insert(sql, run.id, chunk)
    return True


def _drop_partial_payloads(sql: Sql, run: Run) -> bool:
    lost = False
    for start in range(0, 0 if run.details.get("contents_expired") else run.payloads, _PAGE):
        for item in payloads.page(sql, run.id, start, _PAGE):
            if len(item.data) < item.size:
                lost |= _drop_if_partial(sql, run, bodies.Owner.PAYLOAD, item.n, item.size)
    return lost


def _fill_calls(sql: Sql, run: Run) -> bool:
    held = sql.rows("SELECT n, 1 FROM transactions WHERE run_id = :id ORDER BY 1", id=run.id)
    lost = False
    for n, _ in () if run.details.get("contents_expired") else held:
        call = transactions.get(sql, run.id, n, limit=0)
        sides = {bodies.Owner.REQUEST: call.request, bodies.Owner.RESPONSE: call.response}
        for owner, side in sides.items():
            lost |= side is not None and _drop_if_partial(sql, run, owner, n, side.body.size)
    gaps, said = _gaps(held, 1, run.transactions + 1), f"This call was {LOST}"
    for n in (n for gap in gaps for n in gap):
        call = Transaction(Request("LOST", ""), run.queued_at, error=said, notes=[said], n=n)
        transactions.insert(sql, run.id, [transactions.pack(call)])
    return lost or bool(gaps)


def _drop_if_partial(sql: Sql, run: Run, owner: bodies.Owner, n: int, size: int) -> bool:
    """With a part missing, the rest would pass for the whole body."""
    parts = "FROM body_parts WHERE run_id = :id AND owner = :owner AND n = :n"
    held = sql.value(f"SELECT count(*) {parts}", id=run.id, owner=owner, n=n)
    if is_partial := held * bodies.PART_BYTES < size:
        sql.execute(f"DELETE {parts}", id=run.id, owner=owner, n=n)
    return bool(is_partial)


def _fill_steps(sql: Sql, run: Run) -> bool:
    named = " UNION ".join(
        f"SELECT step FROM {table} WHERE run_id = :id"
        for table in ("transactions", "payload_chunks", "operations")
    )
    held = sql.column("SELECT number FROM steps WHERE run_id = :id", id=run.id)
    lost = {*sql.column(named, id=run.id), run.failed_step or RUN_LEVEL} - {RUN_LEVEL, *held}
    stand_ins = [Step(n, f"step-{n}", "lost", Status.SKIPPED, error=LOST) for n in lost]
    runs.save_steps(sql, run.id, stand_ins)
    return bool(lost)


def _recount_operations(sql: Sql, run: Run) -> bool:
    held = sql.column("SELECT n FROM operations WHERE run_id = :id ORDER BY 1", id=run.id)
    if len(held) >= run.operations:
        return False
    sql.execute_many(
        "UPDATE operations SET n = :new WHERE run_id = :id AND n = :old",
        ({"id": run.id, "old": old, "new": new} for new, old in enumerate(held, 1) if old != new),
    )
    sql.execute("UPDATE runs SET operations = :held WHERE id = :id", held=len(held), id=run.id)
    return True
