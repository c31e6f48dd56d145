"""The database as a file: its size, its soundness, giving space back, and copying it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from runglass.config.home import Home
from runglass.model.errors import StoreDamagedError
from runglass.store.database import LOCK_PATIENCE_SECONDS
from runglass.store.sql import Sql
from runglass.store.sqlite import files
from runglass.store.sqlite.connection import SqliteConnection

_VACUUMED_PAGES = 512
_CHECKPOINT_PATIENCE_SECONDS = 2.0


def total_bytes(sql: Sql) -> int:
    """With the write-ahead log."""
    database = sql.connection.home.database
    return database.stat().st_size + files.log_bytes(database)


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
    assert isinstance(sql.connection, SqliteConnection)
    sql.connection.empty_log(_CHECKPOINT_PATIENCE_SECONDS)


def require_in_place(sql: Sql) -> None:
    assert isinstance(sql.connection, SqliteConnection)
    sql.connection.require_in_place()


def damage(sql: Sql) -> list[str]:
    from runglass.store.sqlite.soundness import garbled

    return _broken_structure(sql.column("PRAGMA integrity_check(5)")) or garbled(sql)


def _broken_structure(report: list[str]) -> list[str]:
    return [line for line in "\n".join(report).splitlines() if not line.startswith(("ok", "***"))]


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
    source = SqliteConnection(home, readonly=True, patience=LOCK_PATIENCE_SECONDS)
    with closing(source), closing(sqlite3.connect(target)) as copied:

        def copy_soundly(_: Sql) -> None:
            source.driver.backup(copied)
            # Pages are copied unread, and a damaged copy must never replace a good one.
            report = [line for (line,) in copied.execute("PRAGMA quick_check(1)")]
            if broken := _broken_structure(report):
                raise StoreDamagedError(broken[0], home.database)

        source.alone(copy_soundly, Sql())
