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
    had_keys = os.path.lexists(home.public_key)
    home.create()
    aside = await asyncio.to_thread(restoring.restore, home, backup, Catalog(home).definitions)
    # Opening it also makes the side files, which those who may only read can't.
    async with Store(home) as store:
        runs, notice = await store.read(upkeep.run_count), await store.read(restored.notice)
    said = [f"Restored {words.count(runs, 'run')} from {backup}."]
    if aside:
        said.append(f"The store that was there is kept in {aside}.")
    if not had_keys:
        said.append(
            f"{home.path} had no keys, and has new ones. To show the backup's secrets and retry its"
            " runs, put the old secret.key, public.key and signing.key there first."
        )
    if notice:
        said.append("Queued runs are stopped, and scheduled retries cancelled.")
        said.append(". ".join(notice))
    return said
