"""One HAR entry as a transaction, honest about the bodies that the file lacks."""

import base64
import re
from typing import Any
from urllib.parse import quote_plus

from runglass.capture.importers import documents, masked
from runglass.capture.importers.har_format import (
    PHASES,
    Content,
    Entry,
    Extras,
    HarRequest,
    HarResponse,
    Pair,
)
from runglass.formats import media
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.transactions import (
    Body,
    BodyState,
    Headers,
    Request,
    Response,
    Transaction,
    header,
)

_LONGEST_CALL_MS = 365 * times.DAY
_LARGEST_SIZE = 2**50
_NO_BODY_STATUSES = (204, 205, 304)
_NUMBER = re.compile(r"\s*[0-9]+(?:\.[0-9]+)?\s*")
_BOUNDARY = re.compile(r'boundary="?([^";]{1,200})', re.IGNORECASE)
_ENCODED_ALREADY = re.compile(r"(?:[\w.~*+-]|%[0-9A-Fa-f]{2})*", re.ASCII)
_EMPTY_FILE_PART = re.compile(rb'filename="[^"\r\n]+"\r\n(?:[^\r\n]+\r\n){0,4}\r\n\r\n--')
_REBUILT = "The HAR file holds only the form's fields, so the body was rebuilt from them."
_DAMAGED = "The HAR file holds the body as text, and bytes that were not text were lost."
_UNZIPPED = "The HAR file holds the body decompressed, so Content-Encoding is left out."


def transaction(entry: Entry, started_at: int) -> Transaction:
    given, reply = entry.request, entry.response or HarResponse()
    request = Request(given.method.strip(), given.url, _headers(given.headers))
    call = Transaction(request, started_at, timings=_timings(entry.timings or {}))
    call.duration_ms = _amount(entry.time, _LONGEST_CALL_MS)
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
        request.body = _request_body(call, given.post_data or Content(), given.body_size)
        if call.response:
            call.response.body = _response_body(call, call.response, reply)
    return call


def _complete(request: Request, given: HarRequest) -> None:
    """API clients list the query and the cookies, and leave them out of the URL and headers."""
    if "?" not in request.url and (query := _listed(given.query_string)):
        address, mark, fragment = request.url.partition("#")
        request.url = f"{address}?{_form(query)}{mark}{fragment}"
    if header(request.headers, "cookie") is None and (cookies := _listed(given.cookies)):
        request.headers.append(("Cookie", "; ".join(f"{c.name}={_text(c)}" for c in cookies)))


def _listed(pairs: Any) -> list[Pair]:
    """They mostly repeat what stands elsewhere, so an odd one is no reason to refuse a file."""
    try:
        return [pair for pair in documents.convert(pairs, list[Pair]) if pair.name]
    except InputError:
        return []


def _headers(pairs: list[Pair] | None) -> Headers:
    headers: Headers = []
    for pair in pairs or ():
        if isinstance(pair.value, str):
            headers.append((pair.name, pair.value))
        elif isinstance(pair.value, list):
            headers += [(pair.name, value) for value in pair.value]
        else:
            headers.append((pair.name, _text(pair)))
    return headers


def _text(pair: Pair) -> str:
    if isinstance(pair.value, bool):
        return str(pair.value).lower()
    return "" if pair.value is None else str(pair.value)


def _error(reply: HarResponse) -> str | None:
    error = reply.error or reply.failure_text
    if isinstance(error, dict):
        error = error.get("message") or error.get("code")
    return str(error) if error else None


