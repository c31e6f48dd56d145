"""Executing a queued run in this process, where the clock is the caller's to choose."""

from runglass.engine.context import Pace
from runglass.engine.execution import execute
from runglass.model import times
from runglass.record.recorder import Recorder
from runglass.store import presence, queue
from runglass.store.database import Store

_NO_LIMIT = 2**31


async def run_inline(store: Store, recorder: Recorder, run_id: int, pace: Pace) -> None:
    async with presence.held(store, presence.new_name("runner")) as runner:
        workers, now = [recorder.name], pace.clock()
        if await store.write(queue.claim, runner, workers, _NO_LIMIT, [run_id], now):
            await execute(store, recorder, run_id, pace)


class SkippingClock:
    """Runs at the real speed from a chosen moment, and jumps over every wait."""

    def __init__(self, start: int) -> None:
        self.pace = Pace(self.now, self._skip)
        self.waits: list[float] = []
        self.move_to(start)

    def move_to(self, moment: int) -> None:
        self._offset = moment - times.now()

    def now(self) -> int:
        return times.now() + self._offset

    async def _skip(self, seconds: float) -> None:
        self.waits.append(seconds)
        self._offset += round(seconds * 1000)
