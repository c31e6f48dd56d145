"""A list in which several items can be selected for one action."""

from collections.abc import Hashable
from typing import TypeVar

from textual.binding import Binding

from runglass.tui.drawing.spans import Span
from runglass.tui.widgets.rows import Rows

T = TypeVar("T")


class MarkedRows(Rows[T]):
    """With `everything` set, `marks` are the exceptions, so that a million items cost nothing."""

    BINDINGS = [
        Binding("space", "mark", "select", tooltip="Select or deselect this one"),
        Binding("a", "mark_all", tooltip="Select all, or none", show=False),
    ]
    everything = False
    marks: frozenset[Hashable] = frozenset()

    def identity(self, item: T) -> Hashable:
        raise NotImplementedError

    @property
    def marked_count(self) -> int:
        return self.source.count - len(self.marks) if self.everything else len(self.marks)

    def is_marked(self, item: T) -> bool:
        return (self.identity(item) in self.marks) != self.everything

    def unmark(self) -> None:
        self.everything, self.marks = False, frozenset()
        self.redraw()

    def edge(self, item: T) -> Span | None:
        return Span("◆", "accent") if self.is_marked(item) else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("mark", "mark_all"):
            return self.source.count > 0
        return super().check_action(action, parameters)

    async def action_mark(self) -> None:
        if (item := self.current) is not None:
            self.marks ^= {self.identity(item)}
            await self.action_step(1)

    async def action_mark_all(self) -> None:
        self.everything, self.marks = self.marked_count < self.source.count, frozenset()
        await self.settle()
