"""`http.client`, and so urllib, requests and boto3."""

from __future__ import annotations

import io
import select
import sys
import time
from contextlib import suppress
from functools import wraps

from .call import Call, address, begin, hide_frame
from .scope import describe, harmless

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_SMALL_BODY_BYTES = 4096
_SALVAGED_BYTES = 256 * 1024
_BODY_WAIT_SECONDS = 0.02


def patch(module: Any) -> None:
    kind = module.HTTPConnection
    for name, replacement in (
        ("putrequest", _putrequest),
        ("send", _send),
        ("getresponse", _getresponse),
        ("close", _close),
    ):
        original = getattr(kind, name)
        setattr(kind, name, wraps(original)(replacement(original)))


def call_on(connection: Any, method: str, target: str) -> Call | None:
    scheme = "https" if connection.default_port == 443 else "http"
    host, port = connection.host, connection.port
    if connection._tunnel_host:
        host, port = connection._tunnel_host, connection._tunnel_port
    url = address(scheme, str(host), port, target or "/")
    return begin(method, url, (connection.host, connection.port))


def _take_call(connection: Any) -> Call | None:
    call: Call | None = vars(connection).pop("_runglass_call", None)
    return call


def _putrequest(original: Any) -> Any:
    def putrequest(self: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        result = original(self, method, url, *args, **kwargs)
        self._runglass_began = True
        with harmless():
            self._runglass_call = call_on(self, method, url)
        return result

    return putrequest


def _send(original: Any) -> Any:
    def send(self: Any, data: Any) -> None:
        # Set aside while sending, since connecting may send a proxy's CONNECT through here.
        call = _take_call(self)
        try:
            for block in _blocks(data, self.blocksize) if call else (data,):
                if call:
                    with suppress(TypeError):
                        call.sent.add(block)
                original(self, block)
        except BaseException as error:
            hide_frame(error, sys.exc_info()[2])
            if call and isinstance(error, (BrokenPipeError, ConnectionResetError)):
                # A server that refuses an upload early may still have answered.
                call.fields["error"] = describe(error)
                call.announce()
            elif call:
                call.finish(error)
            raise
        finally:
            self._runglass_call = call

    return send


def _blocks(data: Any, size: int) -> Iterator[Any]:
    if hasattr(data, "read"):
        block = data.read(size)
        while block:
            yield block.encode("iso-8859-1") if isinstance(data, io.TextIOBase) else block
            block = data.read(size)
        return
    try:
        memoryview(data)
    except TypeError:
        if hasattr(data, "__iter__") and not isinstance(data, str):
            yield from data
            return
    yield data


def _close(original: Any) -> Any:
    def close(self: Any) -> Any:
        call = _take_call(self)
        if call and call.sent.size:
            call.finish(call.fields.get("error") or "Closed before a response was read")
        return original(self)

    return close


def _getresponse(original: Any) -> Any:
    def getresponse(self: Any, *args: Any, **kwargs: Any) -> Any:
        # urllib3 1 first tries an argument that is refused, and then calls again.
        call, connection = None if kwargs else _take_call(self), self.sock
        if call is None or call.finished:
            return original(self, *args, **kwargs)
        call.end_phase("send")
        call.announce()
        with call:
            response = original(self, *args, **kwargs)
        with harmless() as attempt:
            _watch(call, response, connection)
        if attempt.error:
            call.finish()
        return response

    return getresponse


def _watch(call: Call, response: Any, connection: Any) -> None:
    version = "HTTP/1.0" if response.version == 10 else "HTTP/1.1"
    call.answered(response.status, response.reason, version, response.msg.raw_items())
    call.fields.update(chunked=response.chunked, error=None)
    if response.length == 0:
        call.finish(whole=True)
    else:
        response.fp = tap = _Tap(call, response, connection)
        call.at_exit = tap.give_up
        tap.look_ahead()


class _Tap:
    """Stands in for the file that a response is read from."""

    def __init__(self, call: Call, response: Any, connection: Any) -> None:
        self._call = call
        self._file = response.fp
        self._socket = connection
        self._length: int | None = response.length
        self._ends_at_close = response.length is None and not response.chunked
        self._deferred: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def look_ahead(self) -> None:
        """A small body that has come is recorded at once, since the job may never read it."""
        if self._length is not None and self._length <= _SMALL_BODY_BYTES:
            arrived = self._peek(_BODY_WAIT_SECONDS)
            if len(arrived) >= self._length:
                self._saw(arrived[: self._length])
        self._call.announce()

    def read(self, size: int | None = -1) -> Any:
        data = self._through("read", size)
        self._saw(data, size is None or size < 0 or len(data) < size)
        return data

    def read1(self, size: int = -1) -> Any:
        data = self._through("read1", size)
        self._saw(data, size != 0 and not data)
        return data

    def readline(self, size: int | None = -1) -> Any:
        data = self._through("readline", size)
        self._saw(data, size != 0 and not data)
        return data

    def readinto(self, buffer: Any) -> Any:
        count = self._through("readinto", buffer)
        view = memoryview(buffer).cast("B")
        self._saw(view[:count], count < len(view))
        return count

    def close(self) -> None:
        self.give_up()
        self._file.close()

    def give_up(self) -> None:
        if not self._call.finished and self._call.fields["status"] >= 400:
            with harmless():
                self._salvage()
        self._call.finish()

    def _through(self, method: str, argument: Any) -> Any:
        with self._call:
            deferred, self._deferred = self._deferred, None
            if deferred:
                raise deferred
            return getattr(self._file, method)(argument)

    def _saw(self, data: Any, at_end: bool = False) -> None:
        call = self._call
        if call.finished:
            return
        call.received.add(data or b"")
        if call.received.size == self._length or (at_end and self._ends_at_close):
            call.finish(whole=True)
        elif at_end and self._length is not None:
            call.finish("The connection closed before the end of the response")

    def _salvage(self) -> None:
        """An error's body says what went wrong, so take what has come of one that is unread."""
        deadline = time.monotonic() + _BODY_WAIT_SECONDS
        while not self._call.finished and self._call.received.size < _SALVAGED_BYTES:
            arrived = self._peek(max(0, deadline - time.monotonic()))
            if not arrived:
                return
            self.read1(len(arrived))

    def _peek(self, patience: float) -> bytes:
        timeout = self._socket.gettimeout()
        self._socket.settimeout(0)
        try:
            arrived = self._buffered()
            if not arrived and select.select([self._file], [], [], patience)[0]:
                arrived = self._buffered()
            return arrived
        except ValueError:
            return b""
        finally:
            self._socket.settimeout(timeout)

    def _buffered(self) -> bytes:
        try:
            return bytes(self._file.peek(1))
        except OSError as error:
            if error.errno is None:
                raise
            if isinstance(error, ConnectionError):
                # The system reports it once, and the job must still meet it.
                self._deferred = error
            return b""
