"""Opening a database file, and bringing it to the current format."""

import fcntl
import os
import random
import sqlite3
import stat
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TypeVar

from runglass.model.errors import StoreDamagedError, StoreError
from runglass.store import versions
from runglass.store.sqlite import files

T = TypeVar("T")

WAL_LIMIT_BYTES = 16 * 1024 * 1024

_OF_A_NEW_FILE = (
    f"page_size = {files.PAGE_BYTES}",
    "auto_vacuum = INCREMENTAL",
    "journal_mode = MEMORY",
    "synchronous = OFF",
)


class NoSideFilesError(StoreError):
    """The -wal and -shm files are missing, and this user can't make them."""


class _SharedWriter(sqlite3.Connection):
    """Leaves the -wal and -shm files in place, since a user who may only read can't make them."""

    path: Path

    def close(self) -> None:
        # SQLite deletes them as the last connection closes, unless that one is read-only.
        with ExitStack() as last, suppress(sqlite3.Error):
            if self.total_changes:
                self.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            reader = sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)
            last.callback(reader.close)
            last.callback(super().close)
            reader.execute("PRAGMA user_version").fetchall()
        super().close()


def connect(path: Path, *, readonly: bool, patience: float) -> sqlite3.Connection:
    # Each try opens the file anew, since the lock may be that of a repair which replaces it.
    return when_unlocked(lambda: _open(path, readonly), patience)


def _open(path: Path, readonly: bool) -> sqlite3.Connection:
    if not os.path.lexists(path):
        _create(path, readonly)
    if not path.lstat().st_size:
        # SQLite would take it for a new database, and delete its log.
        raise StoreDamagedError("its file is empty", path)
    is_shared = path.parent.stat().st_mode & stat.S_IRWXG and not readonly
    if is_shared and os.path.lexists(journal := f"{path}-journal"):
        # Playing one back deletes any file that it names, and a group member could have left it.
        raise StoreError(f"{journal} was not made by runglass", "Move it out of that folder.")
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode={'ro' if readonly else 'rw'}",
        uri=True,
        isolation_level=None,
        timeout=0,
        cached_statements=256,
        factory=_SharedWriter if is_shared else sqlite3.Connection,
    )
    if isinstance(connection, _SharedWriter):
        connection.path = path
    try:
        _refuse_link(connection, path)
        _prepare(connection, path, readonly)
    except BaseException as error:
        sqlite3.Connection.close(connection)
        refused = isinstance(error, sqlite3.OperationalError) and not is_busy(error)
        if readonly and refused and _lacks_side_files(path):
            raise NoSideFilesError(
                f"{path} can't be read without its -wal and -shm files",
                "Any runglass command makes them, when a user who may write the store runs it.",
            ) from None
        raise
    return connection


def _create(path: Path, readonly: bool) -> None:
    if readonly:
        with suppress(FileNotFoundError):
            path.stat()  # It raises if the user may not look.
        raise StoreError(f"There is no store at {path}")
    # It appears complete, so an empty or bare file is always damage and never a new store.
    draft = path.with_suffix(".new")
    with ExitStack() as making:
        making.callback(os.close, folder := os.open(path.parent, os.O_RDONLY))
        fcntl.flock(folder, fcntl.LOCK_EX)
        if os.path.lexists(path):
            return
        making.callback(draft.unlink, missing_ok=True)
        draft.unlink(missing_ok=True)
        # SQLite gives its side files the mode of this one; the folder decides who gets in.
        os.close(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o660))
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            _refuse_link(connection, draft)
            for setting in _OF_A_NEW_FILE:
                connection.execute(f"PRAGMA {setting}").fetchall()
            _migrate(connection, draft)
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
        files.put_in_place(draft, path)
        files.sync(path.parent.parent)


def connect_frozen(path: Path) -> sqlite3.Connection:
    """It needs no side files, and sees no change: only for a file that has no log and no writer."""
    connection = sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, isolation_level=None)
    try:
        _refuse_link(connection, path)
        _prepare(connection, path, readonly=True)
    except BaseException:
        connection.close()
        raise
    return connection


def _refuse_link(connection: sqlite3.Connection, path: Path) -> None:
    """A group member could point it at another database. SQLite says which file it opened."""
    connection.text_factory = os.fsdecode
    opened = connection.execute("PRAGMA database_list").fetchall()[0][2]
    connection.text_factory = str
    if Path(opened) != path.parent.resolve() / path.name:
        raise StoreError(
            f"{path} is a link, which is not followed",
            "To keep the store on another disk, make the whole store folder a link.",
        )


def _lacks_side_files(path: Path) -> bool:
    return not all(Path(f"{path}{suffix}").exists() for suffix in ("-wal", "-shm"))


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
    code = getattr(error, "sqlite_errorcode", 0)
    # One who may only read gets this while a writer that has just come rebuilds the log's index.
    rebuilding = code in (sqlite3.SQLITE_READONLY_RECOVERY, sqlite3.SQLITE_READONLY_CANTINIT)
    return rebuilding or code & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


def _prepare(connection: sqlite3.Connection, path: Path, readonly: bool) -> None:
    version = checked_version(connection, path)
    if version < 1:
        raise StoreDamagedError("its format is not marked", path)
    connection.execute("PRAGMA synchronous = NORMAL")
    # On macOS a plain fsync leaves the data in the drive's cache.
    connection.execute("PRAGMA fullfsync = ON")
    connection.execute("PRAGMA cell_size_check = ON")
    connection.execute("PRAGMA trusted_schema = OFF")
    connection.execute(f"PRAGMA journal_size_limit = {WAL_LIMIT_BYTES}").fetchall()
    if not readonly:
        # A copy that another tool made may have lost this.
        connection.execute("PRAGMA journal_mode = WAL").fetchall()
    if version == versions.FORMAT_VERSION:
        return
    if readonly:
        raise StoreError(f"{path} needs an upgrade", "Open it once as a user who may write it.")
    _migrate(connection, path)


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        # Another process may have migrated while this one waited for the lock.
        version = checked_version(connection, path)
        for migration in versions.MIGRATIONS[version:]:
            try:
                for statement in versions.statements(migration.read_text()):
                    connection.execute(statement)
            except sqlite3.DatabaseError as error:
                if not version or is_busy(error):
                    raise
                raise StoreError(
                    f"Cannot upgrade {path} from format {version}: {error} ({migration.name})",
                    "The store was not changed, and the earlier runglass still reads it.",
                ) from error
        connection.execute(f"PRAGMA user_version = {versions.FORMAT_VERSION}")


def checked_version(connection: sqlite3.Connection, path: Path) -> int:
    return versions.checked(connection.execute("PRAGMA user_version").fetchall()[0][0], path)
