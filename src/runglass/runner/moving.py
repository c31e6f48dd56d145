"""After `migrate`, the source stays. Once pipelines have run in the copy, its ledgers are stale."""

import json
import os
from contextlib import suppress
from pathlib import Path

from runglass.config.home import Home, create_once, touch_flag
from runglass.config.host import this_host
from runglass.config.store_address import VARIABLE, StoreAddress
from runglass.model import times
from runglass.model.errors import RunglassError, StoreError
from runglass.store import moves
from runglass.store.database import Store


def _copied(home: Home) -> Path:
    return home.store / "copied"


def _left_behind(home: Home) -> Path:
    return home.store / "left-behind"


def _moved_from(home: Home) -> Path:
    # Outside store/, whose writers must not choose where the home's owner connects to.
    return home.path / "moved-from"


def note_copied(home: Home) -> None:
    with suppress(OSError):  # Whoever can't write here can't run pipelines here either.
        touch_flag(_copied(home))


def note_returned(home: Home, source: StoreAddress, progress: list[int | None]) -> None:
    """`home` has a copy of the database, as that was at `progress`."""
    successor = f"{home.database} on {this_host()} (copied {times.iso(times.now())})"
    try:
        for flag in (_copied(home), _left_behind(home), _moved_from(home)):
            flag.unlink(missing_ok=True)
        # Private, since the address may hold a password.
        create_once(
            _moved_from(home), json.dumps([source.url, successor, progress]).encode(), 0o600
        )
    except OSError as error:
        raise RunglassError(f"Cannot write {_moved_from(home)}: {error.strerror}") from None


async def before_running(store: Store) -> None:
    await refuse_if_left_behind(store)
    if store.shared:
        with suppress(OSError):
            _copied(store.home).replace(_left_behind(store.home))
    elif os.path.lexists(_moved_from(store.home)):
        await _take_over(store.home)


async def _take_over(home: Home) -> None:
    """Other hosts can learn of the move only from the database, so it is told before any run."""
    note = _moved_from(home)
    try:
        url, successor, progress = json.loads(note.read_bytes())
        async with Store(home, address=StoreAddress(home, url)) as source:
            await source.commit(moves.hand_over, successor, progress)
        note.unlink()
    except (StoreError, OSError, ValueError) as error:
        if not os.path.lexists(note):
            return  # Another process was quicker.
        reason = error.message if isinstance(error, StoreError) else f"Cannot use {note}"
        raise RunglassError(
            f"{home.database} runs no pipeline until its old database knows of it. {reason}",
            f"If that is retired, or to go on all the same, delete {note}.",
        ) from None


async def refuse_if_left_behind(store: Store) -> None:
    home = store.home
    if store.shared:
        await store.read(moves.refuse_if_moved)
    elif os.path.lexists(_left_behind(home)):
        raise RunglassError(
            f"{home.database} has moved to PostgreSQL, and would repeat the writes made since",
            f"Set store in {home.settings}, or {VARIABLE}."
            f" To go on from this file all the same, delete {_left_behind(home)}.",
        )
