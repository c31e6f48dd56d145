"""Getting a damaged store back into use."""

import asyncio

from runglass.config.home import Home
from runglass.config.store_address import StoreAddress
from runglass.formats import words
from runglass.model.errors import InputError, StoreDamagedError
from runglass.store import search_index, upkeep
from runglass.store.database import Store
from runglass.store.sqlite import recovery

_LISTED = 10


async def repair(home: Home) -> list[str]:
    """Returns what was done, in sentences."""
    home.require_writable()
    if StoreAddress.of(home).url:
        raise InputError("Only the home's own file can be repaired", "Restore a backup instead.")
    if not await _is_damaged(home):
        return ["The store is sound, so it was left as it is."]
    done = await asyncio.to_thread(recovery.repair, home)
    said = [f"Saved {words.count(done.runs, 'run')}. The damaged file is kept in {done.aside}."]
    if done.damaged:
        said.append(f"These tables may have lost rows: {', '.join(done.damaged)}.")
    if incomplete := done.mended.incomplete:
        which = words.listed(incomplete, _LISTED)
        said.append(f"These runs lack some of what they recorded: {which}.")
    if stopped := done.mended.stopped:
        which = words.listed(stopped, _LISTED)
        said.append(f"These queued runs were stopped, and can be retried: {which}.")
    if paused := done.mended.paused:
        said.append(
            f"The record of what was already done may be incomplete, so a write could be sent"
            f" again. Scheduled retries are cancelled, and these are paused: {', '.join(paused)}."
            " Check each, then: runglass pipelines unpause NAME"
        )
    return said


async def _is_damaged(home: Home) -> bool:
    try:
        async with Store(home) as store:
            return bool(await store.scan(upkeep.damage) or await store.write(search_index.check))
    except StoreDamagedError:
        return True
