"""Choose one of a list, narrowed as you type."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual.binding import Binding
from textual.widget import Widget

from runglass.tui.dialogs.base import GROUND, Dialog
from runglass.tui.drawing.spans import Line, Span, fit, shown_width, spread
from runglass.tui.sources.base import Held
from runglass.tui.widgets.field import Field
from runglass.tui.widgets.rows import Rows

T = TypeVar("T")

_MAX_ROWS = 16
_FRAME_ROWS = 5


@dataclass(slots=True)
class Choice(Generic[T]):
    label: str
    value: T
    detail: str = ""
    current: bool = False


class _Choices(Rows[Choice[T]], can_focus=False):
    OPENS_ON_CLICK = True

    def draw(self, item: Choice[T], index: int, width: int) -> list[Line]:
        room = width - shown_width(item.label) - 2
        detail = Span("✓ chosen", "accent") if item.current else Span(item.detail, "muted")
        return [spread([Span(item.label)], fit([detail], max(width // 3, room)), width)]

    def shows_cursor(self) -> bool:
        return True


class Picker(Dialog, Generic[T]):
    DEFAULT_CSS = """
    Picker > Vertical { width: 64; }
    Picker Field, Picker Field:focus { padding: 0 1; margin-bottom: 1; }
    """
    BINDINGS = [
        Binding("enter", "choose", "choose", priority=True),
        Binding("down", "move('step', 1)", "next"),
        Binding("up", "move('step', -1)", "previous"),
        Binding("tab", "move('step', 1)", show=False),
        Binding("shift+tab", "move('step', -1)", show=False),
        Binding("pagedown", "move('page', 1)", show=False),
        Binding("pageup", "move('page', -1)", show=False),
    ]

    def __init__(
        self, heading: str, choices: Sequence[Choice[T]], chosen: Callable[[T], Awaitable[object]]
    ) -> None:
        super().__init__(heading)
        self._choices, self._chosen = choices, chosen
        self._typed = ""
        self.field = Field(self.action_choose, "type to narrow")
        self.rows: _Choices[T] = _Choices(opened=self._choose, ground=GROUND)
        self.rows.empty = [[Span("Nothing matches", "muted")]]

    def body(self) -> Iterable[Widget]:
        self.on_resize()
        return self.field, self.rows

    async def enter(self) -> None:
        place = next((n for n, choice in enumerate(self._choices) if choice.current), 0)
        await self.rows.show(Held(self._choices), place)

    def on_resize(self) -> None:
        room = self.app.size.height - _FRAME_ROWS
        self.rows.styles.height = max(1, min(len(self._choices) + 1, _MAX_ROWS, room))

    async def on_input_changed(self) -> None:
        if (typed := self.field.value.casefold()) != self._typed:
            self._typed = typed
            found = [
                choice
                for choice in self._choices
                if all(word in choice.label.casefold() for word in typed.split())
            ]
            found.sort(key=lambda choice: not choice.label.casefold().startswith(typed))
            await self.rows.show(Held(found))

    async def action_move(self, by: str, direction: int) -> None:
        await self.on_input_changed()
        await (self.rows.action_step if by == "step" else self.rows.action_page)(direction)

    async def action_choose(self) -> None:
        await self.on_input_changed()
        await self.rows.action_open()

    async def _choose(self, choice: Choice[T]) -> None:
        await self.close()
        await self._chosen(choice.value)
