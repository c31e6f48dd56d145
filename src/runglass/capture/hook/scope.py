"""Where the events of the code now running go: to a run in this process, or to a parent."""

from __future__ import annotations

import marshal
import os
import time
from contextvars import ContextVar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Sink = Callable[[dict[str, Any], bool], None]
    """Takes an event, and whether its place among the printed lines matters."""

CHANNEL_VARIABLE = "RUNGLASS_CHANNEL"
OUTPUT_VARIABLE = "RUNGLASS_OUTPUT"
PROXY_VARIABLE = "RUNGLASS_PROXY"

_PATIENCE_SECONDS = 2.0
_IMPATIENT_SECONDS = 30.0


class Scope:
    def __init__(
        self, sink: Sink, step: str | None = None, *, logs: bool = False, joinable: bool = True
    ) -> None:
        self.sink = sink
        self.step = step
        self.logs = logs
        """Whether `logging` is captured."""
        self.joinable = joinable
        """Whether a run that is opened here becomes a step of this one."""

    def send(self, kind: str, placed: bool = True, **fields: Any) -> None:
        self.sink({"kind": kind, "step": self.step, **fields}, placed)


class harmless:
    """Swallows the hook's own errors, but not one that the job raises from a signal handler."""

    error: BaseException | None = None

    def __enter__(self) -> harmless:
        return self

    def __exit__(self, _: object, error: BaseException | None, trace: Any) -> bool:
        if not isinstance(error, Exception):
            return False
        import signal

        handlers = [signal.getsignal(number) for number in range(1, signal.NSIG)]
        codes = {getattr(handler, "__code__", None) for handler in handlers}
        while trace:
            if trace.tb_frame.f_code in codes:
                return False
            trace = trace.tb_next
        self.error = error.with_traceback(None)
        return True


class Channel:
    """Sends events to the parent. It never raises, and holds up the job only briefly.

    Each event has a connection of its own, so threads, forks and programs that close every
    descriptor need no care.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._impatient_until = 0.0

    def __call__(self, event: dict[str, Any], placed: bool) -> None:
        # Not `socket`, which gevent and test tools replace.
        import _socket

        patient = time.monotonic() >= self._impatient_until
        with harmless() as attempt:
            connection = _socket.socket(_socket.AF_UNIX)
            try:
                connection.settimeout(_PATIENCE_SECONDS if patient else 0.05)
                connection.connect(self._path)
                data = marshal.dumps(event, 4)
                connection.sendall(data, getattr(_socket, "MSG_NOSIGNAL", 0))
                connection.shutdown(_socket.SHUT_WR)
                if placed and patient:
                    # The parent hangs up once it has read all that was printed before this.
                    connection.recv(1)
            finally:
                connection.close()
        if isinstance(attempt.error, _socket.timeout):
            self._impatient_until = time.monotonic() + _IMPATIENT_SECONDS


_path = os.environ.get(CHANNEL_VARIABLE)
inherited = Scope(Channel(_path)) if _path else None
active: ContextVar[Scope | None] = ContextVar("runglass scope", default=inherited)


def new_key() -> str:
    return os.urandom(8).hex()


def exact_text(value: object) -> str:
    """Of `str` itself, since neither the channel nor the store takes a subclass."""
    return str.__str__(value if isinstance(value, str) else str(value))


def describe(error: BaseException) -> str:
    """As the last line of a traceback has it, without the module."""
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def warn(message: str) -> None:
    scope = active.get()
    if scope:
        scope.send("warning", message=message)
