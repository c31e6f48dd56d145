"""Does the chores of `serve` when none is alive, and exits. Its stdin is the chore's lock."""

import asyncio
import fcntl
import sys
from contextlib import suppress
from pathlib import Path

from runglass.config.home import Home
from runglass.config.settings import load_settings
from runglass.config.store_address import StoreAddress
from runglass.model.errors import InputError
from runglass.notify.notifier import Notifier
from runglass.store import deliveries, presence, shared_keys
from runglass.store.database import Store

_TICK_SECONDS = 0.1


async def _notify(store: Store) -> None:
    home, settings = store.home, load_settings(store.home)
    async with Notifier(store) as notifier:
        while store.address.exists() and not await store.read(presence.living, "serve"):
            with suppress(InputError):  # A bad edit keeps the old settings.
                settings = load_settings(home)
            await notifier.tick(settings)
            if not settings.notifications.groups:
                # What was pending is skipped, since its receivers are gone.
                await notifier.idle()
                if not await store.read(deliveries.due, 2**62):
                    return
            if not await store.read(deliveries.outstanding):
                # A run that ended just now saw the lock, and so started no helper of its own.
                fcntl.flock(sys.stdin, fcntl.LOCK_UN)
                if not await store.read(deliveries.outstanding):
                    return
                try:
                    fcntl.flock(sys.stdin, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return
            await asyncio.sleep(_TICK_SECONDS)


async def _prune(store: Store) -> None:
    from runglass.runner.pruning import prune

    await prune(store, load_settings(store.home).retention)


async def _run(chore: str, home: Home) -> None:
    if StoreAddress.of(home).exists():
        async with Store(home) as store:
            if not await store.read(shared_keys.is_guest):
                await {"notify": _notify, "prune": _prune}[chore](store)


if __name__ == "__main__":
    asyncio.run(_run(sys.argv[1], Home(Path(sys.argv[2]))))
