"""What is kept about pipelines: their revisions, and which are paused."""

from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from runglass.model import times
from runglass.model.errors import NotFoundError
from runglass.model.masks import Mask
from runglass.model.runs import Revision, Run
from runglass.store.sql import Sql

IMPORTED = "imported:"


@dataclass(slots=True)
class SealedRevision:
    revision: Revision
    masks: list[Mask]
    sealed: bytes | None
    signature: str
    """Those of the users who have stored it, with a space between."""


def save(sql: Sql, draft: SealedRevision) -> int:
    """The number of this definition: the latest one's if nothing changed, else the next."""
    revision = draft.revision
    number, signatures, path, source = sql.row(
        "SELECT number, signature, path, source FROM revisions WHERE pipeline = :name"
        " ORDER BY number DESC LIMIT 1",
        name=revision.pipeline,
    ) or (0, "", None, None)
    if (path, source) == (revision.path, revision.source):
        if draft.signature in signatures.split():
            return int(number)
        # Behind a mask, only the signature could tell that nothing has changed.
        if not draft.masks:
            sql.execute(
                "UPDATE revisions SET signature = :signatures"
                " WHERE pipeline = :name AND number = :number",
                signatures=f"{signatures} {draft.signature}",
                name=revision.pipeline,
                number=number,
            )
            return int(number)
    _insert(sql, draft, revision.pipeline, number + 1)
    return int(number + 1)


def save_imported(sql: Sql, run_uuid: str, revision: Revision) -> None:
    """Under a name that no pipeline can have, and unsigned, so that nothing will execute it."""
    name = IMPORTED + run_uuid
    sql.execute("DELETE FROM revisions WHERE pipeline = :name", name=name)
    _insert(sql, SealedRevision(revision, [], None, ""), name, revision.number)


def shown_for(sql: Sql, run: Run) -> Revision | None:
    """The definition that a run had, here or in the home that exported it."""
    with suppress(NotFoundError):
        if run.is_imported:
            return replace(get(sql, IMPORTED + run.uuid).revision, pipeline=run.name)
        if run.revision is not None:
            return get(sql, run.name, run.revision).revision
    return None


def _insert(sql: Sql, draft: SealedRevision, name: str, number: int) -> None:
    revision = draft.revision
    sql.execute(
        "INSERT INTO revisions VALUES (:name, :number, :time, :path, :source, :masks, :sealed,"
        " :signature)",
        name=name,
        number=number,
        time=revision.created_at,
        path=revision.path,
        source=revision.source,
        masks=msgspec.msgpack.encode(draft.masks),
        sealed=draft.sealed,
        signature=draft.signature,
    )


def get(sql: Sql, name: str, number: int | None = None) -> SealedRevision:
    """One revision, or the latest."""
    row = sql.row(
        "SELECT number, created_at, path, source, masks, sealed, signature FROM revisions"
        " WHERE pipeline = :name AND number = coalesce(:number,"
        " (SELECT max(number) FROM revisions WHERE pipeline = :name))",
        name=name,
        number=number,
    )
    if row is None:
        raise NotFoundError(f"No definition of {name} is stored")
    masks = msgspec.msgpack.decode(row[4], type=list[Mask])
    return SealedRevision(Revision(name, *row[:4]), masks, *row[5:])


def paused(sql: Sql) -> set[str]:
    return set(sql.column("SELECT name FROM paused_pipelines"))


def set_paused(sql: Sql, name: str, is_paused: bool) -> None:
    if is_paused:
        sql.execute(
            "INSERT INTO paused_pipelines VALUES (:name, :now) ON CONFLICT DO NOTHING",
            name=name,
            now=times.now(),
        )
    else:
        sql.execute("DELETE FROM paused_pipelines WHERE name = :name", name=name)
