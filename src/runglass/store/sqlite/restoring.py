"""Putting a backup in the store's place."""

import fcntl
import os
import shutil
import sqlite3
import stat
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from runglass.config.home import Home
from runglass.model.errors import InputError, StoreDamagedError, StoreError, StoreFullError
from runglass.store import presence, restored, upkeep
from runglass.store.sqlite import files, replacing
from runglass.store.sqlite.inheriting import Inherited, inherit
from runglass.store.sqlite.pages import Pages

_HEADER = b"SQLite format 3\0"


def restore(
    home: Home, backup: Path, pipelines: Collection[str]
) -> tuple[Path | None, Inherited | None]:
    """Blocks, and changes nothing until its last step.

    Returns where the old store is kept, and what was taken over from it.
    """
    try:
        replacing.require_sole_writer(home, "restore", "restored")
        # These may hold a file that was moved away, whose lock would not be found.
        if any(presence.living_here(home, role) for role in ("runner", "worker", "job")):
            raise replacing.in_use(home, "restored")
        with ExitStack() as held:
            # Whoever finds no store takes this lock to make one.
            held.callback(os.close, folder := os.open(home.store, os.O_RDONLY))
            fcntl.flock(folder, fcntl.LOCK_EX)
            old = None
            if os.path.lexists(home.database):
                old = held.enter_context(replacing.others_locked_out(home, "restored"))
            draft = held.enter_context(replacing.draft_in(home.store / "restoring"))
            inherited = _prepare(backup, draft, pipelines, old)
            status = os.fstat(folder)
            aside = replacing.swap(home, draft, _mode_in(status), status.st_gid, "replaced")
            return aside, inherited
    except OSError as error:
        hint = "It needs to read that file, and as much free room in the store's folder."
        raise StoreError(f"Cannot restore {backup}: {error.strerror}", hint) from None


def _prepare(
    backup: Path, draft: Home, pipelines: Collection[str], old: Pages | None
) -> Inherited | None:
    with backup.open("rb") as file:
        if file.read(len(_HEADER)) != _HEADER:
            raise InputError(f"{backup} is not a backup", "`runglass backup FILE` makes one.")
    shutil.copyfile(backup, draft.database)
    with suppress(FileNotFoundError):  # A store that was kept aside has its last runs there.
        shutil.copyfile(files.log_of(backup), files.log_of(draft.database))
    try:
        with replacing.editing(draft) as sql:
            if damage := upkeep.damage(sql):
                raise StoreDamagedError(damage[0], backup)
            restored.hold(sql, pipelines)
            restored.hold_newer(sql, ())
            return inherit(sql, old) if old else None
    except StoreFullError:
        raise
    except (StoreError, sqlite3.Error) as error:
        reason = error.message if isinstance(error, StoreError) else str(error)
        reason = reason.replace(str(draft.database), str(backup))
        raise InputError(f"Cannot restore {backup}: {reason}", "Nothing was changed.") from None


def _mode_in(folder: os.stat_result) -> int:
    """A folder that is shared with writers passes its group on, even while they are locked out."""
    return 0o660 if folder.st_mode & stat.S_ISGID else 0o600 | folder.st_mode & stat.S_IRGRP
