"""What a search looks for, and where a text holds it."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import pairwise

from runglass.formats import searchable
from runglass.model.errors import InputError
from runglass.model.search import Match, Mode

MAX_CHARACTERS = 1000

_REGEX_SECONDS = 3
_MOST_REPEATS = 100_000
_BEFORE, _MATCHED, _AFTER = 60, 200, 140
# Latin, Greek and Cyrillic. In other scripts a word may begin anywhere.
_LETTER = "[0-9a-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f]"
_EDGE_TESTS = re.compile(r"\\[AZzG]|\([?*]|[*+?}]\+")
"""What may match a text alone, and not the same text among others."""
_PIECE_END = re.compile(r'\s+|(?<=":)|(?<=[,{\[])(?=["{\[])|(?<=["}\]])(?=[}\]])')
"""A space, or where indented JSON has one."""

Span = tuple[int, int]
_Finder = Callable[[str, int, int], Span | None]


class Needle:
    """Matches in any case, in the text as it was recorded or with its escapes undone."""

    def __init__(self, text: str, mode: Mode = Mode.WORDS) -> None:
        if not text.strip():
            raise InputError("There is nothing to search for", "Give an id, an address or words.")
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"A search can hold at most {MAX_CHARACTERS:,} characters")
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
        folded = searchable.fold(text)
        if mode is Mode.WORDS and searchable.without_encoded(folded) != folded:
            mode = Mode.PARTS
        self.mode = mode
        whole = searchable.words(" ".join(folded.split())) if mode is Mode.WORDS else ()
        self.words = sorted(whole)
        """What the index holds for any text that matches. With none, the index is of no use."""
        pieces = [piece for piece in _PIECE_END.split(folded) if piece]
        self._longest = "" if mode is Mode.REGEX else max(pieces, key=len)
        self._minds_edges = mode is Mode.REGEX and bool(_EDGE_TESTS.search(text))
        self._find = _expression(text) if mode is Mode.REGEX else _phrase(pieces, mode)

    def may_be_in(self, text: str) -> bool:
        """A quick test of many texts at once, joined by line ends."""
        return self._minds_edges or any(self._find(t, 0, len(t)) for _, t in self._forms(text))

    def first(self, text: str) -> Match | None:
        for shown, compared in self._forms(text):
            if span := self._find(compared, 0, len(compared)):
                return _match(shown, span)
        return None

    def lines(self, text: str) -> dict[int, Match]:
        """The first match within each line that has one, by the line's index."""
        found: dict[int, Match] = {}
        for shown, compared in self._forms(text):
            index = start = 0
            while start <= len(compared) and (span := self._find(compared, start, len(compared))):
                index += compared.count("\n", start, span[0])
                start = compared.rfind("\n", 0, span[0]) + 1
                end = compared.find("\n", span[0])
                end = len(compared) if end < 0 else end
                within = span if span[1] <= end else self._find(compared, start, end)
                if within and index not in found:
                    found[index] = _match(shown, within)
                index, start = index + 1, end + 1
        return found

    def _forms(self, text: str) -> Iterator[tuple[str, str]]:
        """Each spelling that could match: as it is shown, and as it is compared."""
        for spelling in searchable.spellings(text):
            if self.mode is Mode.REGEX:
                yield spelling, spelling
            elif self._longest in (folded := searchable.fold(spelling)):
                whole = self.mode is Mode.WORDS
                yield spelling, searchable.without_encoded(folded) if whole else folded


def _phrase(pieces: list[str], mode: Mode) -> _Finder:
    escaped = [re.escape(piece) for piece in pieces]
    if mode is Mode.WORDS:
        # Looking behind only after the first piece lets the engine skip ahead to that literal.
        if joins := _continuation(pieces[0]):
            escaped[0] += f"(?<!{joins}.{{{len(pieces[0])}}})"
        if joins := _continuation(pieces[-1][::-1]):
            escaped[-1] += f"(?!{joins})"
    # A form spells a space as a plus. JSON may have been recorded with spaces or without.
    gaps = [
        r"(?:\s+|\+)" + "?" * (before.endswith(('":', ",", "{", "[")) or after[0] in "}]")
        for before, after in pairwise(pieces)
    ]
    pattern = re.compile("".join(map(str.__add__, ["", *gaps], escaped)), re.DOTALL)

    def find(text: str, start: int, end: int) -> Span | None:
        found = pattern.search(text, start, end)
        return found.span() if found else None

    return find


def _continuation(piece: str) -> str | None:
    """The characters that would make the start of `piece` the middle of a word."""
    if re.match(f"[0-9]{{{searchable.NUMBER_DIGITS},}}(?![0-9a-z])", piece):
        return "[0-9]"
    return _LETTER if re.match(_LETTER, piece) else None


def _expression(text: str) -> _Finder:
    # Unlike `re`, it has a time limit and lets other threads run, so a screen never freezes.
    import regex

    # It writes counted repeats out, so those inside one another could fill the memory.
    counts = [(after, int(n) or 1) for after, n in re.findall(r"(\)?)\s*\{(\d+)", text)]
    largest = max((n for after, n in counts if not after), default=1)
    if largest * math.prod(n for after, n in counts if after) > _MOST_REPEATS:
        raise InputError(f"A regular expression can repeat at most {_MOST_REPEATS:,} times in all")
    try:
        pattern = regex.compile(text, regex.IGNORECASE | regex.MULTILINE)
    except (regex.error, RecursionError, ValueError) as error:
        raise InputError(f"That is not a regular expression: {error}") from None

    def find(text: str, start: int, end: int) -> Span | None:
        try:
            found = pattern.search(text, start, end, concurrent=True, timeout=_REGEX_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The regular expression took over {_REGEX_SECONDS} seconds on one text",
                "Make it more specific, and avoid repeats inside repeats.",
            ) from None
        return found.span() if found else None

    return find


def _match(text: str, span: Span) -> Match:
    start, end = span[0], min(span[1], span[0] + _MATCHED)
    before = text[max(0, start - _BEFORE - 1) : start].rpartition("\n")[2]
    after = text[end : end + _AFTER + 1].partition("\n")[0]
    return Match(
        "…" + before[1:] if len(before) > _BEFORE else before.lstrip(),
        text[start:end],
        after[:-1] + "…" if len(after) > _AFTER else after.rstrip(),
    )
