"""Copying a whole store into an empty one, of either kind, and checking the copy."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from runglass.config.store_address import StoreAddress
from runglass.model.errors import InputError, RunglassError
from runglass.store import search_index, upkeep
from runglass.store.connection import Row
from runglass.store.database import connect
from runglass.store.sql import Sql

Report = Callable[[str, int, int], None]
"""Given what is being done, to how many rows so far, and of how many."""

_PAGE_ROWS = 2000
# Rows of these can be half a megabyte each.
_LARGE_ROWS = ("body_parts", "payload_chunks", "log_chunks", "traces")
_LARGE_PAGE_ROWS = 100
_INDEXED_AT_ONCE = 250


@dataclass(slots=True)
class _Digest:
    """Of a table's rows, in any order. It is compared only within one process."""

    rows: int = 0
    total: int = 0

    def add(self, page: list[Row]) -> None:
        self.rows += len(page)
        self.total += sum(map(hash, page))


def copy(source: StoreAddress, target: StoreAddress, report: Report) -> int:
    """Blocks, and returns the number of runs. The target gets one snapshot whole, or nothing."""
    old, new = Sql(), Sql()

    def into_target(_: Sql) -> int:
        if new.value("SELECT max(id) FROM runs"):
            raise InputError(f"{target} has runs already", "Copy into an empty store.")
        return _copy(old, new, report)

    def from_snapshot(_: Sql) -> int:
        return new.connection.write(into_target, new, synced=True)

    with (
        closing(connect(source, readonly=True)) as old.connection,
        closing(connect(target, readonly=False)) as new.connection,
    ):
        runs = old.connection.read(from_snapshot, old, long=False)
        new.connection.alone(new.connection.loading.finish, new)
    return runs


def _copy(old: Sql, new: Sql, report: Report) -> int:
    tables = upkeep.columns(old)
    tables["tallies"] = tables.pop("tallies")  # Last, since triggers add to it.
    counts = {table: old.value(f"SELECT count(*) FROM {table}") for table in tables}
    digests = {table: _Digest() for table in tables}
    total, loading = sum(counts.values()), new.connection.loading
    with loading.in_bulk(new, old.connection.loading.last_ids(old)):
        for table, columns in tables.items():
            new.execute(f"DELETE FROM {table}")
            for page in old.connection.loading.pages(old, table, columns, _page_rows(table)):
                digests[table].add(loading.insert(new, table, columns, page))
                report("Copying", sum(digest.rows for digest in digests.values()), total)
        _copy_words(old, new, counts["search_documents"], report)
    checked = 0
    for table, columns in tables.items():
        found = _Digest()
        for page in loading.pages(new, table, columns, _page_rows(table)):
            found.add(page)
            report("Verifying", checked := checked + len(page), total)
        if found != digests[table] or found.rows != counts[table]:
            raise RunglassError(f"The copy of {table} differs from it, so nothing was copied")
    return int(counts["runs"])


def _copy_words(old: Sql, new: Sql, total: int, report: Report) -> None:
    new.connection.words.clear(new)
    done = last = 0
    while entries := search_index.entries_after(old, last, _INDEXED_AT_ONCE):
        new.connection.words.add(new, entries)
        last = max(entries)
        report("Indexing", done := done + len(entries), total)


def _page_rows(table: str) -> int:
    return _LARGE_PAGE_ROWS if table in _LARGE_ROWS else _PAGE_ROWS
