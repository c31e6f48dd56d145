"""A theme's colours as this terminal can show them, for spans and for Textual's stylesheets."""

import os
from dataclasses import dataclass
from itertools import product
from math import dist, hypot

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from textual._ansi_theme import ALABASTER, MONOKAI
from textual.filter import ANSIToTruecolor, LineFilter
from textual.strip import Strip
from textual.theme import Theme as TextualTheme

from runglass.config import themes
from runglass.config.themes import Theme
from runglass.tui.drawing.spans import INDENT, KEYCAP, Line

_CUBE = (0, 95, 135, 175, 215, 255)
_GREYS: dict[tuple[int, ...], tuple[int, ...]] = {
    (10 * n - 2,) * 3: (255 * n // 25,) * 3 for n in range(1, 25)
}
"""Each grey of the 256 colours, and the value that Rich turns into it."""
_LIGHTNESS_SLACK = 4
_GROUNDS = ("background", "surface", "selection", "faint", "match")
_ALL_COLOURS = 2**24


@dataclass(slots=True, frozen=True)
class Abilities:
    colours: int = _ALL_COLOURS
    ascii_only: bool = False

    @classmethod
    def of(cls, console: Console, *, ascii_only: bool) -> "Abilities":
        colours = {"truecolor": _ALL_COLOURS, "256": 256}.get(console.color_system or "", 16)
        return cls(0 if os.environ.get("NO_COLOR") else colours, ascii_only)


class Ink:
    def __init__(self, theme: Theme, abilities: Abilities) -> None:
        self.theme = theme
        self.excuse = ""
        """Why the theme is not the one on show."""
        if not abilities.colours:
            self.excuse = "NO_COLOR is set, so no theme shows."
        elif abilities.colours == 16 and not theme.fits_sixteen_colours:
            self.excuse = (
                f"This terminal says that it has 16 colours, too few for {theme.name}. "
                "If it has more, set TERM=xterm-256color."
            )
        self._shown = themes.load(None, themes.SIXTEEN_COLOURS) if self.excuse else theme
        self.colours = colours = dict(self._shown.colours)
        for role in colours if abilities.colours == 256 else ():
            lean = 0 if role in _GROUNDS else 1 if self._shown.dark else -1
            colours[role] = _nearest_of_256(colours[role], lean)
        self._inverts_selection = colours["selection"] == colours["background"]
        # A match is dark letters on its colour. It is drawn inverted, so it shows without colour.
        letters = None if self._shown.dark or self._inverts_selection else colours["text"]
        self._words = {
            **{role: Style(color=colour) for role, colour in colours.items()},
            **{f"on-{role}": Style(bgcolor=colour) for role, colour in colours.items()},
            **{name: Style.parse(name) for name in ("bold", "italic", "underline")},
            "inverse": Style(reverse=True),
            "on-raised": Style(bgcolor=colours["selection"]),
            "found": Style(color=colours["match"], bgcolor=letters, reverse=True, bold=True),
            "dragged": Style(color=colours["accent"], reverse=True),
            KEYCAP: Style(color=colours["accent"], bold=True),
            INDENT: Style(),
        }
        self._styles: dict[tuple[str, str], Style] = {}
        self.filters = self._filters(abilities)

    def _filters(self, abilities: Abilities) -> list[LineFilter]:
        filters: list[LineFilter] = []
        if not self._is_named:
            # The colours that a log brought with it must suit our background, not the terminal's.
            filters.append(ANSIToTruecolor(MONOKAI if self._shown.dark else ALABASTER))
        if abilities.ascii_only or not abilities.colours:
            from runglass.tui.drawing.plainer import Ascii, Colourless

            filters += [Ascii()] * abilities.ascii_only + [Colourless()] * (not abilities.colours)
        return filters

    @property
    def _is_named(self) -> bool:
        """Whether it uses any of the terminal's own colours, which cannot be mixed."""
        return not all(colour.startswith("#") for colour in self.colours.values())

    def strip(self, line: Line, width: int, ground: str) -> Strip:
        """`ground` is the look beneath every span, and of the space after them."""
        segments = [
            Segment(span.text, self._style(ground, span.look) + span.pen)
            for span in line
            if span.text
        ]
        return Strip(segments).adjust_cell_length(width, self._style(ground, ""))

    def _style(self, ground: str, look: str) -> Style:
        if (style := self._styles.get((ground, look))) is None:
            words = f"text {ground} {look}".split()
            style = Style.combine(self._words[word] for word in words)
            if self._inverts_selection and "on-selection" in words:
                # One colour for the whole bar, out of which a match still stands.
                style += self._words["muted"] + Style(reverse=not style.reverse)
            self._styles[ground, look] = style
        return style

    def for_textual(self, name: str) -> TextualTheme:
        colours = {role: c if c[0] == "#" else f"ansi_{c}" for role, c in self.colours.items()}
        variables = {role: colours[role] for role in ("muted", "faint", "surface")}
        variables["panel"] = colours["selection"]
        variables["backdrop"] = "transparent" if self._is_named else f"{colours['background']} 60%"
        variables["ansi-background"] = colours["background"]
        variables["ansi-foreground"] = colours["text"]
        return TextualTheme(
            name=name,
            dark=self._shown.dark,
            ansi=self._is_named,
            primary=colours["accent"],
            foreground=colours["text"],
            background=colours["background"],
            variables=variables,
        )


def _nearest_of_256(colour: str, lean: int) -> str:
    """Rich rounds each channel on its own, which turns a slate grey into teal or black.

    With a `lean` of 1 it is no darker than was asked for, and with -1 no lighter.
    """
    if not colour.startswith("#"):
        return colour
    wanted = tuple(bytes.fromhex(colour[1:]))
    around = [sorted(_CUBE, key=lambda level: abs(level - channel))[:2] for channel in wanted]
    shades = {shade: shade for shade in product(*around)} | _GREYS
    least = lean * _lightness(wanted) - _LIGHTNESS_SLACK
    best = min(shades, key=lambda s: (lean * _lightness(s) < least, dist(s, wanted)))
    return f"#{bytes(shades[best]).hex()}"


def _lightness(shade: tuple[int, ...]) -> float:
    return hypot(0.46 * shade[0], 0.85 * shade[1], 0.27 * shade[2])
