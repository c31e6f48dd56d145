"""Replacing a damaged store with what can be read of it. The damaged file is kept, unchanged."""

import fcntl
import os
import shlex
import shutil
import sqlite3
import stat
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from runglass.config.home import Home
from runglass.model import times
from runglass.model.errors import StoreError
from runglass.store import mending, upkeep
from runglass.store.sql import Sql
from runglass.store.sqlite import files, salvage
from runglass.store.sqlite.connection import SqliteConnection
from runglass.store.sqlite.pages import Pages

# Every connection holds a lock among these bytes for as long as it is open.
_LOCK_START, _LOCK_BYTES = 0x4000_0000, 512
_PATIENCE_SECONDS = 5.0


@dataclass(slots=True)
class Repair:
    aside: Path
    runs: int
    damaged: list[str]
    """The tables that may have lost rows."""
    mended: mending.Mended


def repair(home: Home) -> Repair:
    """Blocks. Until its last step it changes nothing, so it can always be tried again."""
    draft = Home(home.store / "repairing")
    try:
        _require_sole_writer(home)
        with ExitStack() as held:
            database = held.enter_context(open(home.database, "r+b", opener=_no_link)).fileno()
            _lock_out_others(home, database)
            held.callback(shutil.rmtree, draft.path, ignore_errors=True)
            log = None
            with suppress(FileNotFoundError):
                path = files.log_of(home.database)
                log = held.enter_context(open(path, "rb", opener=_no_link)).fileno()
            shutil.rmtree(draft.path, ignore_errors=True)
            draft.path.mkdir(0o700)
            draft.store.mkdir()
            runs, damaged, mended = _rebuild(Pages(database, log), draft)
            return Repair(_swap(home, draft, os.fstat(database)), runs, sorted(damaged), mended)
    except (OSError, sqlite3.Error) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        hint = "It needs to write the store's folder, and about as much free room as the store."
        raise StoreError(f"Cannot repair {home.database}: {reason}", hint) from None


def _require_sole_writer(home: Home) -> None:
    """It works by path, so whoever else could change a folder could lead it to other files."""
    for folder in (home.path, home.store):
        status, name = folder.stat(), shlex.quote(str(folder))
        if status.st_uid != os.geteuid():
            raise StoreError(f"Only the owner of {folder} may repair its store")
        if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise StoreError(
                f"Other users can write in {folder}, so the store was not repaired",
                f"Lock them out first: chmod go-w {name}. Afterwards: chmod g+w {name}",
            )


def _no_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW)


def _lock_out_others(home: Home, database: int) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(database, fcntl.LOCK_EX | fcntl.LOCK_NB, _LOCK_BYTES, _LOCK_START)
            if os.path.samestat(os.fstat(database), home.database.stat()):
                return
        time.sleep(0.05)
    raise StoreError(
        f"{home.database} is in use, so it was not repaired",
        "Stop serve, the explorers and any recorded jobs, and try again.",
    )


def _rebuild(pages: Pages, draft: Home) -> tuple[int, set[str], mending.Mended]:
    sql = Sql()
    with closing(SqliteConnection(draft, readonly=False, patience=0)) as connection:
        sql.connection, driver = connection, connection.driver
        # A log would double the room that it needs, and a draft that fails is thrown away.
        sql.rows("PRAGMA journal_mode = MEMORY")
        with driver:
            sql.execute("BEGIN")
            damaged = salvage.copy_rows(pages, driver)
            for table, columns in upkeep.columns(sql).items():
                if "run_id" in columns:
                    last = sql.value(f"SELECT max(run_id) FROM {table}")
                    salvage.reserve_ids(driver, "runs", last or 0)
            mended = mending.mend(sql, damaged)
        sql.rows("PRAGMA journal_mode = WAL")
        return upkeep.run_count(sql), damaged - {salvage.SEQUENCES}, mended


def _swap(home: Home, draft: Home, old: os.stat_result) -> Path:
    """The store's name leads to one file or the other at every moment."""
    draft.database.chmod(stat.S_IMODE(old.st_mode))
    aside = home.store / f"damaged-{times.iso(times.now()).replace(':', '')}"
    aside.mkdir(0o700)
    for path in (draft.database, aside):
        with suppress(PermissionError):
            os.chown(path, -1, old.st_gid)
    for path in (home.database, files.log_of(home.database)):
        with suppress(FileNotFoundError):
            (aside / path.name).hardlink_to(path)
    files.sync(aside)
    files.put_in_place(draft.database, home.database)
    return aside
