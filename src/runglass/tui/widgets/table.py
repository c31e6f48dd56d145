"""A list in columns, under a heading for each day."""

from typing import TypeVar

from runglass.tui.drawing.runs import day_heading, new_day
from runglass.tui.drawing.spans import Line, shown_width
from runglass.tui.widgets.rows import Rows

T = TypeVar("T")


class DatedTable(Rows[T]):
    PINS_HEADING = True

    _widest: tuple[int, ...] = ()

    def time_of(self, item: T) -> int:
        raise NotImplementedError

    def cells(self, item: T) -> tuple[str, ...]:
        """The texts whose columns have no fixed width."""
        raise NotImplementedError

    def column_widths(self, item: T) -> tuple[int, ...]:
        return self._widest or tuple(map(shown_width, self.cells(item)))

    def reset_columns(self) -> None:
        self._widest = ()

    async def settle(self) -> None:
        """Columns only grow, so that scrolling leaves them still."""
        await super().settle()
        shown = filter(None, (self.source.get(index) for index, _ in self.view.places()))
        if sizes := [tuple(map(shown_width, self.cells(item))) for item in shown]:
            widest = tuple(map(max, self._widest or sizes[0], *sizes))
            if widest != self._widest:
                self._widest = widest
                await self.repaint()

    def heading(self, item: T, previous: T | None, width: int) -> Line | None:
        day = new_day(self.time_of(item), self.time_of(previous) if previous else None)
        return day_heading(day, None, width) if day else None
