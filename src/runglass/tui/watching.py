"""Keeping the screen on show current with the store, and the store's housekeeping."""

import asyncio
import time
from contextlib import aclosing
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

_HEARTBEAT_SECONDS = 1.0
_HOUSEKEEPING_SECONDS = 3.0
_FRAME_SECONDS = 1 / 60
_FLOOD_SECONDS = 0.15


async def index_soon(app: "Explorer") -> None:
    await asyncio.sleep(_HOUSEKEEPING_SECONDS)
    from runglass.store import indexer

    await indexer.start_if_due(app.store)


async def watch_store(app: "Explorer") -> None:
    while True:
        await app.guarded(_follow_changes(app))
        await asyncio.sleep(_HOUSEKEEPING_SECONDS)


async def _update_page(app: "Explorer", *, reload: bool) -> None:
    while not app.page.ready.is_set():
        await app.page.ready.wait()
    app.updating.start(app, app.page.reload() if reload else app.page.tick())
    await app.updating.wait()


async def _follow_changes(app: "Explorer") -> None:
    kept_house = ticked = rested = pace = 0.0
    async with aclosing(app.store.changes(_HEARTBEAT_SECONDS)) as changes:
        async for changed in changes:
            began = time.monotonic()
            if changed:
                await _update_page(app, reload=True)
            # However fast a job writes, most of the time is left for keys.
            # In a flood, fewer frames spare a slow link. A lone line shows at once.
            flood = began - rested < _FRAME_SECONDS
            pace = min(_FLOOD_SECONDS, pace * 1.5) if flood else _FRAME_SECONDS
            rest = max(pace, 3 * (time.monotonic() - began))
            if began - ticked >= _HEARTBEAT_SECONDS:
                ticked = began
                await _update_page(app, reload=False)
                if changed or began - kept_house >= _HOUSEKEEPING_SECONDS:
                    kept_house = began
                    await app.guarded(_keep_house(app))
            if changed:
                await asyncio.sleep(min(rest, _HEARTBEAT_SECONDS))
                rested = time.monotonic()


async def _keep_house(app: "Explorer") -> None:
    # These bring in the whole write path, which the first rows should not wait for.
    from runglass.actions.runner_state import runner_state
    from runglass.notify import wake
    from runglass.store import liveness

    if (lost := await liveness.fail_lost_runs(app.store)) or app.runner is None:
        await wake.if_outstanding(app.store)
    if (state := await runner_state(app.store)) != app.runner or lost:
        app.runner = state
        await _update_page(app, reload=True)
