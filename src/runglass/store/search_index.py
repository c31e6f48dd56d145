"""The search index: which documents hold which words. It lags, and a search reads the rest.

Each bulk table is indexed up to a watermark. Runs pass theirs into `search_waiting`, and stay
there until they have ended and are indexed.
"""

import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

from runglass.formats.searchable import index_entry
from runglass.store import marks, search_sources
from runglass.store.runs import IS_UNFINISHED
from runglass.store.search_sources import TABLES, Document, Source
from runglass.store.sql import Sql, number_list

_BATCH_DOCUMENTS = 250
_BATCH_ENTRY_BYTES = 64 * 1024
_FORGOTTEN = "search:forgotten"
_SOURCES = {table: source for source, table in TABLES.items()}
_ENDED = f"(status IS NULL OR NOT {IS_UNFINISHED})"


@dataclass(slots=True)
class Batch:
    """Entries that were worked out without the write lock, and what they bring up to date."""

    entries: dict[Document, bytes] = field(default_factory=dict)
    size: int = 0
    watermarks: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By table, where it was and where it gets to."""
    tickets: dict[int, int] = field(default_factory=dict)
    """By run. A run that changes gets a new ticket."""
    completed: list[int] = field(default_factory=list)

    def add(self, sql: Sql, document: Document) -> None:
        self.entries[document] = entry = _entry(sql, document)
        self.size += len(entry)

    @property
    def full(self) -> bool:
        return self.size >= _BATCH_ENTRY_BYTES or len(self.entries) >= _BATCH_DOCUMENTS


def watermark(sql: Sql, table: str) -> int:
    return int(marks.get(sql, f"search:{table}") or 0)


def prepare(sql: Sql) -> Batch | None:
    """The next little piece of work for `apply`, or None if all that can be indexed is."""
    batch = Batch()
    _prepare_runs(sql, batch)
    for source, table in TABLES.items():
        start = watermark(sql, table)
        for key, run_id, loose in sql.rows(
            f"SELECT id, run_id, {'loose' if source is Source.LOG else 0} FROM {table}"
            f" WHERE id > :start ORDER BY id LIMIT {0 if batch.full else _BATCH_DOCUMENTS}",
            start=start,
        ):
            if not loose:
                batch.add(sql, Document(run_id, source, key))
            batch.watermarks[table] = start, key
            if batch.full:
                break
    return batch if batch.watermarks or batch.tickets else None


def _prepare_runs(sql: Sql, batch: Batch) -> None:
    start = watermark(sql, "runs")
    waiting = sql.rows(
        "SELECT run_id, ticket FROM search_waiting LEFT JOIN runs ON id = run_id"
        f" WHERE {_ENDED} LIMIT {_BATCH_DOCUMENTS}"
    )
    if len(waiting) < _BATCH_DOCUMENTS and (
        later := sql.column(
            f"SELECT id FROM runs WHERE id > :start ORDER BY id LIMIT {4 * _BATCH_DOCUMENTS}",
            start=start,
        )
    ):
        batch.watermarks["runs"] = start, later[-1]
    for run_id, ticket in waiting:
        batch.tickets[run_id] = ticket
        done = {document for document, _, _ in _indexed_of_runs(sql, [run_id])}
        for document in search_sources.run_documents(sql, [run_id]):
            if batch.full:
                return
            if document not in done:
                batch.add(sql, document)
        batch.completed.append(ticket)


def apply(sql: Sql, batch: Batch) -> None:
    """Store a batch, without whatever has been changed, deleted or indexed since it was made."""
    if any(watermark(sql, table) != start for table, (start, _) in batch.watermarks.items()):
        return
    last = sql.value("SELECT coalesce(max(id), 0) FROM search_documents")
    sql.execute_many(
        "INSERT INTO search_documents (run_id, source, key, checksum)"
        " VALUES (:run, :source, :key, :checksum) ON CONFLICT DO NOTHING",
        [
            {"run": d.run_id, "source": int(d.source), "key": d.key, "checksum": zlib.crc32(entry)}
            for d, entry in _still_current(sql, batch).items()
        ],
    )
    added = _indexed(sql, f"search_documents AS d WHERE id > {last:d}")
    sql.connection.words.add(sql, {row_id: batch.entries[d] for d, row_id, _ in added})
    sql.execute(f"DELETE FROM search_waiting WHERE ticket IN ({number_list(batch.completed)})")
    for table, (start, end) in batch.watermarks.items():
        marks.put(sql, f"search:{table}", end)
        if table == "runs":
            _enlist(sql, f"id > {start:d} AND id <= {end:d}")


def _still_current(sql: Sql, batch: Batch) -> dict[Document, bytes]:
    tickets = number_list(batch.tickets.values())
    unchanged = set(sql.column(f"SELECT run_id FROM search_waiting WHERE ticket IN ({tickets})"))
    held: dict[Source, set[int]] = {}
    for source, table in TABLES.items():
        if keys := [document.key for document in batch.entries if document.source is source]:
            ids = number_list(keys)
            held[source] = set(sql.column(f"SELECT id FROM {table} WHERE id IN ({ids})"))
    return {
        d: entry
        for d, entry in batch.entries.items()
        if (d.key in held[d.source] if d.source in TABLES else d.run_id in unchanged)
    }


def entries_after(sql: Sql, row_id: int, limit: int) -> dict[int, bytes]:
    """What the index holds, by id, for building another like it."""
    first = f"SELECT id FROM search_documents WHERE id > {row_id:d} ORDER BY id LIMIT {limit:d}"
    indexed = _indexed(sql, f"search_documents AS d WHERE id IN ({first})")
    kept = sql.connection.words.kept(sql, [row_id for _, row_id, _ in indexed])
    return {row_id: kept.get(row_id) or _entry(sql, document) for document, row_id, _ in indexed}


def forget(sql: Sql, table: str, ids: Collection[int]) -> None:
    """Remove rows of a bulk table from the index. Call it before deleting them, in the same
    transaction. It reads them again, so pass no more than a few megabytes at once."""
    listed = number_list(ids)
    # The text of a part depends on its owner's media type, and on the part before it.
    dependants = {
        "transactions": "part.owner IN ('request', 'response') AND part.n = gone.n",
        "payload_chunks": "part.owner = 'payload'"
        " AND part.n >= gone.first_n AND part.n < gone.first_n + gone.payloads",
        "body_parts": "part.owner = gone.owner AND part.n = gone.n AND part.part = gone.part + 1",
    }
    if table in dependants:
        parts = sql.column(
            f"SELECT part.id FROM {table} AS gone CROSS JOIN body_parts AS part"
            f" ON part.run_id = gone.run_id AND {dependants[table]} WHERE gone.id IN ({listed})"
        )
        _remove(sql, _indexed_rows(sql, "body_parts", parts))
    _remove(sql, _indexed_rows(sql, table, ids))


def forget_runs(sql: Sql, run_ids: Collection[int]) -> None:
    """Call it before deleting or changing ended runs, their steps or their operations.

    Whatever is left of them is indexed again.
    """
    _remove(sql, _indexed_of_runs(sql, run_ids))
    _enlist(sql, f"id IN ({number_list(run_ids)}) AND id <= {watermark(sql, 'runs'):d}")


def shrink(sql: Sql) -> bool:
    """Forgotten words take up room until the index is merged. This does a little of that, and
    says whether there is more to do. All of it is rewritten only once a tenth is forgotten."""
    forgotten = int(marks.get(sql, _FORGOTTEN) or 0)
    held = f"SELECT 1 FROM search_documents LIMIT 1 OFFSET {10 * forgotten}"
    everything = bool(forgotten and not sql.row(held))
    if everything:
        marks.put(sql, _FORGOTTEN, 0)
    return sql.connection.words.merge(sql, everything=everything)


def rebuild(sql: Sql) -> None:
    """Empty the index. Searches stay complete while `indexer` fills it again."""
    sql.connection.words.clear(sql)
    sql.execute("DELETE FROM search_documents")
    sql.execute("DELETE FROM search_waiting")
    marks.forget_others(sql, "search:", set())


def check(sql: Sql) -> list[str]:
    """What is wrong with the index, in sentences; `rebuild` mends it. On SQLite it is a write."""
    problems = []
    if damage := sql.connection.words.damage(sql):
        problems.append(f"The search index is damaged: {damage}")
    for source, table in TABLES.items():
        if missing := sql.value(
            f"SELECT count(*) FROM {table} AS held WHERE id <= :end"
            f" {'AND loose = 0' if source is Source.LOG else ''} AND NOT EXISTS (SELECT 1"
            " FROM search_documents WHERE run_id = held.run_id AND source = :source"
            " AND key = held.id)",
            end=watermark(sql, table),
            source=int(source),
        ):
            problems.append(f"The search index lacks {missing:,} of the rows of {table}")
        if left := sql.value(
            "SELECT count(*) FROM search_documents WHERE source = :source"
            f" AND NOT EXISTS (SELECT 1 FROM {table} WHERE id = key)",
            source=int(source),
        ):
            problems.append(f"The search index still holds {left:,} deleted from {table}")
    return problems


_Indexed = tuple[Document, int, int]
"""A document with its id in the index and its entry's checksum."""


