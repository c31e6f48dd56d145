"""A line on screen is a list of spans. A span's text is made safe, and is never markup."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.style import Style

from runglass.formats.display import plain

INDENT = "indent"
"""The look of the padding before a wrapped row, which is no part of the text."""
KEYCAP = "keycap"
"""The look of a key in a hint."""


@dataclass(slots=True)
class Span:
    text: str
    look: str = ""
    """Theme colours and attributes, such as `error bold` or `muted on-surface`."""
    action: str | None = None
    """The Textual action that a click runs. Never build one from recorded text."""
    tip: str | None = None
    pen: Style | None = None
    """Colours that the recorded text brought with it."""

    def __post_init__(self) -> None:
        self.text = plain(self.text)

    def part(self, start: int, stop: int | None = None) -> "Span":
        return Span(self.text[start:stop], self.look, self.action, self.tip, self.pen)


Line = list[Span]


def text_of(line: Iterable[Span]) -> str:
    return "".join([span.text for span in line])


def width_of(line: Iterable[Span]) -> int:
    return _cells(text_of(line))


def shown_width(text: str) -> int:
    return _cells(plain(text))


def cell(text: str, width: int, look: str = "", *, right: bool = False) -> Span:
    """A column of exactly `width` cells. What had to be shortened shows whole on hover."""
    shown, tip = plain(text), None
    if _cells(shown) > width:
        shown, tip = shown[: fitting(shown, width - 1)] + "…" * (width > 0), shown
    padding = " " * (width - _cells(shown))
    return Span(padding + shown if right else shown + padding, look, tip=tip)


def link(text: str, action: str) -> Span:
    return Span(text, "accent underline", action)


def hint(key: str, label: str, action: str | None = None) -> Line:
    return [Span(key, KEYCAP, action), Span(f" {label}", "muted", action)]


def joined(parts: Iterable[Line], separator: str = " · ") -> Line:
    line: Line = []
    for part in filter(None, parts):
        line += [Span(separator, "muted"), *part] if line else part
    return line


def flowed(parts: Iterable[Line], width: int, separator: str = " · ") -> list[Line]:
    """As many rows as it takes to show the parts without breaking any of them."""
    rows: list[Line] = []
    for part in filter(None, parts):
        if rows and width_of(longer := joined([rows[-1], part], separator)) <= width:
            rows[-1] = longer
        else:
            rows.append(fit(part, width))
    return rows


def fit(line: Line, width: int) -> Line:
    """At most `width` cells, ending in an ellipsis if anything was left off."""
    text = text_of(line)
    if _cells(text) <= width:
        return line
    kept = divide(line, [fitting(text, width - 1)], rest=False)[0]
    return [*kept, Span("…", "muted")] if width > 0 else []


def first_to_fit(width: int, *lines: Line) -> Line:
    """Of ever shorter ways to say one thing. The last is cut if need be."""
    return next((line for line in lines if width_of(line) <= width), fit(lines[-1], width))


def spread(left: Line, right: Line, width: int) -> Line:
    """One part at each edge. The left one gives way."""
    right = fit(right, width)
    left = fit(left, width - width_of(right) - 2 * bool(right))
    return [*left, Span(" " * (width - width_of(left) - width_of(right))), *right]


def fitting(text: str, cells: int, start: int = 0) -> int:
    """How many characters from `start` fit in `cells`."""
    part = text[start : start + max(0, cells)]
    while part and (excess := _cells(part) - cells) > 0:
        part = part[: -((excess + 1) // 2)]
    return len(part)


def divide(line: Line, offsets: Sequence[int], *, rest: bool = True) -> list[Line]:
    """The pieces between ascending character offsets, and what follows the last."""
    pieces: list[Line] = [[]]
    position = 0
    for span in line:
        start, end = 0, position + len(span.text)
        while len(pieces) <= len(offsets) and (cut := offsets[len(pieces) - 1]) < end:
            if cut - position > start:
                pieces[-1].append(span.part(start, cut - position))
                start = cut - position
            pieces.append([])
        if not rest and len(pieces) > len(offsets):
            break
        pieces[-1].append(span.part(start) if start else span)
        position = end
    return pieces + [[] for _ in range(len(offsets) + 1 - len(pieces))]


def wrapped(line: Line, width: int, indent: int = 0) -> list[Line]:
    """Rows that break after a space, or else a slash, where one is near, and lose no character."""
    text = text_of(line)
    indent = indent if indent <= width // 2 else 0
    offsets: list[int] = []
    start, room = 0, width
    while (end := start + max(1, fitting(text, room, start))) < len(text):
        near = max(start + room // 2, end - 24)
        start = text.rfind(" ", near, end) + 1 or text.rfind("/", near, end) + 1 or end
        offsets.append(start)
        room = width - indent
    if not offsets:
        return [line]
    first, *others = divide(line, offsets)
    return [first, *([Span(" " * indent, INDENT), *row] for row in others)]


def restyled(line: Line, offsets: Sequence[int], look: str) -> Line:
    """With `look` added between the first and second offsets, the third and fourth, and so on."""
    return [
        Span(span.text, f"{span.look} {look}", span.action, span.tip) if number % 2 else span
        for number, piece in enumerate(divide(line, offsets))
        for span in piece
    ]


def with_matches(line: Line, needle: str) -> Line:
    found = re.finditer(re.escape(needle), text_of(line), re.IGNORECASE)
    offsets = [offset for match in found for offset in match.span()]
    return restyled(line, offsets, "found") if offsets else line


def span_at(line: Line, x: int) -> Span | None:
    for span in line:
        x -= _cells(span.text)
        if x < 0:
            return span
    return None


def _cells(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)
