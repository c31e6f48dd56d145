"""A connection that can give up on a server, or a pooler, that is reachable and says nothing."""

import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

T = TypeVar("T")


class _SilenceError(psycopg.OperationalError):
    pass


class Driver(psycopg.Connection[tuple[Any, ...]]):
    longest_silence: float | None = None
    """In seconds. Keepalives can't tell, since the server's kernel answers them."""

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        if self.longest_silence is None:
            return super().wait(gen, *args, **kwargs)
        try:
            return super().wait(_until_silent(gen, self.longest_silence), *args, **kwargs)
        except _SilenceError:
            self.close()
            raise


def _until_silent(exchange: PQGen[T], seconds: float) -> PQGen[T]:
    """psycopg resumes an exchange at short intervals, with nothing if its socket is not ready."""
    heard = time.monotonic()
    try:
        awaited = next(exchange)
        while True:
            ready = yield awaited
            if not ready and time.monotonic() - heard > seconds:
                raise _SilenceError(f"no answer for {seconds:g} seconds")
            awaited = exchange.send(ready)
            heard = time.monotonic() if ready else heard
    except StopIteration as end:
        result: T = end.value
        return result
