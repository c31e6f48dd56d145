"""The database's files on disk."""

import os
from pathlib import Path

PAGE_BYTES = 4096


def log_bytes(database: Path) -> int:
    try:
        return log_of(database).stat().st_size
    except FileNotFoundError:
        return 0


def log_of(database: Path) -> Path:
    return Path(f"{database}-wal")


def sync(path: Path) -> None:
    """A file, or the names in a folder. Never an open database: closing would drop its locks."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def put_in_place(draft: Path, database: Path) -> None:
    """Whole or not at all. SQLite would lay the log of an earlier file over the new one."""
    sync(draft)
    for path in (log_of(database), Path(f"{database}-shm")):
        path.unlink(missing_ok=True)
    draft.replace(database)
    sync(database.parent)
