"""Ask for one line of text."""

from collections.abc import Awaitable, Callable, Iterable

from textual.binding import Binding
from textual.widget import Widget

from runglass.model.errors import RunglassError
from runglass.tui.dialogs.base import GROUND, Dialog
from runglass.tui.drawing.spans import Line, Span, wrapped
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.field import Field


class Prompt(Dialog):
    """If `answered` raises an error, the dialog stays open and says it."""

    DEFAULT_CSS = "Prompt Field, Prompt Field:focus { margin: 1 1 0 1; background: $panel; }"
    BINDINGS = [Binding("enter", "answer", "done", priority=True)]

    def __init__(
        self,
        heading: str,
        advice: str,
        answered: Callable[[str], Awaitable[object]],
        value: str = "",
    ) -> None:
        super().__init__(heading)
        self._advice, self._answered = advice, answered
        self._problem: tuple[str, str] | None = None
        self.field = Field(self.action_answer, value=value)

    def body(self) -> Iterable[Widget]:
        return self.field, Bar(self._draw_remark, ground=GROUND)

    def on_input_changed(self) -> None:
        self.redraw()

    async def action_answer(self) -> None:
        try:
            await self._answered(self.field.value)
        except RunglassError as error:
            self._problem = self.field.value, str(error)
            self.redraw()
        else:
            await self.close()

    def _draw_remark(self, width: int) -> list[Line]:
        if self._problem and self._problem[0] == self.field.value:
            return [*wrapped([Span(f"✗ {self._problem[1]}", "error")], width, 2), []]
        return [*wrapped([Span(self._advice, "muted")], width), []]
