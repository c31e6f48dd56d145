"""Working memory on disk, so that a million items need no more RAM than a thousand."""

import sqlite3
from collections.abc import Iterator
from functools import cached_property


class Scratch:
    """A private temporary database. SQLite unlinks its file as soon as it is made."""

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        connection = sqlite3.connect("", check_same_thread=False)
        connection.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000;"
            "CREATE TABLE seen (key BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID;"
            "CREATE TABLE grouped (name TEXT, value BLOB);"
            "CREATE INDEX grouped_by_name ON grouped (name);"
        )
        return connection

    def occurrence(self, key: bytes) -> int:
        """1 the first time that it is given this key, then 2, and so on."""
        if self._connection.execute("INSERT OR IGNORE INTO seen VALUES (?, 1)", (key,)).rowcount:
            return 1
        counted = self._connection.execute(
            "UPDATE seen SET times = times + 1 WHERE key = ? RETURNING times", (key,)
        )
        return int(counted.fetchall()[0][0])

    def add(self, group: str, value: bytes) -> None:
        self._connection.execute("INSERT INTO grouped VALUES (?, ?)", (group, value))

    def groups(self) -> Iterator[str]:
        for (name,) in self._connection.execute("SELECT DISTINCT name FROM grouped ORDER BY 1"):
            yield name

    def members(self, group: str) -> Iterator[bytes]:
        query = "SELECT value FROM grouped WHERE name = ? ORDER BY rowid"
        for (value,) in self._connection.execute(query, (group,)):
            yield value

    def close(self) -> None:
        if "_connection" in vars(self):
            self._connection.close()
