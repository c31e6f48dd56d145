"""Runs made of traces. Unlike other runs they change after they end, as more spans arrive."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from runglass.model.events import RunQueued
from runglass.model.runs import Run
from runglass.store import imports, lifecycle, runs, search_index, writer
from runglass.store.sql import Sql


@dataclass(slots=True)
class Part:
    """A span or a log record. A span that only a record has mentioned has not arrived."""

    id: str
    step: int
    arrived: bool = True
    awaited_parent: str | None = None


@dataclass(slots=True)
class Stored:
    run: Run | None = None
    version: int = 0
    outline: bytes | None = None
    parts: dict[str, Part] = field(default_factory=dict)


@dataclass(slots=True)
class Growth:
    based_on: int
    """The version that it was worked out from."""
    outline: bytes
    parts: list[Part]
    batch: writer.PackedBatch
    announce: bool
    """This is the run's real end, which notifications should hear of."""


def stored(sql: Sql, wanted: Mapping[str, Collection[str]]) -> dict[str, Stored]:
    """For each run's UUID, what is stored of the run and of the parts that are asked for."""
    found = {}
    for uuid, ids in wanted.items():
        found[uuid] = trace = Stored(runs.by_uuid(sql, uuid), *_state(sql, uuid))
        for part_id in ids if trace.run else ():
            if row := sql.row(
                "SELECT step, arrived FROM trace_parts WHERE run_id = :run AND id = :id",
                run=trace.run and trace.run.id,
                id=part_id,
            ):
                trace.parts[part_id] = Part(part_id, row[0], bool(row[1]))
    return found


def existing(sql: Sql, uuids: Collection[str]) -> set[str]:
    return {uuid for uuid in uuids if _state(sql, uuid)[0]}


def grow(sql: Sql, growths: Sequence[Growth]) -> list[Run] | None:
    """The grown runs. None, with nothing changed, if another writer got to one of them first."""
    if any(_state(sql, growth.batch.run)[0] != growth.based_on for growth in growths):
        return None
    return [runs.get(sql, _grow(sql, growth)) for growth in growths]


def _state(sql: Sql, uuid: str) -> tuple[int, bytes | None]:
    row = sql.row(
        "SELECT version, outline FROM traces JOIN runs ON runs.id = run_id WHERE uuid = :uuid",
        uuid=uuid,
    )
    return (row[0], row[1]) if row else (0, None)


def _grow(sql: Sql, growth: Growth) -> int:
    batch = growth.batch
    if growth.based_on:
        _reopen(sql, batch.run, batch.small_events[RunQueued][0])
    run_id = writer.apply(sql, batch) if growth.announce else imports.apply_quietly(sql, [batch])
    assert run_id
    sql.execute(
        "INSERT INTO traces VALUES (:run, :version, :outline) ON CONFLICT (run_id)"
        " DO UPDATE SET version = excluded.version, outline = excluded.outline",
        run=run_id,
        version=growth.based_on + 1,
        outline=growth.outline,
    )
    parts = [{"run": run_id, **asdict(part)} for part in growth.parts]
    if growth.based_on:
        sql.execute_many(
            "UPDATE steps SET parent = :step WHERE run_id = :run AND number IN (SELECT step FROM"
            " trace_parts INDEXED BY trace_orphans WHERE run_id = :run AND awaited_parent = :id)",
            parts,
        )
    sql.execute_many(
        "INSERT INTO trace_parts VALUES (:run, :id, :step, :arrived, :awaited_parent)"
        " ON CONFLICT (run_id, id) DO UPDATE"
        " SET arrived = excluded.arrived, awaited_parent = excluded.awaited_parent",
        parts,
    )
    return run_id


def _reopen(sql: Sql, uuid: str, queued: RunQueued) -> None:
    """A span that came late may be the one that names the run, or that started it."""
    run_id, former = sql.rows("SELECT id, label_id FROM runs WHERE uuid = :uuid", uuid=uuid)[0]
    search_index.forget_runs(sql, [run_id])
    sql.execute(
        "UPDATE runs SET sequence = 0, label_id = :label, queued_at = :time, started_at = :time"
        " WHERE uuid = :uuid",
        uuid=uuid,
        label=lifecycle.label_id(sql, queued),
        time=queued.time,
    )
    if not sql.row("SELECT 1 FROM runs WHERE label_id = :label LIMIT 1", label=former):
        # Or the filter bar would go on offering a name that no run has.
        sql.execute("DELETE FROM tallies WHERE label_id = :label", label=former)
        sql.execute("DELETE FROM labels WHERE id = :label", label=former)
