"""Filters for terminals that lack colour or Unicode. Each keeps every cell in its place."""

import unicodedata
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_STAND_INS = {
    symbol: letter
    for letter, symbols in {
        "+": "✓╭╮╰╯┌┐┘├┤┬┴┼",
        "x": "✗✕×",
        "*": "●•◆",
        "o": "○◎◇",
        "%": "◐",
        "=": "‖≡━⇄▅▄",
        "#": "■█▇▆▤",
        "-": "–—─·▭",
        "@": "↻",
        ">": "▌→›▸↦↪",
        "<": "‹←",
        "^": "▲▔↥↑",
        "v": "▾▽↓",
        "|": "▐│⇅",
        "`": "└",
        "~": "…╍",
        '"': "“”",
        "'": "‘’",
        "_": "▁",
        ".": "▂",
        ":": "▃",
        "f": "λ",
    }.items()
    for symbol in symbols
}


@lru_cache(maxsize=4096)
def _stand_in(character: str) -> str:
    if character.isascii():
        return character
    letter = _STAND_INS.get(character) or unicodedata.normalize("NFKD", character)[0]
    return (letter if " " <= letter <= "~" else "?") * cell_len(character)


def in_ascii(text: str) -> str:
    if text.isascii():
        return text
    # A joined emoji takes fewer cells than its parts.
    cells = cell_len(text)
    return "".join(map(_stand_in, text))[:cells].ljust(cells)


class Ascii(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(in_ascii(text), style) for text, style, _ in segments]


class Colourless(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return list(Segment.remove_color(segments))
