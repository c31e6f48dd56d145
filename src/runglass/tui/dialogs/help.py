"""The keys that work where the user is, and what the screen's words and icons mean."""

from collections.abc import Iterable, Sequence

from textual.binding import Binding
from textual.widget import Widget

from runglass.model.status import Status
from runglass.tui.dialogs.base import GROUND, Dialog
from runglass.tui.drawing.icons import RETRY, status_icon
from runglass.tui.drawing.spans import Line, Span, joined
from runglass.tui.keys import Key
from runglass.tui.sources.base import Held
from runglass.tui.widgets.rows import Lines, Rows

_TERM_WIDTH = 24
_MOVES = {binding.action for binding in Rows.BINDINGS if isinstance(binding, Binding)} - {
    "open",
    "copy",
}


class _Text(Lines):
    def indent(self, line: Line) -> int:
        return _TERM_WIDTH if len(line) == 2 else 0


class HelpDialog(Dialog):
    DEFAULT_CSS = "HelpDialog > Vertical { width: 92; height: 100%; max-height: 50; }"
    BINDINGS = [Binding("question_mark", "dismiss", show=False)]

    def __init__(self, keys: Sequence[Key], terms: Sequence[tuple[str, str]]) -> None:
        super().__init__("Help")
        self._keys, self._terms = keys, terms
        self.lines = _Text(ground=GROUND)
        self.lines.wrap = True

    def body(self) -> Iterable[Widget]:
        return (self.lines,)

    async def enter(self) -> None:
        def described(moves: bool) -> list[tuple[str, str]]:
            return [
                ("  ".join(key.spellings) or "in the menu", key.sentence)
                for key in self._keys
                if key.sentence and (key.action in _MOVES) == moves
            ]

        mouse = [
            ("Click", "Select; again to open. Tabs, links and the footer's keys work too"),
            ("Drag", "Select text for y to copy, or move the scrollbar"),
        ]
        lines: list[Line] = []
        for title, entries in (
            ("Keys", described(moves=False)),
            ("Moving", described(moves=True) + mouse),
            ("On this screen", self._terms),
        ):
            if entries:
                lines.append([Span(title, "muted bold")])
                lines += [[Span(f"{a:<{_TERM_WIDTH}}", "accent"), Span(b)] for a, b in entries]
                lines.append([])
        legend = [[status_icon(status), Span(f"\u00a0{status}")] for status in Status]
        lines.append(joined([*legend, [Span(f"{RETRY}\u00a0a\u00a0retry")]], "  "))
        await self.lines.show(Held(lines))
