"""Storing runs that happened elsewhere. They leave nothing for a runner to act on."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from runglass.model import times
from runglass.model.operations import Write
from runglass.model.runs import Revision, Run
from runglass.store import definitions, ledger, outbox, runs, writer
from runglass.store.sql import Sql, number_list


@dataclass(slots=True)
class Totals:
    """What an exported run's events do not add up to, since bodies expire and people act."""

    data_bytes: int
    tokens: int | None
    ok_operations: int
    failed_operations: int
    unknown_writes: int
    resolved_at: int | None
    resolved_by: str | None
    resolution: str | None


def add(
    sql: Sql,
    uuid: str,
    batches: Iterable[writer.PackedBatch],
    totals: Totals | None = None,
    definition: Revision | None = None,
) -> tuple[Run, bool]:
    """The run, and whether it is new."""
    if existing := runs.by_uuid(sql, uuid):
        return existing, False
    run_id = apply_quietly(sql, batches)
    if totals:
        columns = ", ".join(f"{name} = :{name}" for name in asdict(totals))
        sql.execute(f"UPDATE runs SET {columns} WHERE id = :id", id=run_id, **asdict(totals))
    if definition:
        definitions.save_imported(sql, uuid, definition)
    return runs.get(sql, run_id), True


def apply_quietly(sql: Sql, batches: Iterable[writer.PackedBatch]) -> int:
    """Apply one run's batches, so that its end starts no pipeline and notifies nobody."""
    before = outbox.last_place(sql)
    run_id = writer.apply_all(sql, batches)[-1]
    assert run_id
    runs.set_details(sql, run_id, imported_at=times.now())
    sql.execute("DELETE FROM outbox WHERE id > :before", before=before)
    return run_id


def writes_behind(sql: Sql, run: Run) -> list[Write]:
    """The ledger's entries for a run and for those that it retries, oldest first."""
    identities = sql.column(
        "SELECT identity FROM writes WHERE ledger = :ledger AND state != 'enclosed'"
        f" AND run_id IN ({number_list(runs.lineage(sql, run))}) ORDER BY time, identity",
        ledger=run.ledger,
    )
    return [write for write in ledger.get(sql, run.ledger or "", identities) if write]
