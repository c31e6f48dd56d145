"""The database as a file: its size, its soundness, giving space back, and copying it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from runglass.config.home import Home
from runglass.store.database import LOCK_PATIENCE_SECONDS
from runglass.store.sql import Sql
from runglass.store.sqlite import schema

_VACUUMED_PAGES = 512
_CHECKPOINT_PATIENCE_SECONDS = 2.0


def total_bytes(sql: Sql) -> int:
    """With the write-ahead log."""
    total = 0
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            total += Path(f"{sql.connection.home.database}{suffix}").stat().st_size
    return total


def used_bytes(sql: Sql) -> int:
    pages = sql.value("PRAGMA page_count") - sql.value("PRAGMA freelist_count")
    return int(pages * sql.value("PRAGMA page_size"))


def overwrite_deleted(sql: Sql) -> None:
    """Within pages that stay. Whole pages leave the file when it is vacuumed."""
    sql.rows("PRAGMA secure_delete = FAST")


def vacuum_some(sql: Sql) -> bool:
    before = sql.value("PRAGMA freelist_count")
    # Python's driver takes one step of this statement, and each step frees one page.
    for _ in range(min(before, _VACUUMED_PAGES)):
        sql.rows("PRAGMA incremental_vacuum(1)")
    return sql.value("PRAGMA freelist_count") in (0, before)


def settle(sql: Sql) -> None:
    """The file shrinks only once the log is written into it."""

    def attempt() -> None:
        sql.rows("PRAGMA wal_checkpoint(PASSIVE)")
        if sql.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            busy = sqlite3.OperationalError("database is locked")
            busy.sqlite_errorcode = sqlite3.SQLITE_BUSY
            raise busy

    with suppress(sqlite3.OperationalError):
        schema.when_unlocked(attempt, _CHECKPOINT_PATIENCE_SECONDS)


def damage(sql: Sql) -> list[str]:
    return [line for line in sql.column("PRAGMA integrity_check(5)") if line != "ok"]


def columns(sql: Sql) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for table, column in sql.rows(
        "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
        " WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND t.name NOT LIKE 'search_words%'"
    ):
        found.setdefault(table, []).append(column)
    return found


def copy(home: Home, target: Path) -> None:
    """Blocks. All pages are read in one snapshot, which holds up no writer."""
    source = schema.connect(home.database, readonly=True, patience=LOCK_PATIENCE_SECONDS)
    with closing(source), closing(sqlite3.connect(target)) as copied:
        source.backup(copied)
