"""httpx and httpx2, at their own transports, where each redirect is a call."""

from __future__ import annotations

from contextlib import suppress
from functools import wraps

from .call import Call, address, begin, pairs
from .scope import harmless

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Iterator
    from typing import Any

_BRIEF_BODY_BYTES = 64 * 1024


def patch(module: Any) -> None:
    # httpx asserts that a stream is of its own classes.
    tee = type("Tee", (_Tee, module.SyncByteStream, module.AsyncByteStream), {})
    send = module.HTTPTransport.handle_request
    send_async = module.AsyncHTTPTransport.handle_async_request

    @wraps(send)
    def handle_request(self: Any, request: Any) -> Any:
        stream = request.stream
        call = _begin(self, request, tee) if isinstance(stream, module.SyncByteStream) else None
        if call is None:
            return send(self, request)
        try:
            with call:
                return _watch(call, send(self, request), tee)
        finally:
            # A redirect sends the same stream again, as another call.
            request.stream = stream

    @wraps(send_async)
    async def handle_async_request(self: Any, request: Any) -> Any:
        stream = request.stream
        call = _begin(self, request, tee) if isinstance(stream, module.AsyncByteStream) else None
        if call is None:
            return await send_async(self, request)
        try:
            with call:
                return _watch(call, await send_async(self, request), tee)
        finally:
            request.stream = stream

    module.HTTPTransport.handle_request = handle_request
    module.AsyncHTTPTransport.handle_async_request = handle_async_request


def _begin(transport: Any, request: Any, tee: Any) -> Call | None:
    with harmless():
        url, proxy = request.url, getattr(transport._pool, "_proxy_url", None)
        target = address(url.scheme, url.raw_host.decode(), url.port, url.raw_path.decode())
        call = begin(request.method, target, proxy and (proxy.host.decode(), proxy.port))
        if call:
            call.fields["headers"] = pairs(request.headers.raw)
            if type(request.stream).__name__ == "ByteStream":
                call.sent.add(b"".join(request.stream))
            else:
                call.fields["sending"] = True
                request.stream = tee(request.stream, call, True)
            call.announce()
        return call
    return None


def _watch(call: Call, response: Any, tee: Any) -> Any:
    with harmless():
        call.answered(
            response.status_code,
            response.reason_phrase,
            response.http_version,
            response.headers.raw,
        )
        length = response.headers.get("content-length", "")
        if response.status_code in (101, 204, 304) or call.fields["method"] == "HEAD":
            call.finish(whole=True)
        elif not length.isdigit() or int(length) > _BRIEF_BODY_BYTES:
            call.announce()
        response.stream = tee(response.stream, call, False)
    return response


class _Tee:
    def __init__(self, stream: Any, call: Call, outgoing: bool) -> None:
        self._stream = stream
        self._call = call
        self._outgoing = outgoing
        self._kept = call.sent if outgoing else call.received

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._stream:
                self._keep(chunk)
                yield chunk
        except Exception as error:
            self._call.finish(error)
            raise
        self._ended()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                self._keep(chunk)
                yield chunk
        except Exception as error:
            self._call.finish(error)
            raise
        self._ended()

    def close(self) -> None:
        self._call.finish()
        self._stream.close()

    async def aclose(self) -> None:
        self._call.finish()
        await self._stream.aclose()

    def _keep(self, chunk: bytes) -> None:
        with suppress(TypeError):
            self._kept.add(chunk)

    def _ended(self) -> None:
        if self._outgoing:
            self._call.fields["sending"] = False
            self._call.end_phase("send")
            self._call.announce()
        else:
            self._call.finish(whole=True)
