"""The HTTP side of `serve --listen`: webhooks, and OpenTelemetry's OTLP/HTTP."""

import asyncio
import json
import socket
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from runglass.config.secrets import available_secrets
from runglass.model.errors import InputError, RunglassError, StoreError
from runglass.model.payloads import JSON_TYPE
from runglass.model.transactions import from_wire
from runglass.runner.admission import Allowance, RefusedError, Room
from runglass.runner.launch import PausedError
from runglass.runner.triggers import webhooks
from runglass.runner.triggers.base import Surroundings

MAX_WEBHOOK_BYTES = 10 * 1000**2
MAX_CONNECTIONS = 256
HEAD_SECONDS = 10
BODY_SECONDS = 60
OTLP_TOKEN = "RUNGLASS_OTLP_TOKEN"

_UNPACKED_AT_ONCE = 4
_ADVICE = {405: [(b"allow", b"POST")], 429: [(b"retry-after", b"5")]}

_Answer = tuple[int, str, bytes]
_Receive = Callable[[], Awaitable[dict[str, Any]]]
_Body = Callable[[int], Awaitable[bytes]]
"""Reads the request's body, up to a limit."""


def bind(address: str) -> socket.socket:
    """HOST:PORT, or only a port, which is on loopback."""
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"{address!r} is not an address", "Write it like 127.0.0.1:8400.")
    host = host.strip("[]") or "127.0.0.1"
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, int(port)), family=family, backlog=512)
    except OSError as error:
        raise RunglassError(f"Cannot listen on {address}: {error.strerror}") from None
    # Connections inherit it. Without it, each answer waits for a delayed acknowledgement.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


class _Connection(H11Protocol):
    """uvicorn waits for a request's head for ever, so silent peers could take every connection."""

    _watch: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._await_head()

    def _await_head(self) -> None:
        if self._watch:
            self._watch.cancel()
        self._watch = self.loop.call_later(HEAD_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


class Listener(uvicorn.Server):
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._allowance, self._room = Allowance(), Room()
        self._unpacking = asyncio.Semaphore(_UNPACKED_AT_ONCE)
        config = uvicorn.Config(
            self._application,
            interface="asgi3",
            http=_Connection,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",
            access_log=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `serve` handles them.

    async def _application(
        self, scope: dict[str, Any], receive: _Receive, send: Callable[[Any], Awaitable[None]]
    ) -> None:
        headers = {from_wire(name): from_wire(value) for name, value in scope["headers"]}
        try:
            with self._room.held() as take:
                answer = await self._answer(scope, headers, partial(_body, receive, headers, take))
        except RefusedError as refusal:
            answer = _refusal(scope["path"], headers, refusal.status, str(refusal))
        except StoreError:
            answer = _refusal(scope["path"], headers, 503, "The store is out of reach")
        except (InputError, PausedError) as error:
            # A sender tries again after a 503, so a delivery outlasts a pause.
            status = 400 if isinstance(error, InputError) else 503
            answer = _refusal(scope["path"], headers, status, error.message)
        status, media_type, body = answer
        described = [(b"content-type", media_type.encode()), (b"content-length", b"%d" % len(body))]
        described += _ADVICE.get(status, ())
        await send({"type": "http.response.start", "status": status, "headers": described})
        await send({"type": "http.response.body", "body": body})

    async def _answer(self, scope: dict[str, Any], headers: dict[str, str], read: _Body) -> _Answer:
        path = scope["path"].rstrip("/")
        if not path.startswith(("/hooks/", "/v1/")):
            raise RefusedError(404, "Send webhooks to /hooks/PIPELINE, and OTLP to /v1/traces")
        if scope["method"] != "POST":
            raise RefusedError(405, "Only POST is accepted")
        if path.startswith("/v1/"):
            return await self._telemetry(path, headers, read)
        body = await read(MAX_WEBHOOK_BYTES)
        armed = webhooks.authenticated(self._around, path.removeprefix("/hooks/"), headers, body)
        if armed is None:
            raise RefusedError(401, "No pipeline of this name takes this token or signature")
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise RefusedError(415, "A webhook's body cannot be compressed")
        self._allowance.spend(path)
        return _json(202, run=await webhooks.accept(armed, headers, body))

    async def _telemetry(self, path: str, headers: dict[str, str], read: _Body) -> _Answer:
        from runglass.capture.importers import otlp_receiver

        store, environment = self._around.store, self._around.settings.environment
        token = available_secrets(store.home, environment, [OTLP_TOKEN]).get(OTLP_TOKEN)
        if not token or not webhooks.has_token(headers, token):
            raise RefusedError(401, f"Send the runner's secret {OTLP_TOKEN} as a bearer token")
        self._allowance.spend("/v1")
        body = await read(otlp_receiver.MAX_REQUEST_BYTES)
        async with self._unpacking:
            return await otlp_receiver.receive(store, path, headers, body)


def _refusal(path: str, headers: Mapping[str, str], status: int, message: str) -> _Answer:
    if not path.startswith("/v1/"):
        return _json(status, error=message)
    from runglass.capture.importers import otlp_receiver

    return otlp_receiver.refusal(headers, status, message)


async def _body(
    receive: _Receive, headers: Mapping[str, str], take: Callable[[int], None], limit: int
) -> bytes:
    too_large = RefusedError(413, f"The body is larger than the limit of {limit:,} bytes")
    if int(headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while (message := await receive())["type"] == "http.request":
                take(len(message["body"]))
                body += message["body"]
                if len(body) > limit:
                    raise too_large
                if not message["more_body"]:
                    return bytes(body)
    except TimeoutError:
        pass
    raise RefusedError(408, "The body did not arrive whole")


def _json(status: int, **fields: object) -> _Answer:
    return status, JSON_TYPE, json.dumps(fields).encode()
