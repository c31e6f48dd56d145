"""Going back to a backup."""

import asyncio
import os
from pathlib import Path

from runglass.config.catalog import Catalog
from runglass.config.home import Home
from runglass.config.store_address import StoreAddress
from runglass.formats import words
from runglass.model.errors import InputError
from runglass.store import restored, upkeep
from runglass.store.database import Store
from runglass.store.sqlite import restoring
from runglass.store.sqlite.inheriting import Inherited

_LISTED_RUNS = 20


async def restore(home: Home, backup: Path) -> list[str]:
    """Returns what was done and what to do next, in sentences."""
    home.require_writable()
    if StoreAddress.of(home).url:
        raise InputError(
            "Only the home's own file can be restored",
            "Restore into a new --home that has the keys, and migrate that to an empty database.",
        )
    if not os.path.isfile(backup):  # noqa: PTH113
        raise InputError(f"There is no file {backup}")
    if os.path.exists(home.database) and backup.samefile(home.database):  # noqa: PTH110
        raise InputError(f"{backup} is the store itself")
    home.create()
    pipelines = Catalog(home).definitions
    aside, inherited = await asyncio.to_thread(restoring.restore, home, backup, pipelines)
    # Opening it also makes the side files, which those who may only read can't.
    async with Store(home) as store:
        runs, notice = await store.read(upkeep.run_count), await store.read(restored.notice)
        other_keys = await store.read(restored.key_notice)
    said = [f"Restored {words.count(runs, 'run')} from {backup}."]
    if aside:
        said.append(f"The store that was there is kept in {aside}.")
    if inherited:
        said += _about(inherited)
    if other_keys:
        said.append(". ".join(other_keys))
    if notice:
        said.append("Queued runs are stopped, and scheduled retries cancelled.")
        said.append(". ".join(notice))
    return said


def _about(inherited: Inherited) -> list[str]:
    said = []
    if inherited.writes:
        said.append(
            f"It knew of {words.count(inherited.writes, 'later write')}, now in the ledger."
        )
    if not inherited.is_whole:
        said.append("Part of it could not be read, so some later writes may be sent again.")
    if ids := inherited.unfinished:
        listed = ", ".join(map(str, ids[-_LISTED_RUNS:]))
        said.append(
            f"{words.count(len(ids), 'later run')} there left work undone, which the backup can't"
            f" retry: {'…, ' * (len(ids) > _LISTED_RUNS)}{listed}."
        )
    return said
