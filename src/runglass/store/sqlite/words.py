"""The word index as an FTS5 table that keeps no text."""

import sqlite3
from collections.abc import Callable, Collection

from runglass.store.connection import Values
from runglass.store.sql import Sql

_MERGED_PAGES = 100


def add(sql: Sql, document: Values, entry: bytes) -> None:
    # No RETURNING: a statement that needs a savepoint makes FTS5 write out a segment.
    if sql.execute(
        "INSERT OR IGNORE INTO search_documents (run_id, source, key, checksum)"
        " VALUES (:run, :source, :key, :checksum)",
        **document,
    ):
        sql.execute(
            "INSERT INTO search_words (rowid, words) VALUES (last_insert_rowid(), :words)",
            words=entry.decode(),
        )


def remove(sql: Sql, row_id: int, entry: Callable[[], bytes | None]) -> None:
    # Deleting other words than were added would damage the index. Words left behind are
    # harmless, since the id is never used again.
    if (added := entry()) is not None:
        sql.execute(
            "INSERT INTO search_words (search_words, rowid, words) VALUES ('delete', :id, :words)",
            id=row_id,
            words=added.decode(),
        )


def holding(sql: Sql, words: Collection[bytes], low: int, high: int, limit: int) -> list[int]:
    return sql.column(
        "SELECT rowid FROM search_words(:query) WHERE rowid BETWEEN :low AND :high LIMIT :limit",
        query=" ".join(f'"{word.decode()}"' for word in words),
        low=low,
        high=high,
        limit=limit,
    )


def merge(sql: Sql, *, everything: bool) -> bool:
    # A negative number starts a merge of everything, which later calls go on with.
    pages = -_MERGED_PAGES if everything else _MERGED_PAGES
    before = sql.value("SELECT total_changes()")
    sql.execute(f"INSERT INTO search_words (search_words, rank) VALUES ('merge', {pages})")
    return bool(sql.value("SELECT total_changes()") - before > 1)


def clear(sql: Sql) -> None:
    sql.execute("INSERT INTO search_words (search_words) VALUES ('delete-all')")


def damage(sql: Sql) -> str | None:
    try:
        sql.execute("INSERT INTO search_words (search_words) VALUES ('integrity-check')")
    except sqlite3.DatabaseError as error:
        return str(error)
    return None
