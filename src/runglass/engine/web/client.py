"""Sending a request: its redirects, and a transaction for each hop."""

import asyncio
import ssl
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import httpx2

from runglass.config.http_step import Http
from runglass.engine.failures import NOT_SENT, StepError, network_error
from runglass.engine.step_context import StepContext
from runglass.engine.web import fields
from runglass.engine.web.pacing import Pacer
from runglass.engine.web.requests import Draft, resolved
from runglass.engine.web.stopwatch import Stopwatch
from runglass.formats import calls, words
from runglass.formats.remote_errors import remote_message
from runglass.model.status import Category
from runglass.model.transactions import (
    MAX_BODY_BYTES,
    Body,
    BodyState,
    Headers,
    Request,
    Response,
    Transaction,
    from_wire,
)

MAX_REDIRECTS = 10

_QUOTED_BYTES = 64 * 1024


@dataclass(slots=True)
class Reply:
    url: httpx2.URL
    response: httpx2.Response
    body: bytes
    call: int | None


class WebClient:
    def __init__(self, context: StepContext, http: Http) -> None:
        self._context = context
        self._http = http
        self.pacer = Pacer(context.run.pace, http.rate or 0)
        self._secret_parameters: set[tuple[str, str]] = set()
        run = context.run
        authority = run.definition.folder / http.ca_file.text(run.scope) if http.ca_file else None
        try:
            verify = ssl.create_default_context(cafile=authority) if authority else _system_trust()
        except OSError as error:
            raise StepError(f"Cannot use ca_file {authority}: {error}", "certificate") from None
        self._client = httpx2.AsyncClient(
            verify=verify, timeout=None, limits=httpx2.Limits(max_keepalive_connections=64)
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def exchange(self, draft: Draft, accept: Container[int], attempt: int) -> Reply:
        """The accepted reply at the end of any redirects, or a StepError."""
        may_have_acted = False
        for _ in range(MAX_REDIRECTS + 1):
            try:
                draft = self._confined(draft)
                reply = await self._send(draft, accept, attempt)
                if reply.response.status_code in accept:
                    return reply
                # Only these two say that the request is still to be made.
                may_have_acted |= reply.response.status_code not in (307, 308)
                draft = _redirected(draft, reply)
            except StepError as error:
                error.not_applied &= not may_have_acted
                raise
        raise StepError(f"More than {MAX_REDIRECTS} redirects", "limit", call=reply.call)

    def record_unsent(self, draft: Draft) -> int | None:
        call = self._transaction(_request(draft), 1)
        call.error = NOT_SENT
        return self._context.record_call(call)

    def _confined(self, draft: Draft) -> Draft:
        """A redirect or a link often repeats the query, and with it our key."""
        if not draft.url.query:
            return draft
        if not draft.trusted:
            return draft.without_query(self._secret_parameters)
        is_secret = self._context.run.is_secret
        self._secret_parameters.update(p for p in draft.url.params.multi_items() if is_secret(p[1]))
        return draft

    async def _send(self, draft: Draft, accept: Container[int], attempt: int) -> Reply:
        await self.pacer.take_turn()
        request, stopwatch = _request(draft), Stopwatch()
        request.extensions["trace"] = stopwatch.trace
        call, error = self._transaction(request, attempt), None
        chunks: list[bytes] = []
        try:
            async with asyncio.timeout(self._http.timeout / 1000):
                response = await self._client.send(request, stream=True)
                call.request.headers = _headers(request.headers)
                call.response = _response(response)
                await _read(self._client, response, chunks)
        except asyncio.CancelledError:
            call.error = "interrupted"
            raise
        except TimeoutError:
            waited = f"no answer within {words.duration(self._http.timeout)}"
            error = StepError(waited, "timeout", Category.EXTERNAL)
        except (httpx2.LocalProtocolError, httpx2.DecodingError) as failure:
            error = StepError(str(failure), "format")
        except (httpx2.HTTPError, OSError) as failure:
            error = network_error(failure)
        except StepError as failure:
            error = failure
        except Exception as failure:  # httpx lets some errors of the layers below it through.
            error = StepError(str(failure) or type(failure).__name__, "format")
        finally:
            call.error = str(error) if error else call.error
            call.duration_ms, call.timings = stopwatch.elapsed_ms(), stopwatch.phases
            if call.response:
                state = BodyState.CUT if call.error else BodyState.WHOLE
                call.response.body = Body(b"".join(chunks), state)
            call.failed = bool(call.error) or not (
                response.status_code in accept or response.has_redirect_location
            )
            outcome, body = calls.outcome(call), call.response.body.data if call.response else b""
            n = self._context.record_call(call)
        if error:
            # A refusal stands, even if its body could not be read.
            refused = call.response is not None and self._means_not_applied(response.status_code)
            unsent = not stopwatch.began_sending
            raise replace(error, message=outcome, call=n, not_applied=unsent or refused)
        if call.failed:
            raise self._refusal(outcome, response, body, n)
        return Reply(draft.url, response, body, n)

    def _refusal(
        self, outcome: str, response: httpx2.Response, body: bytes, n: int | None
    ) -> StepError:
        status, context = response.status_code, self._context
        quotable = context.run.quotable(body[:_QUOTED_BYTES])
        said = remote_message(quotable, response.headers.get("content-type"))
        passing = status in (408, 429) or status >= 500
        # A 413 with this header is a passing one too.
        wait_ms = fields.retry_after(response.headers) if passing or status == 413 else None
        if wait_ms:
            self.pacer.pause(wait_ms)
        return StepError(
            f"{outcome}: {said}" if said else outcome,
            str(status),
            Category.EXTERNAL if passing or wait_ms is not None else Category.SETUP,
            n,
            not_applied=self._means_not_applied(status),
            wait_ms=wait_ms,
        )

    def _means_not_applied(self, status: int) -> bool:
        return 400 <= status < 500 or status in self._context.definition.not_applied

    def _transaction(self, request: httpx2.Request, attempt: int) -> Transaction:
        sent = Request(
            request.method, str(request.url), _headers(request.headers), Body(request.content)
        )
        return Transaction(sent, self._context.run.pace.clock(), attempt=attempt)


@cache
def _system_trust() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _request(draft: Draft) -> httpx2.Request:
    # Not built by the client, which would add the cookies of earlier replies.
    headers = [(name.encode(), value) for name, value in draft.headers.items()]
    return httpx2.Request(draft.method, draft.url, headers=headers, content=draft.body or None)


def _response(response: httpx2.Response) -> Response:
    headers = _headers(response.headers)
    return Response(
        response.status_code, response.reason_phrase, headers, Body(), response.http_version
    )


def _headers(headers: httpx2.Headers) -> Headers:
    return [(from_wire(name), from_wire(value)) for name, value in headers.raw]


async def _read(client: httpx2.AsyncClient, response: httpx2.Response, chunks: list[bytes]) -> None:
    fields.respell_gzip(response.headers)
    size, coding = 0, fields.unknown_coding(response.headers, client)
    try:
        async for chunk in response.aiter_bytes():
            if coding:
                raise StepError(f"the response is compressed with {coding}, unasked", "format")
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_BODY_BYTES:
                # The error keeps this list alive, and nobody reads more than the start.
                chunks[:] = [chunks[0][:_QUOTED_BYTES]]
                raise StepError("the response is larger than the limit of 256 MiB", "limit")
    finally:
        await response.aclose()


def _redirected(draft: Draft, reply: Reply) -> Draft:
    status, where = reply.response.status_code, reply.response.headers["location"]
    try:
        if status in (301, 302) and draft.method not in ("GET", "HEAD"):
            # Browsers go on with a GET, which would pass for a write that never happened.
            raise StepError(f"{draft.method} was redirected ({status}) to {where}", str(status))
        if status == 303 and draft.method != "HEAD":
            kept = {k: v for k, v in draft.headers.items() if not k.lower().startswith("content-")}
            draft = replace(draft, method="GET", body=b"", headers=kept)
        return draft.moved_to(resolved(draft.url, where))
    except StepError as error:
        raise replace(error, call=reply.call, not_applied=True) from None
