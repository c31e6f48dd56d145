"""Turns what the hook saw of a call into a transaction."""

from typing import Any

from runglass.capture.hook.call import MAX_KEPT_BYTES
from runglass.formats import content_encodings, words
from runglass.model.transactions import (
    Body,
    BodyState,
    Headers,
    Request,
    Response,
    Transaction,
    from_wire,
    header,
)

UNANSWERED = "No response had come when the job ended"
_PHASES = ("connect", "send", "wait", "receive")


def transaction(event: dict[str, Any], step: int) -> Transaction:
    call = Transaction(_request(event), event["started"], step=step, error=event.get("error"))
    if "status" in event:
        call.response = _response(event, call.notes)
    elif not call.error:
        call.error = UNANSWERED
    call.failed = bool(call.error) or event["status"] >= 400
    call.duration_ms = event.get("duration")
    call.timings = {name: event["timings"][name] for name in _PHASES if name in event["timings"]}
    return call


def _request(event: dict[str, Any]) -> Request:
    data = b"".join(event["sent"])
    whole = len(data) == event["sent_size"] and not event.get("sending")
    if "headers" in event:
        headers = _headers(event["headers"])
    else:
        head, _, data = data.partition(b"\r\n\r\n")
        rows = head.replace(b"\r\n\t", b" ").replace(b"\r\n ", b" ").split(b"\r\n")[1:]
        headers = _headers([row.partition(b":")[::2] for row in rows])
        if "chunked" in (header(headers, "transfer-encoding") or "").lower():
            data, whole = _unchunked(data)
    length = _length(headers)
    whole = whole and len(data) >= (length or 0)
    return Request(event["method"], event["url"], headers, _body(data, whole, length))


def _response(event: dict[str, Any], notes: list[str]) -> Response:
    headers = _headers(event["response_headers"])
    data = b"".join(event["received"])
    too_long = len(data) < event["received_size"]
    whole = not too_long and (event.get("whole") or len(data) == _length(headers))
    if event.get("chunked"):
        data, whole = _unchunked(data)
    encoding = header(headers, "content-encoding")
    if data and not event.get("decoded"):
        for name in content_encodings.outermost_first(encoding):
            decoded = content_encodings.decoded(data, name, MAX_KEPT_BYTES + 1)
            if decoded is None:
                notes.append(f"The response's body is still in its {name} encoding.")
                break
            too_long = too_long or len(decoded) > MAX_KEPT_BYTES
            data = decoded[:MAX_KEPT_BYTES]
    if too_long:
        notes.append(f"Only the first {words.size(MAX_KEPT_BYTES)} of the response were kept.")
    elif not whole and not event.get("error"):
        notes.append("The job did not read the whole response.")
    body = _body(data, whole and not too_long, None if encoding else _length(headers))
    return Response(event["status"], event["reason"], headers, body, event["version"])


def _headers(pairs: list[tuple[bytes, bytes]]) -> Headers:
    return [(from_wire(name), from_wire(value.strip(b" \t"))) for name, value in pairs]


def _length(headers: Headers) -> int | None:
    length = header(headers, "content-length") or ""
    return int(length) if length.isascii() and length.isdigit() and len(length) < 19 else None


def _body(data: bytes, whole: bool, length: int | None) -> Body:
    if whole:
        return Body(data)
    return Body(data, BodyState.CUT if data else BodyState.MISSING, original_size=length)


def _unchunked(data: bytes) -> tuple[bytes, bool]:
    """The content, and whether its last chunk was there."""
    pieces, at, size = [], 0, -1
    while size and (end := data.find(b"\r\n", at)) >= 0:
        try:
            size = abs(int(data[at:end].partition(b";")[0], 16))
        except ValueError:
            break
        pieces.append(data[end + 2 : end + 2 + size])
        at = end + size + 4
    return b"".join(pieces), size == 0
