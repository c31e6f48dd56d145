"""Opening a database file, and bringing it to the current format."""

import os
import random
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from runglass.model.errors import StoreError

T = TypeVar("T")

MIGRATIONS = sorted((Path(__file__).parents[1] / "migrations").glob("*.sql"))
FORMAT_VERSION = len(MIGRATIONS)
WAL_LIMIT_BYTES = 16 * 1024 * 1024


def connect(path: Path, *, readonly: bool, patience: float) -> sqlite3.Connection:
    if not readonly and not path.exists():
        # SQLite gives its side files the mode of this one; the folder decides who gets in.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o660))
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode={'ro' if readonly else 'rw'}",
        uri=True,
        isolation_level=None,
        timeout=0,
        cached_statements=256,
    )
    try:
        when_unlocked(lambda: _prepare(connection, path, readonly), patience)
    except BaseException:
        connection.close()
        raise
    return connection


def when_unlocked(action: Callable[[], T], patience: float) -> T:
    """Retry at short random intervals. SQLite's own busy handler starves writers under load."""
    deadline = time.monotonic() + patience
    pause = 0.0005
    while True:
        try:
            return action()
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() > deadline:
                raise
        time.sleep(random.uniform(0, pause))
        pause = min(pause * 1.5, 0.01)


def is_busy(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


def _prepare(connection: sqlite3.Connection, path: Path, readonly: bool) -> None:
    version = _checked_version(connection, path)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute(f"PRAGMA journal_size_limit = {WAL_LIMIT_BYTES}").fetchall()
    if version == FORMAT_VERSION:
        return
    if readonly:
        raise StoreError(f"{path} needs an upgrade", "Open it once as a user who may write it.")
    connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    connection.execute("PRAGMA journal_mode = WAL").fetchall()
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        # Another process may have migrated while this one waited for the lock.
        for migration in MIGRATIONS[_checked_version(connection, path) :]:
            for statement in _statements(migration.read_text()):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _checked_version(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchall()[0][0]
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {version}, and this runglass reads up to {FORMAT_VERSION}",
            "Upgrade runglass. The store was not changed.",
        )
    return version


def _statements(script: str) -> Iterator[str]:
    # `executescript` would commit, and a migration must be one transaction.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
