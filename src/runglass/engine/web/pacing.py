"""When a step's next request may go: by its rate, and by what the server has asked."""

from runglass.engine.context import Pace
from runglass.model import times

_LONGEST_PAUSE_MS = times.MINUTE
# Enough to store an intent in, and well within the time that a stopped run gives a write.
_NEAR_MS = times.SECOND


class Pacer:
    def __init__(self, pace: Pace, interval_ms: float) -> None:
        self._pace = pace
        self._interval = interval_ms
        self._next_turn = self._next_approach = 0.0

    async def approach(self) -> None:
        """Wait until a turn is near. Only `take_turn` keeps the exact distance between calls."""
        turn = max(self._pace.clock(), self._next_turn, self._next_approach)
        self._next_approach = turn + self._interval
        await self._sleep_until(turn - _NEAR_MS)

    async def take_turn(self) -> None:
        turn = max(self._pace.clock(), self._next_turn)
        self._next_turn = turn + self._interval
        await self._sleep_until(turn)

    def pause(self, ms: int) -> None:
        """A request to wait is meant for parallel calls too."""
        self._next_turn = max(self._next_turn, self._pace.clock() + min(ms, _LONGEST_PAUSE_MS))

    async def _sleep_until(self, moment: float) -> None:
        if (left := moment - self._pace.clock()) > 0:
            await self._pace.sleep(left / 1000)