def _indexed_rows(sql: Sql, table: str, ids: Collection[int]) -> list[_Indexed]:
    return _indexed(
        sql,
        f"{table} AS held CROSS JOIN search_documents AS d ON d.run_id = held.run_id"
        f" AND source = {_SOURCES[table]:d} AND key = held.id"
        f" WHERE held.id IN ({number_list(ids)})",
    )


def _indexed_of_runs(sql: Sql, run_ids: Collection[int]) -> list[_Indexed]:
    return _indexed(
        sql,
        f"search_documents AS d WHERE run_id IN ({number_list(run_ids)})"
        f" AND source <= {Source.OPERATIONS:d}",
    )


def _indexed(sql: Sql, selection: str) -> list[_Indexed]:
    rows = sql.rows(f"SELECT d.run_id, source, key, d.id, checksum FROM {selection} ORDER BY d.id")
    return [(Document(row[0], Source(row[1]), row[2]), row[3], row[4]) for row in rows]


def _remove(sql: Sql, indexed: Iterable[_Indexed]) -> None:
    removed = {
        row_id: partial(_entry_if_same, sql, document, checksum)
        for document, row_id, checksum in indexed
    }
    if removed:
        sql.connection.words.remove(sql, removed)
        sql.execute(f"DELETE FROM search_documents WHERE id IN ({number_list(removed)})")
        marks.put(sql, _FORGOTTEN, int(marks.get(sql, _FORGOTTEN) or 0) + len(removed))


def _enlist(sql: Sql, condition: str) -> None:
    chosen = f"SELECT id FROM runs WHERE {condition}"
    sql.execute(f"DELETE FROM search_waiting WHERE run_id IN ({chosen})")
    sql.execute(f"INSERT INTO search_waiting (run_id) {chosen}")


def _entry(sql: Sql, document: Document) -> bytes:
    return index_entry(search_sources.whole_text(sql, document))


def _entry_if_same(sql: Sql, document: Document, checksum: int) -> bytes | None:
    entry = _entry(sql, document)
    return entry if zlib.crc32(entry) == checksum else None
