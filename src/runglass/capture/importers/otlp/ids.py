"""Trace and span ids as lower-case hex. OTLP/JSON writes hex, and protobuf's own JSON base64."""

import base64
import re

from runglass.formats.words import shorten
from runglass.model.errors import InputError

TRACE, SPAN = 32, 16
"""How many digits each has."""

# The prefix counts only before hex digits: one base64 id in 4,096 begins with it too.
_HEX = re.compile("(?:0x)?([0-9A-Fa-f]{0,32})")


def read(text: str | None, digits: int) -> str:
    """Empty for none, which is also written as zeros."""
    text = (text or "").strip()
    found = _HEX.fullmatch(text)
    number = found[1] if found else _from_base64(text)
    return number.lower().zfill(digits) if number.strip("0") else ""


def optional(text: str | None, digits: int) -> str:
    """OTLP has a record whose id is not valid belong to no trace."""
    try:
        return read(text, digits)
    except InputError:
        return ""


def _from_base64(text: str) -> str:
    letters = text.rstrip("=")
    try:
        data = base64.b64decode(letters + "=" * (-len(letters) % 4), "-_", validate=True)
    except ValueError:
        data = b""
    if len(data) not in (8, 16):
        raise InputError(f"{shorten(text, 40)!r} is not an id in hex or base64")
    return data.hex()
