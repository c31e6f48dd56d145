"""Replacing a damaged store with what can be read of it. The damaged file is kept, unchanged."""

import sqlite3
import stat
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from runglass.config.home import Home
from runglass.model.errors import StoreError
from runglass.store import mending, upkeep
from runglass.store.sqlite import replacing, salvage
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
            pages = held.enter_context(replacing.others_locked_out(home, "repaired"))
            draft = held.enter_context(replacing.draft_in(home.store / "repairing"))
            runs, damaged, mended = _rebuild(pages, draft)
            old = home.database.lstat()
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
