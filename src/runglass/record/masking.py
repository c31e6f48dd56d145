"""Replacing secrets with markers, before anything is stored."""

import base64
import binascii
import os
import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import AnyStr

from runglass.model.masks import Mask, Spelling, marker
from runglass.model.transactions import from_wire, to_wire
from runglass.record.learned import MAX_LONG, Learned, Needles, occurrences
from runglass.record.listed_values import cells
from runglass.record.named_values import credential_start
from runglass.record.recognition import Found, recognise
from runglass.record.secret_names import (
    is_doubtful_name,
    is_ordinary_value,
    is_secret_name,
    is_secret_variable,
    looks_random,
)
from runglass.record.spellings import NEVER_ESCAPED, outline, spellings, unescaped

_MIN_LEARNED_LENGTH = 8
_MAX_LEARNED_LENGTH = 4096
_Outlines = dict[tuple[bytes, bytes], str]


class Masker:
    """Knows one run's secrets: declared ones, the environment's, and those seen along the way."""

    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        self._declared: Needles = {}
        self._outlines: _Outlines = {}
        self._learned = Learned()
        self._taught: deque[tuple[str, bytes]] = deque(maxlen=MAX_LONG)
        # Decoding the whole environment each time would be a tenth of a small run's cost.
        for name, value in _secret_variables(tuple(getattr(environ, "_data", environ).items())):
            self.declare(name, value)

    def declare(self, name: str, value: str) -> None:
        """Safe to call while another thread masks."""
        needles, outlines = _needles(name, value)
        self._declared, self._outlines = self._declared | needles, self._outlines | outlines

    def declare_like(self, other: "Masker") -> None:
        self._declared, self._outlines = other._declared, other._outlines

    def teach(self, name: str, value: bytes) -> None:
        """As if it had been seen under this name. Safe to call while another thread masks."""
        self._taught.append((name, value))

    def is_declared(self, value: str) -> bool:
        return to_wire(value) in self._declared

    def find(self, data: bytes) -> list[Found]:
        """The secrets in `data`, in order and without overlap."""
        while self._taught:
            self._learn(*self._taught.popleft())
        declared = occurrences(data, self._declared) if self._declared else ()
        recognised = recognise(data)
        for found in recognised:
            self._learn(found.name, data[found.start : found.end])
        secrets = [*declared, *recognised, *self._learned.occurrences(data)]
        for (piece, pattern), name in self._outlines.items():
            if piece in data:
                secrets += [
                    Found(*m.span(), name, Spelling.OTHER) for m in re.finditer(pattern, data)
                ]
        return merged_finds(secrets) if len(secrets) > 1 else secrets

    def find_in_header(self, name: str, value: bytes) -> list[Found]:
        is_secret = is_secret_name(name) or (
            is_doubtful_name(name) and looks_random(from_wire(value))
        )
        if not is_secret or is_ordinary_value(from_wire(value)):
            return self.find(value)
        if name.lower() in ("cookie", "set-cookie"):
            return self._find_in_cookie(name, value)
        start = credential_start(value)
        if value[:start].lower().startswith(b"basic"):
            return [self._basic_credential(name, value, start)]
        declared = list(occurrences(value, self._declared))
        if any(found.spelling is Spelling.PLAIN for found in declared):
            return merged_finds([*declared, *recognise(value)])
        self._learn(name, value[start:])
        return [Found(start, len(value), name)] if start < len(value) else []

    def find_in_body(self, data: bytes) -> list[Found]:
        """UTF-16 is shown and indexed as text, so it is searched as text too."""
        encoding = _wide_encoding(data)
        if not encoding:
            return self._find_in_file(data)
        text = data[: len(data) & ~1].decode(encoding, "surrogatepass")
        narrow, secrets, read, at = text.encode(errors="surrogatepass"), self.find(data), 0, 0
        for found in self._find_in_file(narrow):
            edges = []
            for edge in found[:2]:
                while narrow[edge : edge + 1] and narrow[edge] & 0xC0 == 0x80:
                    edge += 1
                piece = narrow[read:edge].decode(errors="surrogatepass")
                read, at = max(read, edge), at + len(piece.encode(encoding, "surrogatepass"))
                edges.append(at)
            secrets.append(
                Found(edges[0], edges[1], found.name, Spelling.OTHER, "", found.quoted, encoding)
            )
        return merged_finds(secrets)

    def text(self, text: str) -> str:
        """Masked text that is fit to store, for what is never unsealed."""
        data = text.encode(errors="backslashreplace").replace(b"\0", "␀".encode())
        found = self.find(data)
        return (Redaction().apply("", data, found) if found else data).decode(errors="replace")

    def _find_in_file(self, data: bytes) -> list[Found]:
        secrets, in_columns = self.find(data), [Found(*cell) for cell in cells(data)]
        return merged_finds(secrets + in_columns) if in_columns else secrets

    def _find_in_cookie(self, name: str, value: bytes) -> list[Found]:
        pairs = value.split(b";")[: 1 if name.lower() == "set-cookie" else None]
        for pair in pairs:
            content = pair.partition(b"=")[2].strip()
            if len(content) >= 16:
                self._learn(name, content)
        start = value.find(b"=") + 1 if len(pairs) == 1 else 0
        whole = Found(start, len(b";".join(pairs)), name)
        return (
            merged_finds([*occurrences(value, self._declared), whole]) if whole.end > start else []
        )

    def _basic_credential(self, name: str, value: bytes, start: int) -> Found:
        self._learn(name, value[start:])
        try:
            user, _, password = base64.b64decode(value[start:], validate=True).partition(b":")
        except binascii.Error:
            return Found(start, len(value), name)
        secret_name, spelling = self._declared.get(password, ("", Spelling.OTHER))
        if spelling is Spelling.PLAIN and not self.find(user):
            prefix = user.decode(errors="replace") + ":"
            return Found(start, len(value), secret_name, Spelling.BASE64, prefix)
        self._learn("password", password or user)
        return Found(start, len(value), name)

    def _learn(self, name: str, value: bytes) -> None:
        """A token seen under its name is masked later too, where it stands alone."""
        if value in self._learned or value in self._declared or len(value) > _MAX_LEARNED_LENGTH:
            return
        if NEVER_ESCAPED.fullmatch(value) and not value.endswith(b"."):
            self._remember(name, value)
            return
        # It was seen with its escapes, and perhaps with the words or the comma that followed it.
        for form in {value, unescaped(value), value.partition(b" ")[0].rstrip(b",;.)}]")}:
            self._remember(name, form)

    def _remember(self, name: str, value: bytes) -> None:
        plain_word = value.isalpha() and len(value) < 16
        if plain_word or len(value) < _MIN_LEARNED_LENGTH:
            return
        if NEVER_ESCAPED.fullmatch(value):
            self._learned.add(value, name, Spelling.PLAIN)
        else:
            for text, spelling in spellings(from_wire(value), thorough=False).items():
                self._learned.add(text, name, spelling)


