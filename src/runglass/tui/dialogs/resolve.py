"""The question asked before failures are marked as resolved."""

from collections.abc import Iterable, Sequence

from textual.binding import Binding
from textual.widget import Widget

from runglass.actions import resolving
from runglass.actions.people import current_user
from runglass.formats import words
from runglass.tui.dialogs.base import GROUND, ROOMY_ROWS, Dialog
from runglass.tui.drawing.spans import Line, Span, wrapped
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.field import Field

_FRAME_ROWS = 5


def _paragraphs(lines: Sequence[Line]) -> Bar:
    def draw(width: int) -> list[Line]:
        rows = [row for line in lines for row in wrapped(line, width)]
        height = bar.app.size.height
        return [[], *rows, []] if height >= ROOMY_ROWS else rows[: max(1, height - _FRAME_ROWS)]

    bar = Bar(draw, ground=GROUND)
    return bar


class ResolveDialog(Dialog):
    DEFAULT_CSS = """
    ResolveDialog Field, ResolveDialog Field:focus { margin: 0 1 1 1; background: $panel; }
    """
    BINDINGS = [Binding("enter", "resolve", "resolve", priority=True)]

    def __init__(self, run_ids: Sequence[int], cause: str | None) -> None:
        what = f"run {run_ids[0]}" if len(run_ids) == 1 else words.count(len(run_ids), "run")
        super().__init__(f"Mark {what} as resolved")
        self._run_ids, self._cause = run_ids, cause
        self.field = Field(self.action_resolve, "a note: what was done about it")

    def body(self) -> Iterable[Widget]:
        effect = f"It is signed {current_user()}, and calls off any scheduled retry."
        cause = [[Span(words.shorten(self._cause, 200))]] if self._cause else []
        return _paragraphs([*cause, [Span(effect, "muted")]]), self.field

    async def action_resolve(self) -> None:
        done = await resolving.resolve(self.app.store, self._run_ids, self.field.value)
        await self.close()
        self.app.tell([[Span("✓ ", "success"), Span(done)]])
