"""The keys that work where the user is, and what the screen's words and icons mean."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from textual.binding import Binding
from textual.containers import Vertical
from textual.widget import Widget

from runglass.model.status import Status
from runglass.tui.dialogs.base import ROOMY_ROWS, Dialog
from runglass.tui.dialogs.question import Prose
from runglass.tui.drawing.icons import RETRY, status_icon
from runglass.tui.drawing.spans import Line, Span, flowed, width_of, wrapped
from runglass.tui.keys import EVERYWHERE, MOVES, TO_A_TAB, Key
from runglass.tui.sources.base import Held

_MOVES = (*MOVES, *TO_A_TAB)
_ANYWHERE = (*EVERYWHERE, "view_copy", "save_copy")
_MOUSE = [
    ("Click", "Select; again to open. Tabs, links and keys work too"),
    ("Drag", "Select text to copy, or move the scrollbar"),
]
_COLUMN, _GAP, _MARGINS, _FRAME_ROWS = 75, 3, 5, 3

Entry = tuple[str, str]


class HelpDialog(Dialog):
    BINDINGS = [
        Binding("question_mark", "dismiss", show=False),
        Binding("pagedown", "more", "more", priority=True),
    ]

    def __init__(self, keys: Sequence[Key], terms: Sequence[Entry]) -> None:
        super().__init__("Help")
        self._keys, self._terms = keys, terms
        self._overflows = False
        self.lines = Prose()
        self.lines.wrap = False

    def body(self) -> Iterable[Widget]:
        return (self.lines,)

    async def enter(self) -> None:
        await self.on_resize()

    async def on_resize(self) -> None:
        """In two columns where there is room for them."""
        room = self.app.size.width - _MARGINS
        two = room >= 2 * (_COLUMN - 20) + _GAP
        width = max(1, min(_COLUMN, (room - _GAP) // 2 if two else room))
        here, elsewhere = self._sections(width)
        lines = [*here, *elsewhere]
        if two:
            lines = [
                [*left, Span(" " * (width + _GAP - width_of(left))), *right]
                for left, right in zip_longest(here, elsewhere, fillvalue=list[Span]())
            ]
        lines = lines[1 - self.spare_rows :]
        rows = max(1, self.app.size.height - _FRAME_ROWS - self.spare_rows)
        self._overflows = len(lines) > rows
        self.query_one(Vertical).styles.width = width + (width + _GAP) * two + _MARGINS
        self.lines.styles.height = min(rows, len(lines))
        await self.lines.show(Held(lines), None)
        self.redraw()

    @property
    def spare_rows(self) -> int:
        return self.app.size.height >= ROOMY_ROWS

    def _sections(self, width: int) -> tuple[list[Line], list[Line]]:
        groups: dict[str, list[Entry]] = {"here": [], "moving": [], "anywhere": []}
        for key in self._keys:
            group = "anywhere" if key.action.startswith(_ANYWHERE) else "here"
            if key.sentence:
                entry = " ".join(key.spellings) or "(menu)", key.sentence
                groups["moving" if key.action.startswith(_MOVES) else group].append(entry)
        signs = [[status_icon(status), Span(f" {status}")] for status in Status]
        legend = flowed([*signs, [Span(f"{RETRY} a retry")]], width, "  ")
        return (
            _section("Keys here", groups["here"], width) + _section("Terms", self._terms, width),
            [
                *_section("Everywhere", groups["anywhere"], width),
                *_section("Moving", _with_tabs_as_one(groups["moving"]) + _MOUSE, width),
                *([], [Span("Signs", "bold")], *legend),
            ],
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self._overflows if action == "more" else True

    async def action_more(self) -> None:
        await self.lines.action_page(1)


def _with_tabs_as_one(entries: list[Entry]) -> list[Entry]:
    digits = [keys for keys, _ in entries if keys.isdigit()]
    tabs = [(f"{digits[0]} to {digits[-1]}", "Go to that tab")] if digits else []
    return [entry for entry in entries if entry[0] not in digits] + tabs


def _section(title: str, entries: Sequence[Entry], width: int) -> list[Line]:
    if not entries:
        return []
    size = 2 + min(width // 2, max(len(term) for term, _ in entries))
    lines = ([Span(f"{term}  ".ljust(size), "accent"), Span(said)] for term, said in entries)
    rows = [row for line in lines for row in wrapped(line, width, size)]
    return [[], [Span(title, "bold")], *rows]
