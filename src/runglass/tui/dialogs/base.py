"""The frame of every dialog: a title, a body, and a footer of its own keys."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from runglass.formats.display import plain
from runglass.tui import keys
from runglass.tui.drawing.spans import Line
from runglass.tui.widgets.canvas import Bar

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

GROUND = "on-surface"
"""The `ground` of widgets in a dialog."""
ROOMY_ROWS = 20
"""A terminal of fewer rows has none to leave blank."""


class Dialog(ModalScreen[None], inherit_bindings=False):
    """A subclass gives `body`, and `await self.close()`s before it acts."""

    DEFAULT_CSS = """
    Dialog { align: center middle; }
    Dialog > Vertical {
        width: 80;
        max-width: 100%;
        height: auto;
        max-height: 100%;
        background: $surface;
        border: round $primary;
        border-title-color: $foreground;
        border-title-style: bold;
    }
    """
    BINDINGS = [
        Binding("escape", "dismiss", "close"),
        Binding("q", "dismiss", show=False),
        Binding("tab", "app.focus_next", show=False),
        Binding("shift+tab", "app.focus_previous", show=False),
        Binding("ctrl+c", "dismiss", show=False),
    ]

    app: "Explorer"
    place = "dialog"
    """Its name in `key_actions`."""

    def __init__(self, heading: str) -> None:
        super().__init__()
        self._heading = heading

    def compose(self) -> ComposeResult:
        with Vertical() as frame:
            frame.border_title = Content(plain(self._heading))
            yield from self.body()
            yield Bar(self._draw_footer, ground=GROUND)

    def _draw_footer(self, width: int) -> list[Line]:
        return [*[[]] * self.spare_rows, keys.footer(self, width)]

    @property
    def spare_rows(self) -> int:
        """Between the body and the footer."""
        return 0

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    async def enter(self) -> None:
        """Fill the widgets, which are mounted by now."""

    async def open(self, app: "Explorer") -> None:
        with app.batch_update():
            await app.push_screen(self)
            self.focus_next()
            await self.enter()
            self.redraw()

    async def close(self) -> None:
        if self.app.screen is self:
            await self.app.pop_screen()

    def redraw(self) -> None:
        for bar in self.walk_children(Bar):
            bar.redraw()

    async def action_dismiss(self, result: None = None) -> None:
        await self.close()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.app.perform("dismiss", self)
