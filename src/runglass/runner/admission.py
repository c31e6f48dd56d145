"""How much the listener takes in: requests a minute, and bytes at once."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

MAX_REQUESTS_A_MINUTE = 12_000
MAX_HELD_BYTES = 256 * 1000**2


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Allowance:
    """A minute's worth may come at once. Only those who hold the secret spend it, so a stranger
    cannot shut them out."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._repaid_at: dict[str, float] = {}

    def spend(self, target: str) -> None:
        now = self._clock()
        repaid_at = max(now, self._repaid_at.get(target, now)) + 60 / MAX_REQUESTS_A_MINUTE
        if repaid_at > now + 60.001:
            raise RefusedError(429, f"More than {MAX_REQUESTS_A_MINUTE:,} requests a minute")
        self._repaid_at[target] = repaid_at


class Room:
    """A signature can be checked only once its body is in memory, whoever sent it."""

    def __init__(self) -> None:
        self._held = 0

    @contextmanager
    def held(self) -> Iterator[Callable[[int], None]]:
        """Gives a function that takes room for so many bytes, until the request is answered."""
        mine = 0

        def take(size: int) -> None:
            nonlocal mine
            if self._held + size > MAX_HELD_BYTES:
                raise RefusedError(503, "Too many large requests are arriving at once")
            self._held += size
            mine += size

        try:
            yield take
        finally:
            self._held -= mine
