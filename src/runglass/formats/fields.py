"""The fields of a submitted form."""

import re
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from runglass.formats.media import Shape, decode, shape_of

MAX_FIELDS = 10_000

_MAX_HEAD_BYTES = 16 * 1024
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")


@dataclass(slots=True, frozen=True)
class Field:
    name: str
    value: str
    """Empty for binary data."""
    filename: str | None = None
    media_type: str | None = None
    size: int = 0


def form_fields(data: bytes, media_type: str | None) -> list[Field] | None:
    """None if this is not a form, or has more than `MAX_FIELDS` fields."""
    match shape_of(data, media_type):
        case Shape.FORM if data.count(b"&") < MAX_FIELDS:
            return [_pair(pair, media_type) for pair in data.split(b"&") if pair]
        case Shape.MULTIPART:
            return _parts(data, media_type or "")
    return None


def _pair(pair: bytes, media_type: str | None) -> Field:
    name, _, value = map(unquote_to_bytes, pair.replace(b"+", b" ").partition(b"="))
    return Field(decode(name, media_type), decode(value, media_type), size=len(value))


def _parts(data: bytes, media_type: str) -> list[Field] | None:
    # The email package reads only the headers: on bodies it is slow, and alters line ends.
    from email.message import Message

    outer = Message()
    outer["content-type"] = media_type
    if not (boundary := outer.get_boundary()):
        return None
    delimiter = re.escape(b"\n--" + boundary.encode(errors="replace")) + rb"(?=--|[ \t]*\r?\n)"
    parts = re.split(delimiter, b"\n" + data, maxsplit=MAX_FIELDS + 2)[1:]
    if len(parts) > MAX_FIELDS + 1:
        return None
    return [_part(part) for part in parts if not part.startswith(b"--")] or None


def _part(part: bytes) -> Field:
    from email.parser import HeaderParser
    from email.utils import collapse_rfc2231_value

    blank = _BLANK_LINE.search(part, 0, _MAX_HEAD_BYTES)
    head, content = (part[: blank.start()], part[blank.end() :]) if blank else (part, b"")
    if blank and blank[0].startswith(b"\r"):
        content = content.removesuffix(b"\r")
    headers = HeaderParser().parsestr(decode(head[:_MAX_HEAD_BYTES], None).lstrip())
    name = collapse_rfc2231_value(headers.get_param("name", "", "content-disposition"))
    media_type = headers.get("content-type")
    value = "" if shape_of(content, media_type) is Shape.BINARY else decode(content, media_type)
    return Field(name, value, headers.get_filename(), media_type, len(content))
