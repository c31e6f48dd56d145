"""Recorded text with its own colours."""

from functools import lru_cache

from rich.style import Style
from rich.text import Text

from runglass.formats.display import COLOUR_CODE, TAB_WIDTH, keep_only_colour, plain

_ATTRIBUTES = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "reverse", 9: "strike"}
_ATTRIBUTES_OFF = {22: (1, 2), 23: (3,), 24: (4,), 27: (7,), 29: (9,)}
_FOREGROUND, _BACKGROUND = 38, 48

Pen = frozenset[tuple[int, str]]
"""The codes in force, each with its words in a Rich style."""


def styled(text: str) -> Text:
    """The characters of `plain(text)`, coloured. Blinking and concealed text show normally."""
    if "\x1b" not in text:
        return Text(plain(text))
    result = Text()
    pen: Pen = frozenset()
    for index, piece in enumerate(COLOUR_CODE.split(keep_only_colour(text))):
        if index % 2:
            pen = _after(pen, piece)
        elif piece:
            column = len(result) % TAB_WIDTH
            result.append(plain(" " * column + piece)[column:], _style(pen))
    return result


@lru_cache(maxsize=1024)
def _style(pen: Pen) -> Style | None:
    return Style.parse(" ".join(words for _, words in pen)) if pen else None


@lru_cache(maxsize=1024)
def _after(pen: Pen, parameters: str) -> Pen:
    state = dict(pen)
    groups = iter(parameters.split(";"))
    for group in groups:
        first, *rest = group.split(":")
        code = int(first[:4] or 0)
        if code == 0:
            state.clear()
        elif code in _ATTRIBUTES:
            state[code] = _ATTRIBUTES[code]
        elif code in _ATTRIBUTES_OFF or code in (39, 49):
            for ended in _ATTRIBUTES_OFF.get(code, (code - 1,)):
                state.pop(ended, None)
        elif code in (_FOREGROUND, _BACKGROUND, 58):
            if not rest:
                rest = [next(groups, "")]
                rest += [next(groups, "") for _ in range(3 if rest[0] == "2" else 1)]
            if code != 58 and (colour := _extended_colour(rest)):
                state[code] = colour if code == _FOREGROUND else f"on {colour}"
        elif code // 10 in (3, 9) and code % 10 < 8:
            state[_FOREGROUND] = f"color({code % 10 + 8 * (code >= 90)})"
        elif code // 10 in (4, 10) and code % 10 < 8:
            state[_BACKGROUND] = f"on color({code % 10 + 8 * (code >= 100)})"
    return frozenset(state.items())


def _extended_colour(parameters: list[str]) -> str | None:
    match [min(255, int(number[:4] or 0)) for number in parameters]:
        case [5, index]:
            return f"color({index})"
        case [2, *_, red, green, blue]:
            return f"rgb({red},{green},{blue})"
    return None
