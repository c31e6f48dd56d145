"""One HTTP call while it is under way. Bytes are kept as they pass, and parsed by the receiver."""

from __future__ import annotations

import atexit
import os
import time

from . import scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import TracebackType
    from typing import Any

MAX_KEPT_BYTES = 64_000_000
_ANNOUNCED_BYTES = 1024 * 1024
_PROXY = os.environ.get(scope.PROXY_VARIABLE)

_unfinished: set[Call] = set()


class KeptBytes:
    """Counts all that passes, and keeps it up to the limit."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []
        self.size = 0

    def add(self, data: Any) -> None:
        view = memoryview(data)
        room = MAX_KEPT_BYTES - self.size
        self.size += view.nbytes
        if room >= view.nbytes:
            self.pieces.append(data if type(data) is bytes else view.tobytes())
        elif room > 0:
            self.pieces.append(view.cast("B")[:room].tobytes())

    def start(self, limit: int) -> list[bytes]:
        pieces = []
        for piece in self.pieces:
            if limit <= 0:
                break
            pieces.append(piece[:limit])
            limit -= len(piece)
        return pieces


class Call:
    """As a context manager, it ends the call with any exception that passes through."""

    def __init__(self, within: scope.Scope, method: str, url: str) -> None:
        self.sent = KeptBytes()
        self.received = KeptBytes()
        self.finished = False
        self.fields: dict[str, Any] = {
            "key": scope.new_key(),
            "method": scope.exact_text(method),
            "url": scope.exact_text(url),
            "started": time.time_ns() // 1_000_000,
            "timings": {},
        }
        """Without `headers`, what was sent is the whole request as it went on the wire.
        `sending` is set while more of its body is to come."""
        self.at_exit: Callable[[], None] | None = None
        self._scope = within
        self._phase_began = self._began = time.perf_counter()

    def __enter__(self) -> Call:
        return self

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is not None:
            hide_frame(error, trace)
            self.finish(error)

    def end_phase(self, name: str) -> None:
        began, self._phase_began = self._phase_began, time.perf_counter()
        timings = self.fields["timings"]
        timings[name] = timings.get(name, 0) + (self._phase_began - began) * 1000

    def began_earlier(self, moment: float) -> None:
        self.fields["started"] -= int((self._began - moment) * 1000)
        self._phase_began = self._began = moment

    def never_sent(self, headers: list[tuple[bytes, bytes]], body: Any) -> None:
        """The request as it was meant to be, when there was no connection to send it on."""
        self.fields["headers"] = headers
        if isinstance(body, (str, bytes, bytearray)):
            self.sent.add(body.encode("utf-8", "replace") if isinstance(body, str) else body)
        elif body is not None:
            self.fields["sending"] = True

    def announce(self) -> None:
        """Tell what is known so far, which is all that is left if the process is killed."""
        if not self.finished:
            _unfinished.add(self)
            self._send("calling", False, self.sent.start(_ANNOUNCED_BYTES), [])

    def answered(self, status: int, reason: str, version: str, headers: Iterable[Any]) -> None:
        self.end_phase("wait")
        self.fields.update(
            status=int(status),
            reason=scope.exact_text(reason),
            version=version,
            response_headers=pairs(headers),
        )

    def finish(self, error: BaseException | str | None = None, whole: bool = False) -> None:
        if self.finished:
            return
        self.finished, self.at_exit = True, None
        _unfinished.discard(self)
        if "status" in self.fields:
            self.end_phase("receive")
        if error is not None:
            self.fields["error"] = error if isinstance(error, str) else scope.describe(error)
        self.fields.update(whole=whole, duration=(time.perf_counter() - self._began) * 1000)
        self._send("called", True, self.sent.pieces, self.received.pieces)
        self.sent.pieces, self.received.pieces = [], []

    def _send(self, kind: str, placed: bool, sent: list[bytes], received: list[bytes]) -> None:
        self._scope.send(
            kind,
            placed,
            sent=sent,
            sent_size=self.sent.size,
            received=received,
            received_size=self.received.size,
            **self.fields,
        )


def begin(method: str, url: str, via: tuple[Any, Any] | None = None) -> Call | None:
    """None if nothing is being recorded, or if the recording proxy will see the call."""
    within = scope.active.get()
    if within is None or method == "CONNECT" or (via and f"{via[0]}:{via[1]}" == _PROXY):
        return None
    return Call(within, method, url)


def address(scheme: str, host: str, port: int | None, target: str) -> str:
    if target.startswith(("http://", "https://")):
        return target
    host = f"[{host}]" if ":" in host and not host.startswith("[") else host
    usual = port in (None, 443 if scheme == "https" else 80)
    return f"{scheme}://{host}{'' if usual else f':{port}'}{target}"


def pairs(headers: Iterable[Any]) -> list[tuple[bytes, bytes]]:
    return [(_wire(name), _wire(value)) for name, value in headers]


def hide_frame(error: BaseException, trace: TracebackType | None) -> None:
    """Keep the hook out of the job's tracebacks."""
    if trace is not None and trace.tb_next is not None:
        error.__traceback__ = trace.tb_next


def _wire(value: Any) -> bytes:
    if isinstance(value, bytes):
        return bytes(value)
    return str(value).encode("latin-1", "backslashreplace")


@atexit.register
def _finish_all() -> None:
    for call in list(_unfinished):
        (call.at_exit or call.finish)()


def _forget_all() -> None:
    """A forked child's copies of the calls belong to its parent."""
    while _unfinished:
        _unfinished.pop().finished = True


os.register_at_fork(after_in_child=_forget_all)
