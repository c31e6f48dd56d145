"""A screen with a filter bar above one list."""

from collections.abc import Iterable
from typing import Any

from runglass.tui.drawing.frames import CLEAR, empty_state
from runglass.tui.drawing.spans import Line
from runglass.tui.screens.page import Page
from runglass.tui.widgets.filter_bar import FilterBar
from runglass.tui.widgets.marking import MarkedRows
from runglass.tui.widgets.rows import Rows


def no_matches(noun: str) -> list[Line]:
    return empty_state(f"No {noun} matches the filter", CLEAR)


class FilteredPage(Page):
    filter_bar: FilterBar
    rows: Rows[Any]

    def commands(self) -> Iterable[tuple[str, str]]:
        if self.filter_bar.field.value:
            yield "Clear filters", "clear_filters"

    async def retime(self) -> None:
        # Days begin at another moment, in the list and in the filter.
        await self.filter_bar.apply_again()

    def to_list(self) -> None:
        self.set_focus(self.rows)

    def action_filter(self) -> None:
        self.set_focus(self.filter_bar.field)

    async def action_complete(self, number: int) -> None:
        await self.filter_bar.action_complete(number)

    async def action_pick(self, key: str) -> None:
        await self.filter_bar.pick(key)

    async def action_clear_filters(self) -> None:
        await self.filter_bar.put("")
        self.to_list()

    async def action_escape(self) -> None:
        if isinstance(self.rows, MarkedRows) and self.rows.marked_count:
            self.rows.unmark()
        else:
            await self.action_clear_filters()
