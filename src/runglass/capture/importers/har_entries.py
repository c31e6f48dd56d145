"""One HAR entry as a transaction."""

import math
from typing import Any

from runglass.capture.importers import documents, har_bodies, masked
from runglass.capture.importers.har_format import (
    PHASES,
    Content,
    Entry,
    Extras,
    HarRequest,
    HarResponse,
    Pair,
    amount,
)
from runglass.capture.importers.har_writers import Writer
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.transactions import (
    Body,
    Headers,
    Request,
    Response,
    Transaction,
    header,
)

_LONGEST_CALL_MS = 365 * times.DAY


def transaction(entry: Entry, started_at: int, writer: Writer) -> Transaction:
    given, reply = entry.request, entry.response or HarResponse()
    request = Request(given.method.strip(), given.url, _headers(given.headers))
    call = Transaction(request, started_at, timings=_timings(entry.timings or {}, writer))
    call.duration_ms = amount(entry.time, _LONGEST_CALL_MS)
    if call.duration_ms is None and call.timings:
        call.duration_ms = sum(call.timings.values())
    call.error = _error(reply)
    if reply.status and reply.status > 0:
        if reply.status > 999:
            raise InputError(f"{reply.status} is not an HTTP status")
        version = reply.http_version or ""
        version = f"HTTP/{version}" if version[:1].isdigit() else version
        call.response = Response(
            reply.status, reply.status_text or "", _headers(reply.headers), Body(), version
        )
    else:
        call.error = call.error or "no response"
    # Browsers note an error beside many a good reply, such as a beacon's that they did not read.
    call.failed = call.response is None or call.response.status >= 400
    if entry.extras:
        _restore(call, entry, entry.extras)
    else:
        _complete(request, given)
        request.body = har_bodies.of_request(call, given.post_data or Content(), given.body_size)
        if call.response:
            call.response.body = har_bodies.of_response(call, call.response, reply)
        writer.amend(call, entry)
    return call


def _complete(request: Request, given: HarRequest) -> None:
    """API clients list the query and the cookies, and leave them out of the URL and headers."""
    if "?" not in request.url and (query := _listed(given.query_string)):
        address, mark, fragment = request.url.partition("#")
        request.url = f"{address}?{har_bodies.form(query)}{mark}{fragment}"
    if header(request.headers, "cookie") is None and (cookies := _listed(given.cookies)):
        request.headers.append(("Cookie", "; ".join(f"{c.name}={c.text}" for c in cookies)))


def _listed(pairs: Any) -> list[Pair]:
    """They mostly repeat what stands elsewhere, so an odd one is no reason to refuse a file."""
    try:
        return [pair for pair in documents.convert(pairs, list[Pair]) if pair.name]
    except InputError:
        return []


def _headers(pairs: list[Pair | tuple[str, str]] | None) -> Headers:
    headers: Headers = []
    for pair in pairs or ():
        if isinstance(pair, tuple):
            headers.append(pair)
        elif isinstance(pair.value, list):
            headers += [(pair.name, value) for value in pair.value]
        else:
            headers.append((pair.name, pair.text))
    return headers


def _error(reply: HarResponse) -> str | None:
    error = reply.error or reply.failure_text
    if isinstance(error, dict):
        error = error.get("message") or error.get("code")
    return str(error) if error else None


def _timings(given: dict[str, Any], writer: Writer) -> dict[str, float]:
    timings = {
        phase: ms
        for phase, name in PHASES.items()
        if (ms := amount(given.get(name), _LONGEST_CALL_MS)) is not None
    }
    if writer.connect_includes_tls and timings.get("connect", -1) >= timings.get("tls", math.inf):
        timings["connect"] -= timings["tls"]
    return timings


def _restore(call: Transaction, entry: Entry, extras: Extras) -> None:
    call.failed, call.masks, call.notes = extras.failed, extras.masks, extras.notes
    call.timings = call.timings if extras.timings is None else extras.timings
    call.request.url = extras.url or call.request.url
    state, size = extras.request_body
    data = har_bodies.data_of(entry.request.post_data or Content())
    call.request.body = Body(data, state, original_size=har_bodies.size_of(size) or None)
    if call.response and entry.response and extras.response_body:
        state, size = extras.response_body
        data = har_bodies.data_of(entry.response.content or Content())
        call.response.body = Body(data, state, original_size=har_bodies.size_of(size) or None)
    masked.check_call_masks(call)