@lru_cache(maxsize=256)
def _needles(name: str, value: str) -> tuple[Needles, _Outlines]:
    outlined = outline(value)
    needles = {text: (name, spelling) for text, spelling in spellings(value).items()}
    return needles, {outlined: name} if outlined else {}


@lru_cache(maxsize=4)
def _secret_variables(variables: tuple[tuple[AnyStr, AnyStr], ...]) -> list[tuple[str, str]]:
    decoded = ((os.fsdecode(name), os.fsdecode(value)) for name, value in variables)
    return [(name, value) for name, value in decoded if is_secret_variable(name, value)]


class Redaction:
    """Collects the masks and originals of one transaction, payload or definition."""

    def __init__(self) -> None:
        self.masks: list[Mask] = []
        self.originals: list[bytes] = []
        self._names: dict[str, dict[bytes, str]] = {}

    def apply(self, place: str, data: bytes, secrets: Iterable[Found]) -> bytes:
        pieces: list[bytes] = []
        copied = length = 0
        for found in secrets:
            original = data[found.start : found.end]
            name = self._distinct_name(found, original)
            shown = to_wire(f'"{marker(name)}"' if found.quoted else marker(name))
            if found.encoding != "utf-8":
                shown = from_wire(shown).encode(found.encoding, "replace")
            length += found.start - copied
            self.masks.append(
                Mask(place, length, length + len(shown), name, found.spelling, found.prefix)
            )
            self.originals.append(original)
            pieces += (data[copied : found.start], shown)
            copied, length = found.end, length + len(shown)
        return b"".join([*pieces, data[copied:]]) if pieces else data

    def _distinct_name(self, found: Found, original: bytes) -> str:
        """Two values under one name would become one shell variable."""
        if found.spelling is not Spelling.PLAIN:
            return found.name
        taken = self._names.setdefault(found.name.lower(), {})
        return taken.setdefault(original, f"{found.name}_{len(taken) + 1}" if taken else found.name)


def masked_further(
    place: str, data: bytes, masks: list[Mask], secrets: list[Found]
) -> tuple[bytes, list[Mask]]:
    """For data that was masked elsewhere, and came without its originals."""
    own = sorted((mask for mask in masks if mask.place == place), key=lambda mask: mask.start)
    ends = [mask.end for mask in own]
    new = [
        found
        for found in secrets
        if (at := bisect_right(ends, found.start)) == len(own) or own[at].start >= found.end
    ]
    if not new:
        return data, masks
    redaction = Redaction()
    data = redaction.apply(place, data, new)
    starts, moved = [found.start for found in new], []
    for mask in masks:
        if mask.place == place and (earlier := bisect_right(starts, mask.start)):
            shift = redaction.masks[earlier - 1].end - new[earlier - 1].end
            mask = replace(mask, start=mask.start + shift, end=mask.end + shift)
        moved.append(mask)
    return data, sorted([*moved, *redaction.masks], key=lambda mask: (mask.place, mask.start))


def restore(place: str, data: bytes, masks: Iterable[Mask], originals: Iterable[bytes]) -> bytes:
    """Undo `Redaction.apply` for one place."""
    pieces: list[bytes] = []
    copied = 0
    for mask, original in zip(masks, originals, strict=True):
        if mask.place == place and mask.end <= len(data):
            pieces += (data[copied : mask.start], original)
            copied = mask.end
    return b"".join([*pieces, data[copied:]])


def _wide_encoding(data: bytes) -> str | None:
    if data[:2] == b"\xff\xfe" or (data[1:8:2] == bytes(4) and all(data[:8:2])):
        return "utf-16-le"
    if data[:2] == b"\xfe\xff" or (data[:8:2] == bytes(4) and all(data[1:8:2])):
        return "utf-16-be"
    return None


def merged_finds(candidates: list[Found]) -> list[Found]:
    """Overlapping finds become one. Of two with the same extent, the earlier listed names it."""
    merged: list[Found] = []
    for found in sorted(candidates, key=lambda found: (found.start, -found.end)):
        if not merged or found.start >= merged[-1].end:
            merged.append(found)
        elif found.end > merged[-1].end:
            merged[-1] = Found(merged[-1].start, found.end, merged[-1].name, Spelling.OTHER)
    return merged
