"""The word index as an FTS5 table that keeps no text."""

import sqlite3
from collections.abc import Callable, Collection, Mapping

from runglass.store.sql import Sql

_MERGED_PAGES = 100


def add(sql: Sql, entries: Mapping[int, bytes]) -> None:
    sql.execute_many(
        "INSERT INTO search_words (rowid, words) VALUES (:id, :words)",
        ({"id": row_id, "words": entries[row_id].decode()} for row_id in sorted(entries)),
    )


def remove(sql: Sql, entries: Mapping[int, Callable[[], bytes | None]]) -> None:
    for row_id, entry in entries.items():
        # Deleting other words than were added would damage the index. Words left behind are
        # harmless, since the id is never used again.
        if (added := entry()) is not None:
            sql.execute(
                "INSERT INTO search_words (search_words, rowid, words)"
                " VALUES ('delete', :id, :words)",
                id=row_id,
                words=added.decode(),
            )


def kept(sql: Sql, ids: Collection[int]) -> dict[int, bytes]:
    return {}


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
