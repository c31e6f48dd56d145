"""Work that may be long. Keys wait for it a moment, and then go on without it."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from textual._context import active_app

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

T = TypeVar("T")

_PATIENCE_SECONDS = 0.02
_LOOKUP_SECONDS = 3.0
BLINK_SECONDS = 0.012
"""After this long the screen shows how things stand, so that it answers within two frames."""

_IMPORTED: set[str] = set()
"""`sys.modules` also lists those that a thread is still importing."""


def from_thread(receive: Callable[[T], object]) -> Callable[[T], None]:
    """For a query to report its progress with: `receive` is called on the event loop."""
    loop = asyncio.get_running_loop()

    def send(news: T) -> None:
        loop.call_soon_threadsafe(receive, news)

    return send


def import_ahead(module: str) -> None:
    """For a screen that is likely to be wanted next."""
    asyncio.get_running_loop().run_in_executor(None, _import, module)


def _import(module: str) -> ModuleType:
    found = import_module(module)
    _IMPORTED.add(module)
    return found


async def imported(module: str) -> ModuleType:
    """For a module that brings in the engine's libraries. The screen stays alive meanwhile."""
    if module in _IMPORTED:
        return import_module(module)
    importing = asyncio.ensure_future(asyncio.to_thread(_import, module))
    await asyncio.wait([importing], timeout=BLINK_SECONDS)
    if importing.done():
        return importing.result()
    app = cast("Explorer", active_app.get())
    app.notify("Loading…")
    try:
        return await importing
    finally:
        if app.screen_stack:
            app.tell([])


class Job:
    """One piece of work at a time: starting another cancels it."""

    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None and not self._task.done()

    def start(self, app: "Explorer", work: Coroutine[Any, Any, object]) -> None:
        self.cancel()
        self._task = app.spawn(work)

    async def run(self, app: "Explorer", work: Coroutine[Any, Any, object]) -> None:
        self.start(app, work)
        await self.wait(_PATIENCE_SECONDS)

    async def wait(self, seconds: float | None = None) -> None:
        if self._task:
            await asyncio.wait([self._task], timeout=seconds)

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()
            self._task = None


class Lookup(Job):
    """A job that finds what the next keys act on: the rows of a list, or a match in one.

    Keys typed ahead wait for a `run`, but never for a `start`, which nobody asked for.
    """

    def __init__(self) -> None:
        super().__init__()
        self._found: asyncio.Future[None] | None = None
        self._began = 0.0

    async def run(self, app: "Explorer", work: Coroutine[Any, Any, object]) -> None:
        self.start(app, work)
        self._found, self._began = asyncio.get_running_loop().create_future(), time.monotonic()
        await self.wait(_PATIENCE_SECONDS)

    @property
    def is_pending(self) -> bool:
        return self.busy and self._found is not None

    def found(self) -> None:
        """Enough is on show for keys, though the work goes on."""
        if self._found is not None:
            self._found.set_result(None)
            self._found = None

    async def until_found(self) -> None:
        """Only in its first seconds, since a key that waits also holds up the Esc behind it."""
        left = self._began + _LOOKUP_SECONDS - time.monotonic()
        if self._task and self._found is not None and left > 0:
            either = self._task, self._found
            await asyncio.wait(either, timeout=left, return_when=asyncio.FIRST_COMPLETED)

    def cancel(self) -> None:
        super().cancel()
        self.found()
