"""Putting another file in the store's place, while nobody uses it. The old one is kept."""

import fcntl
import os
import shlex
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from runglass.config.home import Home
from runglass.model import times
from runglass.model.errors import StoreError
from runglass.store.sql import Sql
from runglass.store.sqlite import files
from runglass.store.sqlite.connection import SqliteConnection
from runglass.store.sqlite.pages import Pages

# Every connection holds a lock among these bytes for as long as it is open.
_LOCK_START, _LOCK_BYTES = 0x4000_0000, 512
_PATIENCE_SECONDS = 5.0


def require_sole_writer(home: Home, verb: str, done: str) -> None:
    """It works by path, so whoever else could change a folder could lead it to other files."""
    for folder in (home.path, home.store):
        status, name = folder.stat(), shlex.quote(str(folder))
        if status.st_uid != os.geteuid():
            raise StoreError(f"Only the owner of {folder} may {verb} its store")
        if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise StoreError(
                f"Other users can write in {folder}, so the store was not {done}",
                f"Lock them out first: chmod go-w {name}. Afterwards: chmod g+w {name}",
            )


def _no_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW)


@contextmanager
def others_locked_out(home: Home, done: str) -> Iterator[Pages]:
    """Gives the store's pages, since closing a connection to it would drop the lock."""
    with open(home.database, "r+b", opener=_no_link) as file, ExitStack() as held:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not _lock(home, file.fileno()):
            if time.monotonic() > deadline:
                raise in_use(home, done)
            time.sleep(0.05)
        log = None
        with suppress(FileNotFoundError):
            path = files.log_of(home.database)
            log = held.enter_context(open(path, "rb", opener=_no_link)).fileno()
        yield Pages(file.fileno(), log)


def in_use(home: Home, done: str) -> StoreError:
    return StoreError(
        f"{home.database} is in use, so it was not {done}",
        "Stop serve, the explorers and any recorded jobs, and try again.",
    )


def _lock(home: Home, database: int) -> bool:
    with suppress(BlockingIOError, PermissionError):
        fcntl.lockf(database, fcntl.LOCK_EX | fcntl.LOCK_NB, _LOCK_BYTES, _LOCK_START)
        return os.path.samestat(os.fstat(database), home.database.stat())
    return False


@contextmanager
def draft_in(folder: Path) -> Iterator[Home]:
    shutil.rmtree(folder, ignore_errors=True)
    try:
        folder.mkdir(0o700)
        (draft := Home(folder)).store.mkdir()
        yield draft
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def editing(draft: Home) -> Iterator[Sql]:
    """One transaction, after which all is in the file itself."""
    sql = Sql()
    with closing(SqliteConnection(draft, readonly=False, patience=0)) as connection:
        sql.connection = connection
        # A log would double the room that it needs, and a draft that fails is thrown away.
        sql.rows("PRAGMA journal_mode = MEMORY")
        with connection.driver:
            sql.execute("BEGIN")
            yield sql
        sql.rows("PRAGMA journal_mode = WAL")


def swap(home: Home, draft: Home, mode: int, group: int, label: str) -> Path | None:
    """The store's name leads to one file or the other at every moment.

    Returns the folder that keeps the old file and its log, if there was either.
    """
    draft.database.chmod(mode)
    with suppress(PermissionError):
        os.chown(draft.database, -1, group)
    aside = None
    if old := [path for path in (home.database, files.log_of(home.database)) if path.exists()]:
        aside = home.store / f"{label}-{times.iso(times.now()).replace(':', '')}"
        aside.mkdir(0o700)
        with suppress(PermissionError):
            os.chown(aside, -1, group)
        for path in old:
            (aside / path.name).hardlink_to(path)
        files.sync(aside)
    files.put_in_place(draft.database, home.database)
    return aside