def _amount(value: Any, limit: float) -> float | None:
    """HAR writes -1 for what is not known."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value)
    return float(value) if isinstance(value, int | float) and 0 <= value <= limit else None


def _timings(given: dict[str, Any]) -> dict[str, float]:
    timings = {
        phase: amount
        for phase, name in PHASES.items()
        if (amount := _amount(given.get(name), _LONGEST_CALL_MS)) is not None
    }
    if "tls" in timings and timings.get("connect", -1) >= timings["tls"]:
        timings["connect"] -= timings["tls"]
    return timings


def _size(value: float | str | None) -> int:
    return int(_amount(value, _LARGEST_SIZE) or 0)


def _data(content: Content, charset: str = "utf-8") -> bytes:
    text = content.text or ""
    if (content.encoding or content.private_encoding or "").lower() == "base64":
        letters = "".join(text.split()).rstrip("=")
        try:
            return base64.b64decode(letters + "=" * (-len(letters) % 4), validate=True)
        except ValueError:
            pass  # Some producers label plain text as base64.
    try:
        return text.encode(charset)
    except UnicodeError:
        return text.encode(errors="replace")


def _request_body(call: Transaction, posted: Content, body_size: float | None) -> Body:
    request = call.request
    media_type = header(request.headers, "content-type") or posted.mime_type or ""
    data = _data(posted, media.charset(media_type))
    length = _size(header(request.headers, "content-length"))
    expected = length or _size(body_size)
    if not data and posted.params:
        data = _rebuilt(posted.params, media_type)
        call.notes += [_REBUILT] * bool(data)
    if not data:
        chunked = header(request.headers, "transfer-encoding")
        # Old Firefox counts the headers in the body's size, also for a GET.
        sized = length or (expected and call.is_write)
        if sized or chunked or posted.file or posted.params:
            return Body(state=BodyState.MISSING, original_size=expected or None)
        return Body()
    if posted.mime_type and header(request.headers, "content-type") is None:
        request.headers.append(("Content-Type", posted.mime_type))
    if (
        posted.text
        and not data.isascii()
        and len(posted.text) == length
        and max(posted.text) < "\u0100"
    ):
        return Body(posted.text.encode("latin-1"))  # One character was written for each byte.
    if "\ufffd" in (posted.text or "") and len(data) != length:
        call.notes.append(_DAMAGED)
    elif header(request.headers, "content-encoding") == "gzip" and data[:2] != b"\x1f\x8b":
        request.headers = [
            pair for pair in request.headers if pair[0].lower() != "content-encoding"
        ]
        call.notes.append(_UNZIPPED)
    elif len(data) < expected:
        return Body(data, BodyState.CUT, original_size=expected)
    elif not length and "multipart" in media_type and _EMPTY_FILE_PART.search(data):
        return Body(data, BodyState.CUT)
    return Body(data)


def _form(params: list[Pair]) -> str:
    texts = [text for pair in params for text in (pair.name, _text(pair))]
    # Producers disagree on whether fields are kept encoded. Escapes throughout say they are.
    encoded = "%" in "".join(texts) and all(map(_ENCODED_ALREADY.fullmatch, texts))
    texts = texts if encoded else [quote_plus(text, errors="replace") for text in texts]
    return "&".join(map("=".join, zip(texts[::2], texts[1::2], strict=True)))


def _rebuilt(params: list[Pair], media_type: str) -> bytes:
    if not media.essence(media_type).startswith("multipart/"):
        return _form(params).encode()
    if not (boundary := _BOUNDARY.search(media_type)):
        return b""
    parts = [
        f'--{boundary[1]}\r\nContent-Disposition: form-data; name="{pair.name}"'
        + (f'; filename="{pair.file_name}"' if pair.file_name else "")
        + (f"\r\nContent-Type: {pair.content_type}" if pair.content_type else "")
        + f"\r\n\r\n{_text(pair)}\r\n"
        for pair in params
    ]
    return "".join([*parts, f"--{boundary[1]}--\r\n"]).encode(errors="replace")


def _response_body(call: Transaction, response: Response, reply: HarResponse) -> Body:
    content = reply.content or Content()
    media_type = header(response.headers, "content-type")
    size = _size(content.size)
    if data := _data(content, media.charset(media_type)):
        if media_type is None and content.mime_type:
            response.headers.append(("Content-Type", content.mime_type))
        # Text loses a byte order mark, and may be counted in another charset.
        if len(data) + 3 < size and "\ufffd" not in (content.text or ""):
            return Body(data, BodyState.CUT, original_size=size)
        return Body(data)
    if call.request.method.upper() == "HEAD" or response.status in _NO_BODY_STATUSES:
        return Body()
    length = _size(header(response.headers, "content-length"))
    if size or length or content.file or (content.size != 0 and _size(reply.body_size)):
        return Body(state=BodyState.MISSING, original_size=size or length or None)
    return Body()


def _restore(call: Transaction, entry: Entry, extras: Extras) -> None:
    call.failed, call.masks, call.notes = extras.failed, extras.masks, extras.notes
    call.timings = call.timings if extras.timings is None else extras.timings
    call.request.url = extras.url or call.request.url
    state, size = extras.request_body
    data = _data(entry.request.post_data or Content())
    call.request.body = Body(data, state, original_size=_size(size) or None)
    if call.response and entry.response and extras.response_body:
        state, size = extras.response_body
        data = _data(entry.response.content or Content())
        call.response.body = Body(data, state, original_size=_size(size) or None)
    masked.check_call_masks(call)
