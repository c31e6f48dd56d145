"""The ways in which a known secret can turn up in recorded bytes."""

import base64
import json
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote_to_bytes

from runglass.model.masks import Spelling
from runglass.model.transactions import from_wire, to_wire

NEVER_ESCAPED = re.compile(rb"[\w.~-]+")

_MIN_FRAGMENT = 8
_MIN_LINE = 3
_MAX_OUTLINED = 256
_ESCAPE = rb"""(?>%(?:25)*[0-9A-Fa-f]{2}|&\#?\w{2,6};|\\(?:u\w{4}|x\w\w|[nrt])|[^A-Za-z0-9])"""


def spellings(value: str, *, thorough: bool = True) -> dict[bytes, Spelling]:
    """Each spelling's bytes. Where two are the same, the simplest names it."""
    found: dict[bytes, Spelling] = {}
    for text, spelling in _candidates(value, thorough):
        if text:
            found.setdefault(to_wire(text), spelling)
    return found


def outline(value: str) -> tuple[bytes, bytes] | None:
    """Escapes can be stacked in any order, but all leave letters and digits alone. So this gives
    a pattern for those with any escapes between them, after a piece that it must hold."""
    pieces = re.split(rb"([^A-Za-z0-9]+)", to_wire(value.strip()))
    runs = pieces[::2]
    if len(value) > _MAX_OUTLINED or NEVER_ESCAPED.fullmatch(to_wire(value)):
        return None
    if sum(map(len, runs)) < max(_MIN_FRAGMENT, len(value) // 2) or not all((runs[0], runs[-1])):
        trimmed = value.strip(string.punctuation)
        return outline(trimmed) if trimmed != value else None
    gaps = [b"(?>%b{1,%d}?" % (_ESCAPE, 8 * len(gap)) for gap in pieces[1::2]]
    return max(runs, key=len), runs[0] + b"".join(
        map(b"%b%b)".__mod__, zip(gaps, runs[1:], strict=True))
    )


def unescaped(value: bytes) -> bytes:
    """What a value that was seen in JSON or a URL stands for."""
    if b"\\" in value:
        with suppress(ValueError):
            return to_wire(json.loads(b'"%b"' % value))
    return unquote_to_bytes(value)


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
    yield from (value.replace(quote_sign, quote_sign * 2) for quote_sign in "'\"")  # SQL, CSV
    yield (in_xml := value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
    for apostrophe in ("'", "&#x27;", "&#39;", "&apos;"):
        yield in_xml.replace('"', "&quot;").replace("'", apostrophe)
    yield re.sub("[&<>]", lambda sign: f"\\u{ord(sign[0]):04x}", escaped)  # Go's JSON
    yield re.sub("[&<>'+`]", lambda sign: f"\\u{ord(sign[0]):04X}", escaped)  # .NET's
    yield quote(quote(raw, safe=""), safe="")  # in a URL that is in a URL
    with suppress(UnicodeError):
        yield from_wire(value.encode("latin-1"))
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
