"""The database as a file: its size, its soundness, giving space back, and copying it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from runglass.config.home import Home
from runglass.store import schema
from runglass.store.database import LOCK_PATIENCE_SECONDS
from runglass.store.sql import Sql

_VACUUMED_PAGES = 512
_CHECKPOINT_PATIENCE_SECONDS = 2.0


def file_bytes(home: Home) -> int:
    """With the write-ahead log."""
    total = 0
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            total += Path(f"{home.database}{suffix}").stat().st_size
    return total


def used_bytes(sql: Sql) -> int:
    pages = sql.value("PRAGMA page_count") - sql.value("PRAGMA freelist_count")
    return int(pages * sql.value("PRAGMA page_size"))


def overwrite_deleted(sql: Sql) -> None:
    """Within pages that stay. Whole pages leave the file when it is vacuumed."""
    sql.rows("PRAGMA secure_delete = FAST")


def vacuum_some(sql: Sql) -> bool:
    """Returns whether no more can be given back."""
    before = sql.value("PRAGMA freelist_count")
    # Python's driver takes one step of this statement, and each step frees one page.
    for _ in range(min(before, _VACUUMED_PAGES)):
        sql.rows("PRAGMA incremental_vacuum(1)")
    return sql.value("PRAGMA freelist_count") in (0, before)


def checkpoint(home: Home) -> None:
    """Blocks. The file shrinks only once the log is written into it. Nobody is made to wait."""

    def attempt() -> None:
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
            busy = sqlite3.OperationalError("database is locked")
            busy.sqlite_errorcode = sqlite3.SQLITE_BUSY
            raise busy

    with closing(_connect(home)) as connection, suppress(sqlite3.OperationalError):
        schema.when_unlocked(attempt, _CHECKPOINT_PATIENCE_SECONDS)


def damage(sql: Sql) -> list[str]:
    return [line for line in sql.column("PRAGMA integrity_check(5)") if line != "ok"]


def run_count(sql: Sql) -> int:
    return int(sql.value("SELECT coalesce(sum(runs), 0) FROM tallies"))


def copy(home: Home, target: Path) -> None:
    """Blocks. All pages are read in one snapshot, which holds up no writer."""
    with (
        closing(_connect(home, readonly=True)) as source,
        closing(sqlite3.connect(target)) as copied,
    ):
        source.backup(copied)


def _connect(home: Home, *, readonly: bool = False) -> sqlite3.Connection:
    return schema.connect(home.database, readonly=readonly, patience=LOCK_PATIENCE_SECONDS)
