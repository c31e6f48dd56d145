"""Choose one of a list, narrowed as you type."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual.binding import Binding
from textual.widget import Widget

from runglass.tui.dialogs.base import GROUND, ROOMY_ROWS, Dialog
from runglass.tui.drawing.spans import Line, Span, cell, shown_width, spread, width_of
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
    sign: Span | None = None


class _Choices(Rows[Choice[T]], can_focus=False):
    OPENS_ON_CLICK = True

    def measure(self, choices: Sequence[Choice[T]]) -> None:
        self._has_signs = any(choice.sign for choice in choices)
        self._labels = max((shown_width(each.label) for each in choices if each.detail), default=0)
        self._details = max((shown_width(each.detail) for each in choices), default=0)

    def draw(self, item: Choice[T], index: int, width: int) -> list[Line]:
        """Details stand in one column, for which long labels give up a third of the row."""
        row = [item.sign or Span(" "), Span(" ")] * self._has_signs
        if item.detail:
            room = width - width_of(row) - 2
            size = min(self._labels, room - min(self._details, room // 3))
            row += [cell(item.label, size), Span(f"  {item.detail}", "muted")]
        else:
            row.append(Span(item.label))
        return [spread(row, [Span("‹ chosen", "accent")] * item.current, width)]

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
        self.rows.measure(choices)
        self.rows.empty = [[Span("Nothing matches", "muted")]]

    def body(self) -> Iterable[Widget]:
        self.on_resize()
        return self.field, self.rows

    async def enter(self) -> None:
        place = next((n for n, choice in enumerate(self._choices) if choice.current), 0)
        await self.rows.show(Held(self._choices), place)

    def on_resize(self) -> None:
        room = self.app.size.height - _FRAME_ROWS - self.spare_rows
        self.rows.styles.height = max(1, min(len(self._choices), _MAX_ROWS, room))

    @property
    def spare_rows(self) -> int:
        return self.app.size.height >= ROOMY_ROWS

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
