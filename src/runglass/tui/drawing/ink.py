"""A theme's colours, for spans and for Textual's stylesheets."""

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.theme import Theme as TextualTheme

from runglass.config.themes import Theme
from runglass.tui.drawing.spans import INDENT, Line


class Ink:
    def __init__(self, theme: Theme) -> None:
        self.theme = theme
        colours = theme.colours
        self._words = {
            **{role: Style(color=colour) for role, colour in colours.items()},
            **{f"on-{role}": Style(bgcolor=colour) for role, colour in colours.items()},
            **{name: Style.parse(name) for name in ("bold", "italic", "underline")},
            "found": Style(color=colours["background"], bgcolor=colours["match"], bold=True),
            "dragged": Style(color=colours["background"], bgcolor=colours["accent"]),
            INDENT: Style(),
        }
        self._styles: dict[tuple[str, str], Style] = {}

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
            style = self._styles[ground, look] = Style.combine(self._words[w] for w in words)
        return style

    def for_textual(self, name: str) -> TextualTheme:
        colours = self.theme.colours
        return TextualTheme(
            name=name,
            dark=self.theme.dark,
            primary=colours["accent"],
            foreground=colours["text"],
            background=colours["background"],
            surface=colours["surface"],
            panel=colours["selection"],
            success=colours["success"],
            warning=colours["warning"],
            error=colours["error"],
            variables={"muted": colours["muted"], "faint": colours["faint"]},
        )
