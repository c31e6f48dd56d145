"""The HTTP side of `serve --listen`: webhooks, and OpenTelemetry's OTLP/HTTP."""

import asyncio
import json
import socket
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import uvicorn

from runglass.config.secrets import available_secrets
from runglass.model.errors import InputError, RunglassError, StoreError
from runglass.model.payloads import JSON_TYPE
from runglass.model.transactions import from_wire
from runglass.runner.launch import PausedError
from runglass.runner.triggers import webhooks
from runglass.runner.triggers.base import Surroundings

MAX_WEBHOOK_BYTES = 10 * 1000**2
MAX_CONNECTIONS = 256
BODY_SECONDS = 60
OTLP_TOKEN = "RUNGLASS_OTLP_TOKEN"

_Answer = tuple[int, str, bytes]
_Receive = Callable[[], Awaitable[dict[str, Any]]]


def bind(address: str) -> socket.socket:
    """HOST:PORT, or only a port, which is on loopback."""
    host, _, port = address.rpartition(":")
    if not port.isdigit() or int(port) > 65535:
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


class Listener(uvicorn.Server):
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        config = uvicorn.Config(
            self._application,
            interface="asgi3",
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
            status, media_type, body = await self._answer(scope, headers, receive)
        except _RefusedError as refusal:
            status, media_type, body = _json(refusal.status, error=str(refusal))
        except (InputError, PausedError, StoreError) as error:
            # A sender tries again after a 503, so a delivery outlasts a pause.
            status = 400 if isinstance(error, InputError) else 503
            message = (
                "The store is out of reach" if isinstance(error, StoreError) else error.message
            )
            status, media_type, body = _json(status, error=message)
        described = [(b"content-type", media_type.encode()), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": described})
        await send({"type": "http.response.body", "body": body})

    async def _answer(
        self, scope: dict[str, Any], headers: dict[str, str], receive: _Receive
    ) -> _Answer:
        path = scope["path"].rstrip("/")
        if not path.startswith(("/hooks/", "/v1/")):
            raise _RefusedError(404, "Send webhooks to /hooks/PIPELINE, and OTLP to /v1/traces")
        if scope["method"] != "POST":
            raise _RefusedError(405, "Only POST is accepted")
        if path.startswith("/v1/"):
            return await self._telemetry(path, headers, receive)
        body = await _body(receive, headers, MAX_WEBHOOK_BYTES)
        armed = webhooks.authenticated(self._around, path.removeprefix("/hooks/"), headers, body)
        if armed is None:
            raise _RefusedError(401, "No pipeline of this name takes this token or signature")
        return _json(202, run=await webhooks.accept(armed, headers, body))

    async def _telemetry(self, path: str, headers: dict[str, str], receive: _Receive) -> _Answer:
        from runglass.capture.importers import otlp_receiver

        store, environment = self._around.store, self._around.settings.environment
        token = available_secrets(store.home, environment, [OTLP_TOKEN]).get(OTLP_TOKEN)
        if not token or not webhooks.has_token(headers, token):
            raise _RefusedError(401, f"Send the runner's secret {OTLP_TOKEN} as a bearer token")
        body = await _body(receive, headers, otlp_receiver.MAX_REQUEST_BYTES)
        return await otlp_receiver.receive(store, path, headers, body)


class _RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def _body(receive: _Receive, headers: Mapping[str, str], limit: int) -> bytes:
    too_large = _RefusedError(413, f"The body is larger than the limit of {limit:,} bytes")
    if int(headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while (message := await receive())["type"] == "http.request":
                body += message["body"]
                if len(body) > limit:
                    raise too_large
                if not message["more_body"]:
                    return bytes(body)
    except TimeoutError:
        pass
    raise _RefusedError(408, "The body did not arrive whole")


def _json(status: int, **fields: object) -> _Answer:
    return status, JSON_TYPE, json.dumps(fields).encode()
