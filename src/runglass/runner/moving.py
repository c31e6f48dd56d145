"""After `migrate`, the file stays. Once pipelines have run in the copy, its ledgers are stale."""

import os
from contextlib import suppress
from pathlib import Path

from runglass.config.home import Home, touch_flag
from runglass.config.store_address import VARIABLE
from runglass.model.errors import RunglassError
from runglass.store.database import Store


def _copied(home: Home) -> Path:
    return home.store / "copied"


def _left_behind(home: Home) -> Path:
    return home.store / "left-behind"


def note_copied(home: Home) -> None:
    with suppress(OSError):  # Whoever can't write here can't run pipelines here either.
        touch_flag(_copied(home))


def note_returned(home: Home) -> None:
    for flag in (_copied(home), _left_behind(home)):
        flag.unlink(missing_ok=True)


def before_running(store: Store) -> None:
    if store.shared:
        with suppress(OSError):
            _copied(store.home).replace(_left_behind(store.home))
    else:
        refuse_if_left_behind(store)


def refuse_if_left_behind(store: Store) -> None:
    home = store.home
    if not store.shared and os.path.lexists(_left_behind(home)):
        raise RunglassError(
            f"{home.database} has moved to PostgreSQL, and would repeat the writes made since",
            f"Set store in {home.settings}, or {VARIABLE}."
            f" To go on from this file all the same, delete {_left_behind(home)}.",
        )
