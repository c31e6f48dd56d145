"""What kind of data a body or payload holds."""

import codecs
import re
from enum import StrEnum


class Shape(StrEnum):
    JSON = "json"
    JSON_LINES = "json_lines"
    XML = "xml"
    FORM = "form"
    MULTIPART = "multipart"
    TEXT = "text"
    BINARY = "binary"


_SAMPLE_BYTES = 64 * 1024
_EXTENSIONS = {
    Shape.JSON: ".json",
    Shape.JSON_LINES: ".jsonl",
    Shape.XML: ".xml",
    Shape.BINARY: ".bin",
}
_LINES_TYPES = ("ndjson", "jsonl", "jsonlines", "json-lines")
_BINARY_TYPES = ("image/", "audio/", "video/", "font/", "application/pdf")
_NOT_TEXT = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f\ufffd]")
_JSON_START = re.compile(
    r'\{\s*(?:["}]|\Z)|\[\s*(?:[\[\]{"]|\Z|(?:-?\d[\d.eE+-]*|true|false|null|NaN)\s*(?:,|\]\s*\Z))'
)
_SECOND_RECORD = re.compile(r"[^\n]*[}\]][ \t\r]*\n\s*[{\[]")
_XML_START = re.compile(r"<(?:[?!]|[^\W\d][\w:.-]*(?:\s|/?>))")
_HTML_START = re.compile(r"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE)
_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE | re.ASCII)


def essence(media_type: str | None) -> str:
    """`text/html` of `Text/HTML; charset=utf-8`."""
    return (media_type or "").partition(";")[0].strip().lower()


def shape_of(data: bytes, media_type: str | None) -> Shape:
    """Judge by the start alone. Servers mislabel bodies, so the content outweighs the type."""
    declared = essence(media_type)
    if declared.startswith("multipart/"):
        return Shape.MULTIPART
    start = decode(data[:_SAMPLE_BYTES], media_type)
    if _is_binary(start[:4096].removesuffix("\ufffd"), declared):
        return Shape.BINARY
    start = start.lstrip()
    if _JSON_START.match(start):
        lines = declared.endswith(_LINES_TYPES) or _SECOND_RECORD.match(start)
        return Shape.JSON_LINES if lines else Shape.JSON
    if start.startswith("<"):
        if declared == "text/html" or (_HTML_START.match(start) and "xml" not in declared):
            return Shape.TEXT
        return Shape.XML if _XML_START.match(start) else Shape.TEXT
    if declared == "application/x-www-form-urlencoded":
        return Shape.FORM
    if re.match(r'[\[{"]|-?\d|true|false|null', start):
        if declared.endswith(_LINES_TYPES):
            return Shape.JSON_LINES
        if declared.endswith("json"):
            return Shape.JSON
    return Shape.TEXT


def decode(data: bytes, media_type: str | None) -> str:
    """In the declared charset, else UTF-8, without a byte order mark."""
    return data.decode(charset(media_type), "replace").removeprefix("\ufeff")


def charset(media_type: str | None) -> str:
    """The declared charset, by Python's name for it. UTF-8 if there is no usable one."""
    if declared := _CHARSET.search(media_type or ""):
        try:
            b"\xff".decode(declared[1], "replace")  # Not every codec is a charset.
            return codecs.lookup(declared[1]).name
        except (LookupError, ValueError):
            pass
    return "utf-8"


def extension(shape: Shape) -> str:
    """With its dot, like `.json`."""
    return _EXTENSIONS.get(shape, ".txt")


def _is_binary(start: str, declared: str) -> bool:
    if "\0" in start or (declared.startswith(_BINARY_TYPES) and not declared.endswith("xml")):
        return bool(start)
    odd = _NOT_TEXT.findall(start)
    # Text in an undeclared charset has stray bytes, but no control characters among them.
    tolerance = 0.3 if set(odd) == {"\ufffd"} else 0.05
    return len(odd) > len(start) * tolerance
