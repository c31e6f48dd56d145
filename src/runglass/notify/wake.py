"""Starting the helper that delivers and prunes when no `serve` does.

Recorded jobs call this as they end, so it imports little, never waits and never raises.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from runglass.config.home import Home
from runglass.model.errors import StoreError
from runglass.store import background, presence
from runglass.store.database import Store

PRUNE_EVERY_SECONDS = 3600


def in_use_flag(home: Home) -> Path:
    """Exists while the store remembers rules. The helper holds a lock on it."""
    return home.store / "notifying"


def pruned_flag(home: Home) -> Path:
    return home.store / "pruned"


def after_run(home: Home) -> None:
    with suppress(OSError):
        if _notifies(home):
            _start(home, "notify", in_use_flag(home))
        if b"retention" in _settings_text(home) and is_time_to_prune(home):
            _start(home, "prune", home.store / "pruning")


async def if_outstanding(store: Store) -> None:
    """For front ends: picks up what they caused, and what a crash left unsent."""
    with suppress(OSError, StoreError):
        if not store.readonly and _notifies(store.home):
            from runglass.store import deliveries

            if await store.read(deliveries.outstanding):
                _start(store.home, "notify", in_use_flag(store.home))


def is_time_to_prune(home: Home) -> bool:
    flag = pruned_flag(home)
    return not flag.exists() or abs(time.time() - flag.stat().st_mtime) > PRUNE_EVERY_SECONDS


def _notifies(home: Home) -> bool:
    # With the flag and no groups, the helper runs once more, to forget the rules.
    return b"groups" in _settings_text(home) or in_use_flag(home).exists()


def _settings_text(home: Home) -> bytes:
    """Enough to look for a key in, whichever Unicode encoding the file has."""
    return home.settings_unparsed().replace(b"\0", b"") if home.settings.exists() else b""


def lacks_secrets(home: Home) -> bool:
    """Then a delivery could only fail. It waits for a process of someone who has them."""
    withheld = home.secrets.exists() and not os.access(home.secrets, os.X_OK)
    return withheld and b"secrets." in _settings_text(home)


def _start(home: Home, chore: str, lock_path: Path) -> None:
    if chore == "notify" and lacks_secrets(home):
        return
    if not presence.living_here(home, "serve"):
        background.start_once(lock_path, "runglass.runner.helper", chore, str(home.path))
