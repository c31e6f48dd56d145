"""Replacing secrets with markers, before anything is stored."""

import base64
import binascii
import os
import re
from collections.abc import Iterable, Iterator, Mapping

from runglass.model.masks import Mask, Spelling, marker
from runglass.model.transactions import from_wire, to_wire
from runglass.record.learned import Learned, Needles
from runglass.record.recognition import Found, credential_start, recognise
from runglass.record.secret_names import is_ordinary_value, is_secret_name, is_secret_variable
from runglass.record.spellings import spellings

_WHOLE_WORD_BELOW = 6
_MIN_LEARNED_LENGTH = 8
_MAX_LEARNED_LENGTH = 4096
_NEVER_ESCAPED = re.compile(rb"[\w.~-]+")


class Masker:
    """Knows one run's secrets: declared ones, the environment's, and those seen along the way."""

    def __init__(self, environ: Mapping[str, str] = os.environ) -> None:
        self._declared: Needles = {}
        self._learned = Learned()
        for name, value in environ.items():
            if is_secret_variable(name, value):
                self.declare(name, value)

    def declare(self, name: str, value: str) -> None:
        """Safe to call while another thread masks."""
        added = {text: (name, spelling) for text, spelling in spellings(value).items()}
        self._declared = self._declared | added

    def find(self, data: bytes) -> list[Found]:
        """The secrets in `data`, in order and without overlap."""
        declared = _occurrences(data, self._declared) if self._declared else ()
        recognised = recognise(data)
        for found in recognised:
            self._learn(found.name, data[found.start : found.end])
        candidates = self._learned.candidates(data)
        secrets = [*declared, *recognised, *(_occurrences(data, candidates) if candidates else ())]
        return merged_finds(secrets) if len(secrets) > 1 else secrets

    def find_in_header(self, name: str, value: bytes) -> list[Found]:
        if not is_secret_name(name) or is_ordinary_value(from_wire(value)):
            return self.find(value)
        if name.lower() in ("cookie", "set-cookie"):
            return self._find_in_cookie(name, value)
        start = credential_start(value)
        if value[:start].lower().startswith(b"basic"):
            return [self._basic_credential(name, value, start)]
        declared = list(_occurrences(value, self._declared))
        if any(found.spelling is Spelling.PLAIN for found in declared):
            return merged_finds([*declared, *recognise(value)])
        self._learn(name, value[start:])
        return [Found(start, len(value), name)] if start < len(value) else []

    def text(self, text: str) -> str:
        """Masked text that is fit to store, for what is never unsealed."""
        data = text.encode(errors="backslashreplace").replace(b"\0", "␀".encode())
        return Redaction().apply("", data, self.find(data)).decode(errors="replace")

    def _find_in_cookie(self, name: str, value: bytes) -> list[Found]:
        pairs = value.split(b";")[: 1 if name.lower() == "set-cookie" else None]
        for pair in pairs:
            content = pair.partition(b"=")[2].strip()
            if len(content) >= 16:
                self._learn(name, content)
        start = value.find(b"=") + 1 if len(pairs) == 1 else 0
        whole = Found(start, len(b";".join(pairs)), name)
        return (
            merged_finds([*_occurrences(value, self._declared), whole]) if whole.end > start else []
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
        if value in self._learned or value in self._declared:
            return
        plain_word = value.isalpha() and len(value) < 16
        if plain_word or not _MIN_LEARNED_LENGTH <= len(value) <= _MAX_LEARNED_LENGTH:
            return
        if _NEVER_ESCAPED.fullmatch(value):
            self._learned.add(value, name, Spelling.PLAIN)
        else:
            for text, spelling in spellings(from_wire(value), thorough=False).items():
                self._learned.add(text, name, spelling)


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


def restore(place: str, data: bytes, masks: Iterable[Mask], originals: Iterable[bytes]) -> bytes:
    """Undo `Redaction.apply` for one place."""
    pieces: list[bytes] = []
    copied = 0
    for mask, original in zip(masks, originals, strict=True):
        if mask.place == place and mask.end <= len(data):
            pieces += (data[copied : mask.start], original)
            copied = mask.end
    return b"".join([*pieces, data[copied:]])


def _occurrences(data: bytes, needles: Needles) -> Iterator[Found]:
    for needle in [needle for needle in needles if needle in data]:
        at = data.find(needle)
        while at >= 0:
            end = at + len(needle)
            inside_word = data[max(0, at - 1) : at].isalnum() or data[end : end + 1].isalnum()
            if len(needle) >= _WHOLE_WORD_BELOW or not inside_word:
                yield Found(at, end, *needles[needle])
            at = data.find(needle, end)


def merged_finds(candidates: list[Found]) -> list[Found]:
    """Overlapping finds become one. Of two with the same extent, the earlier listed names it."""
    merged: list[Found] = []
    for found in sorted(candidates, key=lambda found: (found.start, -found.end)):
        if not merged or found.start >= merged[-1].end:
            merged.append(found)
        elif found.end > merged[-1].end:
            merged[-1] = Found(merged[-1].start, found.end, merged[-1].name, Spelling.OTHER)
    return merged
