"""aiohttp's client. A call is kept on its connection's protocol while the request is written."""

from __future__ import annotations

import sys
import time
from functools import wraps

from .call import Call, address, begin, hide_frame
from .scope import harmless

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_EAGER_BYTES = 16 * 1024

# By the id of the reader, which has no room for an attribute. Holding it keeps the id its own.
_reading: dict[int, tuple[Any, Call]] = {}


def patch(client: Any) -> None:
    writer = sys.modules["aiohttp.http_writer"].StreamWriter
    reader = sys.modules["aiohttp.streams"].StreamReader
    _before(sys.modules["aiohttp.client_proto"].ResponseHandler, "set_response_params", _prepared)
    _before(writer, "_write", lambda self, chunk: _wrote(self, [chunk]))
    if hasattr(writer, "_writelines"):
        _before(writer, "_writelines", _wrote)
    _before(reader, "feed_data", _fed)
    _before(reader, "set_exception", _broke)
    _patch_connect(client.BaseConnector)
    _patch_send(client.ClientRequest)
    _patch_start(client.ClientResponse)


def _before(kind: Any, name: str, observe: Callable[..., None]) -> None:
    original = getattr(kind, name)

    @wraps(original)
    def observed(*args: Any, **kwargs: Any) -> Any:
        with harmless():
            observe(*args, **kwargs)
        return original(*args, **kwargs)

    setattr(kind, name, observed)


def _begin(request: Any) -> Call | None:
    with harmless():
        url, proxy = request.url, request.proxy
        scheme = "https" if url.scheme in ("https", "wss") else "http"
        target = address(scheme, url.raw_host, url.port, url.raw_path_qs)
        return begin(request.method, target, proxy and (proxy.host, proxy.port))
    return None


def _patch_connect(connector: Any) -> None:
    original = connector.connect

    @wraps(original)
    async def connect(self: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
        began = time.perf_counter()
        try:
            return await original(self, req, *args, **kwargs)
        except BaseException as error:
            hide_frame(error, sys.exc_info()[2])
            call = _begin(req)
            if call:
                with harmless():
                    call.began_earlier(began)
                    headers = [(name.encode(), text.encode()) for name, text in req.headers.items()]
                    call.never_sent(headers, getattr(req.body, "_value", req.body))
                call.finish(error)
            raise

    connector.connect = connect


def _patch_send(request: Any) -> None:
    original = request.send

    @wraps(original)
    async def send(self: Any, conn: Any) -> Any:
        call = conn.protocol._runglass_call = _begin(self)
        if call is None:
            return await original(self, conn)
        with call:
            return await original(self, conn)

    request.send = send


def _patch_start(response: Any) -> None:
    original = response.start

    @wraps(original)
    async def start(self: Any, connection: Any) -> Any:
        protocol = connection.protocol
        call = getattr(protocol, "_runglass_call", None)
        if call is None:
            return await original(self, connection)
        with call:
            result = await original(self, connection)
        with harmless() as attempt:
            _watch(call, self, protocol)
        if attempt.error:
            call.finish()
        return result

    response.start = start


def _watch(call: Call, response: Any, protocol: Any) -> None:
    version = f"HTTP/{response.version.major}.{response.version.minor}"
    call.answered(response.status, response.reason or "", version, response.raw_headers)
    call.fields["decoded"] = protocol._runglass_decodes
    content = response.content
    for chunk in getattr(content, "_buffer", ()):
        call.received.add(chunk)
    if content.is_eof() or content.exception():
        call.finish(content.exception(), whole=content.is_eof())
        return
    _reading[id(content)] = content, call
    content.on_eof(lambda: _ended(content, None, whole=True))
    call.announce()


def _prepared(protocol: Any, auto_decompress: bool = True, **_: Any) -> None:
    protocol._runglass_decodes = bool(auto_decompress)


def _wrote(writer: Any, chunks: Any) -> None:
    call = getattr(writer._protocol, "_runglass_call", None)
    if call and not call.finished and isinstance(chunks, (list, tuple)):
        before = call.sent.size
        for chunk in chunks:
            call.sent.add(chunk)
        call.end_phase("send")
        # The head may go alone, and a body in many pieces.
        if call.sent.size < _EAGER_BYTES or call.sent.size > 2 * before:
            call.announce()


def _fed(reader: Any, data: bytes, *_: Any) -> None:
    if id(reader) in _reading:
        _reading[id(reader)][1].received.add(data)


def _broke(reader: Any, error: BaseException, *_: Any) -> None:
    # This is also how aiohttp marks a response that the job let go of unread.
    _ended(reader, None if str(error) == "Connection closed" else error)


def _ended(reader: Any, error: BaseException | None, whole: bool = False) -> None:
    if id(reader) in _reading:
        _reading.pop(id(reader))[1].finish(error, whole)
