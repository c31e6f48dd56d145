"""The ways in which a known secret can turn up in recorded bytes."""

import base64
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

from runglass.model.masks import Spelling
from runglass.model.transactions import to_wire

_MIN_FRAGMENT = 8
_MIN_LINE = 3


def spellings(value: str, *, thorough: bool = True) -> dict[bytes, Spelling]:
    """Each spelling's bytes. Where two are the same, the simplest names it."""
    found: dict[bytes, Spelling] = {}
    for text, spelling in _candidates(value, thorough):
        if text:
            found.setdefault(to_wire(text), spelling)
    return found


def _candidates(value: str, thorough: bool) -> Iterator[tuple[str, Spelling]]:
    raw = to_wire(value)
    yield value, Spelling.PLAIN
    yield quote(raw, safe=""), Spelling.URL
    yield quote_plus(raw), Spelling.FORM
    yield json.dumps(value, ensure_ascii=False)[1:-1], Spelling.JSON
    if not thorough:
        return
    if len(raw) >= 4:
        yield base64.b64encode(raw).decode(), Spelling.BASE64
    for other in _other_spellings(value, raw):
        yield other, Spelling.OTHER


def _other_spellings(value: str, raw: bytes) -> Iterator[str]:
    escaped = json.dumps(value)[1:-1]
    yield from (escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1])
    yield from (repr(value)[1:-1], repr(raw)[2:-1], value.strip())
    yield from (value.replace("'", in_quotes) for in_quotes in ("'\"'\"'", "'\\''"))  # in a shell
    yield value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    for safe in ("", "/", "!'()*", "!$&'()*+,/:;=?@[]"):
        encoded = quote(raw, safe=safe)
        yield encoded
        yield re.sub("%[0-9A-F]{2}", lambda escape: escape[0].lower(), encoded)
    yield from (line for text in value.splitlines() if len(line := text.strip()) >= _MIN_LINE)
    for offset in range(3):
        # Inside longer base64, only the characters that no neighbouring byte touches are known.
        encoded = base64.b64encode(b"\0" * offset + raw).decode()
        inner = encoded[-(-offset * 4 // 3) : (offset + len(raw)) * 4 // 3]
        if len(inner) >= _MIN_FRAGMENT:
            yield from (inner, inner.replace("+", "-").replace("/", "_"))
