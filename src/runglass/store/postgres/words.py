"""The word index as PostgreSQL's full-text search. The words are ours, so none is stemmed."""

from collections.abc import Callable, Collection, Mapping

from runglass.store.sql import Sql, number_list

# Within the limits of a tsvector, which are 2 KB a word and 1 MB in all.
_LONGEST_WORD = 1000
_LARGEST_ENTRY = 900_000
_ANY_WORD = "*"
"""Stands for the words of an entry that is too large. Every search reads such a document."""


def add(sql: Sql, entries: Mapping[int, bytes]) -> None:
    sql.execute(
        "INSERT INTO search_words SELECT id, array_to_tsvector(string_to_array(entry, ' '))"
        " FROM unnest(CAST(:ids AS bigint[]), string_to_array(:entries, '\n')) AS e (id, entry)"
        " WHERE entry != ''",
        ids=list(entries),
        entries=b"\n".join(map(_fitted, entries.values())).decode(),
    )


def _fitted(entry: bytes) -> bytes:
    if len(entry) > _LARGEST_ENTRY:
        return _ANY_WORD.encode()
    if len(entry) > _LONGEST_WORD:
        return b" ".join([word[:_LONGEST_WORD] for word in entry.split()])
    return entry


def remove(sql: Sql, entries: Mapping[int, Callable[[], bytes | None]]) -> None:
    sql.execute(f"DELETE FROM search_words WHERE id IN ({number_list(entries)})")


def holding(sql: Sql, words: Collection[bytes], low: int, high: int, limit: int) -> list[int]:
    every = " & ".join(f"'{word[:_LONGEST_WORD].decode()}'" for word in words)
    return sql.column(
        "SELECT id FROM search_words WHERE words @@ CAST(:query AS tsquery)"
        f" AND id BETWEEN {low:d} AND {high:d} LIMIT {limit:d}",
        query=f"{every} | '{_ANY_WORD}'",
    )


def kept(sql: Sql, ids: Collection[int]) -> dict[int, bytes]:
    rows = sql.rows(
        "SELECT id, array_to_string(tsvector_to_array(words), ' ') FROM search_words"
        f" WHERE id IN ({number_list(ids)})"
    )
    # Those that `_fitted` can't have changed.
    entries = {row_id: text.encode() for row_id, text in rows if text != _ANY_WORD}
    return {
        row_id: entry
        for row_id, entry in entries.items()
        if len(entry) < _LONGEST_WORD or max(map(len, entry.split())) < _LONGEST_WORD
    }


def merge(sql: Sql, *, everything: bool) -> bool:
    return False  # Autovacuum does that.


def clear(sql: Sql) -> None:
    sql.execute("DELETE FROM search_words")


def damage(sql: Sql) -> str | None:
    return None
