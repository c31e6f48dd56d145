"""Starting the explorer. What is set here must come before Textual is imported."""

import asyncio
import gc
import os
import sys

from runglass.config.home import Home


def explore(home: Home, reference: str | None = None, *, ascii_only: bool = False) -> None:
    # The app turns the collector back on after its first paint.
    gc.disable()
    # Esc waits for the rest of an arrow key's bytes, and must still be answered in two frames.
    settings = {"TEXTUAL_FPS": "240", "TEXTUAL_ANIMATIONS": "none", "ESCDELAY": "20"}
    added = settings.keys() - os.environ.keys()
    os.environ.update({name: settings[name] for name in added})
    try:
        import textual.constants  # noqa: F401
    finally:
        # Runs that are started from here must not inherit them.
        for name in added:
            del os.environ[name]
    # A search in another thread must hand the interpreter back well within a frame.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.001)
    try:
        code = asyncio.run(_explore(home, reference, ascii_only))
    finally:
        gc.enable()
        sys.setswitchinterval(interval)
    if code:
        raise SystemExit(code)


async def _explore(home: Home, reference: str | None, ascii_only: bool) -> int | None:
    from runglass.store import runs
    from runglass.store.database import Store
    from runglass.tui.app import Explorer
    from runglass.tui.terminal import FrugalDriver

    async with Store(home) as store:
        run = None if reference is None else await store.read(runs.resolve, reference)
        app = Explorer(store, run.id if run else None, FrugalDriver, ascii_only=ascii_only)
        await app.run_async()
        return app.return_code
