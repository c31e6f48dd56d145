"""A copy of what the terminal shows, so that a frame sends only what differs from it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from rich.cells import cell_len

_MOVE = re.compile(r"\n*\x1b\[(\d+);(\d+)H")
_SEGMENT = re.compile(r"\x1b\[([0-9;]+)m([^\x1b\n]*)\x1b\[0m|([^\x1b\n]+)")
_FRAME = re.compile(rf"(?:{_MOVE.pattern}(?:{_SEGMENT.pattern})*+)++")
_RESET = "\x1b[0m"
_UNKNOWN = "\0"
_ONE_PEN = re.compile(r"([^\0])\1*", re.DOTALL)
_WORD_OR_GAP = re.compile("[^ ]+| +")
_LEAST_SCROLLED = 4
_MOST_PENS = 10_000


class Pen(NamedTuple):
    attributes: str
    ink: str | None
    """None for plain spaces, which show no ink."""
    paper: str


class _Row(NamedTuple):
    text: str = ""
    pens: str = ""
    """For each cell, a character that numbers its pen."""


class _Stroke(NamedTuple):
    y: int
    x: int
    text: str
    pen: Pen


class Picture:
    def __init__(self) -> None:
        self._rows: dict[int, _Row] = {}
        self._pens: dict[str, Pen] = {}
        self._marks: dict[Pen, str] = {}
        self._cursor = ""

    def forget(self) -> None:
        """Something else may have changed the screen."""
        self._rows, self._pens, self._marks, self._cursor = {}, {}, {}, ""

    def shortened(self, output: str, *, whole: bool = False) -> str:
        """Fewer bytes for the same picture. With `whole`, no cell is taken to be there already."""
        if whole or len(self._pens) > _MOST_PENS:
            self.forget()
        parts = _MOVE.split(output) if _FRAME.fullmatch(output) else []
        if not parts or parts[-1]:  # A frame ends by placing the cursor.
            self.forget()
            return output
        stretches = [
            (int(y), int(x) - 1, _segments(text))
            for y, x, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
            if text
        ]
        # Terminals disagree on wide and combining characters, so their rows are never remembered.
        odd = {y for y, _, segments in stretches if not all(_is_narrow(t) for _, t in segments)}
        as_given = {y for y, _, _ in stretches} if whole else odd
        shown, strokes = self._rows, list[_Stroke]()
        self._rows = {y: row for y, row in shown.items() if y not in odd}
        for y, x, segments in stretches:
            if y not in odd:
                self._draw(y, x, segments)
            if y in as_given:
                strokes += _in_order(y, x, segments)
        scroll = "" if as_given else self._scroll(shown)
        changes = [
            stroke
            for y, row in sorted(self._rows.items())
            if y not in as_given and row != shown.get(y)
            for stroke in self._changes(y, shown.get(y, _Row()), row)
        ]
        # A move costs less than half as much as a true colour, so each pen is taken up once.
        changes.sort(key=lambda s: (s.pen.paper, s.pen.attributes, s.pen.ink or "~"))
        drawn, before = scroll + _written(strokes + changes), self._cursor
        self._cursor = f"\x1b[{parts[-3]};{parts[-2]}H"
        return drawn + self._cursor if drawn or before != self._cursor else ""

    def _draw(self, y: int, x: int, segments: list[tuple[Pen, str]]) -> None:
        text = "".join([text for _, text in segments])
        pens = "".join([self._mark(pen) * len(text) for pen, text in segments])
        row, end = self._rows.get(y, _Row()), x + len(text)
        self._rows[y] = _Row(
            row.text[:x].ljust(x, _UNKNOWN) + text + row.text[end:],
            row.pens[:x].ljust(x, _UNKNOWN) + pens + row.pens[end:],
        )

    def _mark(self, pen: Pen) -> str:
        if pen not in self._marks:
            self._marks[pen] = chr(len(self._marks) + 1)
            self._pens[self._marks[pen]] = pen
        return self._marks[pen]

    def _scroll(self, shown: dict[int, _Row]) -> str:
        """Have the terminal move rows that are now higher or lower, and move them in `shown`."""
        moved = {y: _gist(row) for y, row in self._rows.items() if row != shown.get(y)}
        if len(moved) < _LEAST_SCROLLED:
            return ""
        places = {_gist(row): y for y, row in shown.items()}
        shifts = {y: places[gist] - y for y, gist in moved.items() if places.get(gist, y) != y}
        shift, count = next(iter(Counter(shifts.values()).most_common(1)), (0, 0))
        if count < _LEAST_SCROLLED:
            return ""
        ends = [end for y, by in shifts.items() if by == shift for end in (y, y + shift)]
        region = range(min(ends), max(ends) + 1)
        # All that moves must be drawn again if need be, so all of it must be known.
        width = max(len(row.text) for row in self._rows.values())
        rows = [self._rows.get(y, _Row()) for y in region]
        if any(len(row.text) < width or _UNKNOWN in row.pens for row in rows):
            return ""
        within = {y: shown.pop(y) for y in region if y in shown}
        shown |= {y - shift: row for y, row in within.items() if y - shift in region}
        lines = f"{abs(shift)}{'M' if shift > 0 else 'L'}"
        return f"\x1b[{region[0]};{region[-1]}r\x1b[{region[0]}H\x1b[{lines}\x1b[r"

    def _changes(self, y: int, old: _Row, new: _Row) -> Iterator[_Stroke]:
        old = _Row(*(cells.ljust(len(new.text), _UNKNOWN) for cells in old))
        for run in _ONE_PEN.finditer(new.pens):
            start, end = run.span()
            if old.text[start:end] == new.text[start:end] and old.pens[start:end] == run[0]:
                continue
            # Whole words, since part of one would save a few bytes and cost as many to reach.
            words = [word.span() for word in _WORD_OR_GAP.finditer(new.text, start, end)]
            changed = partial(self._changed, old, new)
            if first := next(filter(None, map(changed, words)), None):
                last = next(filter(None, map(changed, reversed(words))))
                text = new.text[first[0] : last[1]]
                yield _Stroke(y, first[0], text, _for_text(self._pens[run[1]], text))

    def _changed(self, old: _Row, new: _Row, word: tuple[int, int]) -> tuple[int, int] | None:
        """The cells to draw of a word, or of a gap between words."""
        start, end = word
        was, text = old.text[start:end], new.text[start:end]
        looks = {self._pens.get(mark) for mark in {*old.pens[start:end], new.pens[start]}}
        if len({pen and _for_text(pen, text) for pen in looks}) > 1:
            return word
        if was == text:
            return None
        if text[0] != " ":
            return word
        return end - len(was.lstrip(" ")), start + len(was.rstrip(" "))


def _gist(row: _Row) -> str:
    """Without the edges, where the cursor and the scrollbar are."""
    return row.text[1:-1]


def _in_order(y: int, x: int, segments: list[tuple[Pen, str]]) -> Iterator[_Stroke]:
    for pen, text in segments:
        yield _Stroke(y, x, text, _for_text(pen, text))
        x += cell_len(text)


def _written(strokes: list[_Stroke]) -> str:
    parts: list[str] = []
    row, column = 0, 0
    attributes = ink = paper = ""
    for y, x, text, pen in strokes:
        if (y, x) != (row, column):
            is_ahead = y == row and x > column
            parts.append(f"\x1b[{x - column}C" if is_ahead else f"\x1b[{y}{f';{x + 1}' * (x > 0)}H")
        new_ink = ink if pen.ink is None else pen.ink
        if pen.attributes != attributes or (ink and not new_ink) or (paper and not pen.paper):
            codes = ["0", pen.attributes, new_ink, pen.paper]
        else:
            codes = [new_ink * (new_ink != ink), pen.paper * (pen.paper != paper)]
        if change := ";".join(filter(None, codes)):
            parts.append(f"\x1b[{change}m")
        parts.append(text)
        attributes, ink, paper = pen.attributes, new_ink, pen.paper
        row, column = (y, x + len(text)) if _is_narrow(text) else (0, 0)
    return "".join(parts) + _RESET * bool(attributes or ink or paper)


def _segments(stretch: str) -> list[tuple[Pen, str]]:
    return [(_pen(codes), text or bare) for codes, text, bare in _SEGMENT.findall(stretch)]


def _for_text(pen: Pen, text: str) -> Pen:
    return pen if pen.attributes or text.strip(" ") else Pen("", None, pen.paper)


def _is_narrow(text: str) -> bool:
    return text.isascii() or all(map(_has_one_cell, text))


@lru_cache(maxsize=4096)
def _has_one_cell(character: str) -> bool:
    # Other scripts, and flags, have pairs that a terminal may join.
    return cell_len(character) == 1 and (character < "\u0590" or "\u2010" <= character < "\u2c00")


@lru_cache(maxsize=1024)
def _pen(codes: str) -> Pen:
    attributes, colours = [], {"3": "", "4": ""}
    for code in re.findall(r"[34]8;5;\d+|[34]8;2;\d+;\d+;\d+|\d+", codes):
        if re.match(r"(?:[349]|10)\d(?:;|$)", code):
            colours["3" if code[0] in "39" else "4"] = code
        else:
            attributes.append(code)
    return Pen(";".join(attributes), colours["3"], colours["4"])
