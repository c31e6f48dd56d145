"""Recorded text as a search reads it: its spellings, and its words for the index.

Whatever `Needle` matches as whole words must have all of the needle's `words` among the text's.
A change to what `words` gives needs a migration that empties the index.
"""

import html
import json
import re
import string
import unicodedata
from urllib.parse import unquote

from runglass.formats.display import strip_colour

NUMBER_DIGITS = 5
"""A number of this length is a word of its own, even in ORD4821937."""

_ENCODED_LENGTH = 256
_ALPHANUMERIC = (string.ascii_lowercase + string.digits).encode()
_SEPARATED = bytes(byte if byte in _ALPHANUMERIC else 32 for byte in range(256))
_BASE64_OR_NOT = bytes(byte in _ALPHANUMERIC + b"+/" for byte in range(256))
_ASCII = bytes(range(128))
_ENCODED = re.compile(rf"(?<![a-z0-9+/])[a-z0-9+/]{{{_ENCODED_LENGTH},}}")
_NUMBER = re.compile(rb"[0-9]{%d,}" % NUMBER_DIGITS)
_CODE_POINTS = re.compile(r"\\u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*")
_PERCENT = re.compile(r"%[0-9a-fA-F]{2}(?:%[0-9a-fA-F]{2})*")
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
_SHORT_ESCAPES = (('\\"', '"'), ("\\/", "/"), ("\\n", " "), ("\\r", " "), ("\\t", " "))


def spellings(text: str) -> list[str]:
    """The text, and the same lines with JSON, URL and XML escapes undone, if it has any."""
    recorded = read = strip_colour(text)
    if "\\" in read:
        read = read.replace("\\\\", "\0")
        for escape, character in _SHORT_ESCAPES:
            read = read.replace(escape, character)
        read = _CODE_POINTS.sub(lambda codes: _inline(json.loads(f'"{codes[0]}"')), read)
        read = read.replace("\0", "\\")
    if "%" in read:
        read = _PERCENT.sub(lambda codes: _inline(unquote(codes[0])), read)
    if "&" in read:
        read = _ENTITY.sub(lambda entity: _inline(html.unescape(entity[0])), read)
    read = unicodedata.normalize("NFC", read)
    return [recorded] if read == recorded else [recorded, read]


def _inline(text: str) -> str:
    return text.replace("\n", " ").encode(errors="replace").decode()


def fold(text: str) -> str:
    """In lower case, with every character where it was."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def without_encoded(folded: str) -> str:
    """With long stretches of base64 blanked. They hold no words, and would swell the index."""
    if b"\1" * _ENCODED_LENGTH not in folded.encode().translate(_BASE64_OR_NOT):
        return folded
    return _ENCODED.sub(_blanked, folded)


def _blanked(stretch: re.Match[str]) -> str:
    text = stretch[0]
    is_prose = text.count("+") + text.count("/") > len(text) / 12
    return text if is_prose else "\0" * len(text)


def words(folded: str) -> set[bytes]:
    """Each run of ASCII letters and digits, and each other character by itself.

    So no script needs spaces between its words, and none depends on Python's Unicode version.
    """
    data = folded.encode()
    found = set(data.translate(_SEPARATED).split())
    if not folded.isascii():
        found.update(letter.encode() for letter in set(data.translate(None, _ASCII).decode()))
    return found


def index_entry(text: str) -> bytes:
    """Every word that a search may find the text by, once, in a fixed order."""
    found: set[bytes] = set()
    for spelling in spellings(text):
        found |= words(without_encoded(fold(spelling)))
    found.update(_NUMBER.findall(b" ".join(found)))
    return b" ".join(sorted(found))
