"""The bodies of a HAR entry as the bytes that were sent, honest about what the file lacks."""

import base64
import re
from urllib.parse import quote_plus

from runglass.capture.importers.har_format import Content, HarResponse, Pair, amount
from runglass.formats import media
from runglass.model.transactions import (
    Body,
    BodyState,
    Request,
    Response,
    Transaction,
    header,
    to_wire,
)

_LARGEST_SIZE = 2**50
_NO_BODY_STATUSES = (204, 205, 304)
_NO_MEDIA_TYPES = (None, "", "x-unknown")
_SIGNATURES = {
    "gzip": (b"\x1f\x8b",),
    "deflate": (b"x\x01", b"x^", b"x\x9c", b"x\xda"),
    "zstd": (b"\x28\xb5\x2f\xfd",),
    "br": (),
}
"""How data in each content encoding begins. Brotli has no fixed beginning."""
_OWN_BOUNDARY = "runglass-rebuilt-form"
_BOUNDARY = re.compile(r'boundary="?([^";]{1,200})', re.IGNORECASE)
_ENCODED_ALREADY = re.compile(r"(?:[\w.~*+-]|%[0-9A-Fa-f]{2})*", re.ASCII)
_EMPTY_FILE_PART = re.compile(rb'filename="[^"\r\n]+"\r\n(?:[^\r\n]+\r\n){0,4}\r\n\r\n--')
_REBUILT = "The HAR file holds only the form's fields, so the body was rebuilt from them."
_DAMAGED = "The HAR file holds the body as text, and bytes that were not text were lost."
_UNZIPPED = "The HAR file holds the body decompressed, so Content-Encoding is left out."


def size_of(value: float | str | None) -> int:
    return int(amount(value, _LARGEST_SIZE) or 0)


def data_of(content: Content, charset: str = "utf-8") -> bytes:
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
        pass
    try:
        return to_wire(text)  # mitmproxy escapes the bytes that do not fit the charset.
    except UnicodeError:
        return text.encode(errors="replace")


def _bytewise(content: Content) -> bytes:
    """The text with a byte for each character, if it can have been written so."""
    text = content.text or ""
    try:
        return b"" if text.isascii() else text.encode("latin-1")
    except UnicodeError:
        return b""


def of_request(call: Transaction, posted: Content, body_size: float | None) -> Body:
    request = call.request
    media_type = header(request.headers, "content-type") or posted.mime_type or ""
    data = data_of(posted, media.charset(media_type))
    length = size_of(header(request.headers, "content-length"))
    expected = length or size_of(body_size)
    if not data and posted.params:
        if media.essence(media_type).startswith("multipart/"):
            data = _multipart(posted.params, _boundary(request, media_type))
        else:
            data = form(posted.params).encode()
        call.notes.append(_REBUILT)
    if not data:
        chunked = header(request.headers, "transfer-encoding")
        # Old Firefox counts the headers in the body's size, also for a GET.
        sized = length or (expected and call.is_write)
        if sized or chunked or posted.file:
            return Body(state=BodyState.MISSING, original_size=expected or None)
        return Body()
    if posted.mime_type and header(request.headers, "content-type") is None:
        request.headers.append(("Content-Type", posted.mime_type))
    coding = (header(request.headers, "content-encoding") or "").strip().lower()
    signatures, bytewise = _SIGNATURES.get(coding, ()), _bytewise(posted)
    if bytewise and (len(bytewise) == length or bytewise.startswith(signatures)):
        data = bytewise
    compressed = data.startswith(signatures) if signatures else len(data) == length
    if "\ufffd" in (posted.text or "") and len(data) != length:
        call.notes.append(_DAMAGED)
    elif coding in _SIGNATURES and not compressed:
        _drop_header(request, "content-encoding")
        call.notes.append(_UNZIPPED)
    elif len(data) < expected:
        return Body(data, BodyState.CUT, original_size=expected)
    elif not length and "multipart" in media_type and _EMPTY_FILE_PART.search(data):
        return Body(data, BodyState.CUT)
    return Body(data)


def form(params: list[Pair]) -> str:
    texts = [text for pair in params for text in (pair.name, pair.text)]
    # Producers disagree on whether fields are kept encoded. Escapes throughout say they are.
    encoded = "%" in "".join(texts) and all(map(_ENCODED_ALREADY.fullmatch, texts))
    texts = texts if encoded else [quote_plus(text, errors="replace") for text in texts]
    return "&".join(map("=".join, zip(texts[::2], texts[1::2], strict=True)))


def _drop_header(request: Request, name: str) -> None:
    request.headers = [pair for pair in request.headers if pair[0].lower() != name]


def _boundary(request: Request, media_type: str) -> str:
    """API clients choose one only as they send, and so save none."""
    if declared := _BOUNDARY.search(media_type):
        return declared[1]
    _drop_header(request, "content-type")
    request.headers.append(("Content-Type", f"{media_type}; boundary={_OWN_BOUNDARY}"))
    return _OWN_BOUNDARY


def _multipart(params: list[Pair], boundary: str) -> bytes:
    parts = [
        f'--{boundary}\r\nContent-Disposition: form-data; name="{pair.name}"'
        + (f'; filename="{pair.file_name}"' if pair.file_name else "")
        + (f"\r\nContent-Type: {pair.content_type}" if pair.content_type else "")
        + f"\r\n\r\n{pair.text}\r\n"
        for pair in params
    ]
    return "".join([*parts, f"--{boundary}--\r\n"]).encode(errors="replace")


def of_response(call: Transaction, response: Response, reply: HarResponse) -> Body:
    content = reply.content or Content()
    media_type = header(response.headers, "content-type")
    size = _decoded_size(content, reply)
    if data := data_of(content, media.charset(media_type)):
        if media_type is None and content.mime_type not in _NO_MEDIA_TYPES:
            response.headers.append(("Content-Type", content.mime_type or ""))
        if len(bytewise := _bytewise(content)) == size and size and _is_utf8(bytewise):
            return Body(bytewise)  # mitmproxy reads a body without a charset as Latin-1.
        # Text loses a byte order mark, and may be counted in another charset.
        if len(data) + 3 < size:
            return Body(data, BodyState.CUT, original_size=size)
        return Body(data)
    if call.request.method.upper() == "HEAD" or response.status in _NO_BODY_STATUSES:
        return Body()
    length = size_of(header(response.headers, "content-length"))
    if size or length or content.file or (content.size != 0 and size_of(reply.body_size)):
        return Body(state=BodyState.MISSING, original_size=size or length or None)
    return Body()


def _decoded_size(content: Content, reply: HarResponse) -> int:
    size = size_of(content.size)
    saved = content.compression
    if size == reply.body_size and isinstance(saved, int):
        return size_of(size + saved)  # mitmproxy gives the size as sent in both places.
    return size


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
