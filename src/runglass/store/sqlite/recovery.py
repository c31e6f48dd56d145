"""Replacing a damaged store with what can be read of it. The damaged file is kept, unchanged."""

import os
import sqlite3
import stat
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from runglass.config.home import Home
from runglass.model.errors import StoreError
from runglass.store import mending, upkeep
from runglass.store.sqlite import files, replacing, salvage
from runglass.store.sqlite.pages import Pages


@dataclass(slots=True)
class Repair:
    aside: Path
    runs: int
    damaged: list[str]
    """The tables that may have lost rows."""
    mended: mending.Mended


def repair(home: Home) -> Repair:
    """Blocks. Until its last step it changes nothing, so it can always be tried again."""
    try:
        replacing.require_sole_writer(home, "repair", "repaired")
        with ExitStack() as held:
            database = held.enter_context(replacing.others_locked_out(home, "repaired"))
            log = None
            with suppress(FileNotFoundError):
                path = files.log_of(home.database)
                log = held.enter_context(open(path, "rb", opener=replacing.no_link)).fileno()
            draft = held.enter_context(replacing.draft_in(home.store / "repairing"))
            runs, damaged, mended = _rebuild(Pages(database, log), draft)
            old = os.fstat(database)
            aside = replacing.swap(home, draft, stat.S_IMODE(old.st_mode), old.st_gid, "damaged")
            assert aside
            return Repair(aside, runs, sorted(damaged), mended)
    except (OSError, sqlite3.Error) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        hint = "It needs to write the store's folder, and about as much free room as the store."
        raise StoreError(f"Cannot repair {home.database}: {reason}", hint) from None


def _rebuild(pages: Pages, draft: Home) -> tuple[int, set[str], mending.Mended]:
    with replacing.editing(draft) as sql:
        driver = sql.connection.driver
        damaged = salvage.copy_rows(pages, driver)
        for table, columns in upkeep.columns(sql).items():
            if "run_id" in columns:
                last = sql.value(f"SELECT max(run_id) FROM {table}")
                salvage.reserve_ids(driver, "runs", last or 0)
        mended = mending.mend(sql, damaged)
        return upkeep.run_count(sql), damaged - {salvage.SEQUENCES}, mended
