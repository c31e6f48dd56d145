"""Work that may be long. Keys wait for it a moment, and then go on without it."""

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

_PATIENCE_SECONDS = 0.05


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
