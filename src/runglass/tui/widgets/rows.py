"""The one list: runs, log lines, payloads, calls, bodies and choices are all drawn by it.

A subclass gives `draw`, and perhaps `heading`. Every move first awaits the items that it needs,
so the list never shows an empty row. Callbacks are awaited in the order of the keys.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from textual import events
from textual.binding import Binding

from runglass.tui.drawing import spans
from runglass.tui.drawing.frames import centred
from runglass.tui.drawing.spans import Line, Span
from runglass.tui.sources.base import Held, Source
from runglass.tui.widgets.canvas import Canvas, Frame
from runglass.tui.widgets.dragging import Drag, Point
from runglass.tui.widgets.viewport import Block, Place, Viewport

T = TypeVar("T")

_EDGES = 3
_WHEEL_ROWS = 3
_LAST_ROW = 2**31


class Rows(Canvas, Generic[T], can_focus=True):
    DEFAULT_CSS = "Rows { height: 1fr; }"
    BINDINGS = [
        Binding("j,down", "step(1)", tooltip="Down", show=False),
        Binding("k,up", "step(-1)", tooltip="Up", show=False),
        Binding("pagedown", "page(1)", tooltip="A page down", show=False),
        Binding("pageup", "page(-1)", tooltip="A page up", show=False),
        Binding("g,home", "first", tooltip="To the top", show=False),
        Binding("G,end", "last", tooltip="To the end", show=False),
        Binding("right", "pan(1)", tooltip="Scroll right", show=False),
        Binding("left", "pan(-1)", tooltip="Scroll left", show=False),
        Binding("enter", "open", "open", tooltip="Open"),
        Binding("y", "copy", tooltip="Copy this, or the text selected by mouse", show=False),
    ]
    PINS_HEADING = False
    OPENS_ON_CLICK = False
    """Otherwise a click selects, and a click on what is selected opens."""

    def __init__(
        self,
        *,
        opened: Callable[[T], Awaitable[object]] | None = None,
        moved: Callable[[], Awaitable[object]] | None = None,
        ground: str = "on-background",
        id: str | None = None,
    ) -> None:
        super().__init__(ground=ground, id=id)
        self.source: Source[T] = Held()
        self.view = Viewport(self._block, lambda: self.source.count)
        self.view.covered = int(self.PINS_HEADING)
        self.empty: list[Line] = []
        """What to say while there are no items."""
        self.copies = True
        self.wrap = False
        self.needle = ""
        self.left = 0
        self.drag: Drag | None = None
        self._opened, self._moved = opened, moved
        self._places: list[Place] = []
        self._on_scrollbar = False
        self._fetching = asyncio.Lock()

    def draw(self, item: T, index: int, width: int) -> list[Line]:
        raise NotImplementedError

    def heading(self, item: T, previous: T | None, width: int) -> Line | None:
        """A row above the item, such as the name of the group that it starts."""
        return None

    def indent(self, line: Line) -> int:
        """Where a wrapped line goes on."""
        return 0

    def edge(self, item: T) -> Span | None:
        return None

    def text(self, item: T) -> str:
        """What `y` copies, and what a search looks in."""
        return "\n".join(spans.text_of(row).rstrip() for row in self.draw(item, self.cursor, 400))

    async def search(self, start: int, backwards: bool) -> int | None:
        """The nearest item from `start` on that holds the needle."""
        needle = self.needle.lower()
        return await self.source.search(lambda i: needle in self.text(i).lower(), start, backwards)

    def navigated(self) -> None:
        """The user moved the cursor."""

    @property
    def cursor(self) -> int:
        return self.view.cursor[0]

    @property
    def current(self) -> T | None:
        return self.source.get(self.cursor)

    @property
    def text_width(self) -> int:
        return max(1, (self.room.width or self.app.size.width) - _EDGES)

    async def show(self, source: Source[T], cursor: int | None = 0) -> None:
        """Other items. With None for `cursor`, the view stays where it is."""
        self.source = source
        if cursor is not None:
            self.view.top, self.view.cursor, self.left, self.drag = (0, 0), (cursor, 0), 0, None
        await self.repaint()

    async def repaint(self) -> None:
        """The items, or the way they are drawn, have changed."""
        self.view.forget()
        await self.settle()

    async def go(self, index: int, row: int = 0) -> None:
        self.view.cursor = max(0, min(index, self.source.count - 1)), row
        await self._after_move()

    async def settle(self) -> None:
        """Load what the view needs, and draw it."""
        if not self.source.holds(*self._needed()):
            async with self._fetching:
                source, needed = self.source, self._needed()
                if not source.holds(*needed):
                    await source.load(*needed)
            if source is not self.source or (needed != self._needed() and self.current is None):
                return  # A later move is waiting, and will draw.
        if self.room.height:
            self.view.height = self.room.height
            self.view.reveal()
        else:
            self.view.cursor = max(0, min(self.cursor, self.source.count - 1)), self.view.cursor[1]
        self.redraw()
        if self._moved:
            await self._moved()

    def make_way(self, rows: int) -> None:
        """Keep the cursor out of this many rows at the bottom, which a notice lies over."""
        if (rows := max(0, rows)) != self.view.overlaid:
            self.view.overlaid = rows
            if self.view.height and self.current is not None:
                self.view.reveal()
                self.redraw()

    async def resized(self) -> None:
        await self.repaint()

    def frame(self) -> Frame:
        width, view = self.text_width, self.view
        self._places = list(view.places())
        if not self.source.count:
            lines = self.app.respelled(self.empty, self)
            return [(row, "") for row in centred(lines, width, view.height)]
        frame: Frame = []
        thumb = self._thumb()
        for y, place in enumerate(self._places):
            edge, line, ground = self._row(place, pinned=y < view.covered)
            if self.left:
                line = spans.divide(line, [self.left])[1]
            line = spans.fit(line, width)
            padding = Span(" " * (width - spans.width_of(line) + 1))
            frame.append(([edge, *line, padding, Span("▐" * (y in thumb), "faint")], ground))
        return frame

    def _row(self, place: Place, *, pinned: bool) -> tuple[Span, Line, str]:
        (index, row), view = place, self.view
        block, item = view.block(index), self.source.get(index)
        if item is not None and pinned:
            return Span(" "), self.heading(item, None, self.text_width) or [], "on-surface"
        line = block.rows[min(row, len(block.rows) - 1)]
        if self.drag:
            line = self.drag.shown(place, line)
        if row < block.headings:
            return Span(" "), line, "on-surface"
        mark = None if item is None else self.edge(item)
        if index != self.cursor or (view.is_tall(index) and place != view.cursor):
            return mark or Span(" "), line, ""
        if self.shows_cursor():
            return mark or Span("▌", "accent"), line, "on-selection"
        return mark or Span("▌", "faint"), line, ""

    def shows_cursor(self) -> bool:
        # On the way out, a list in another tab is blurred after the last screen has gone.
        return bool(self.app.screen_stack) and self.app.focused is self

    def _block(self, index: int) -> Block | None:
        if (item := self.source.get(index)) is None:
            return None
        width, rows = self.text_width, []
        for line in self.draw(item, index, width):
            marked = spans.with_matches(line, self.needle) if self.needle else line
            rows += spans.wrapped(marked, width, self.indent(line)) if self.wrap else [marked]
        heading = self.heading(item, self.source.get(index - 1), width)
        return Block(rows) if heading is None else Block([heading, *rows], 1)

    def _thumb(self) -> range:
        places, count, height = self._places, self.source.count, self.view.height
        if not places:
            return range(0)
        first, last = (i + row / len(self.view.block(i).rows) for i, row in (places[0], places[-1]))
        shown = last - first + 1 / len(self.view.block(places[-1][0]).rows)
        if shown >= count - 1e-9:
            return range(0)
        length = max(1, int(height * shown / count))
        start = round((height - length) * first / (count - shown))
        return range(start, start + length)

    def _needed(self) -> tuple[int, int]:
        reach, count = (self.room.height or self.app.size.height) + 2, self.source.count
        cursor = min(self.cursor, count)
        return max(0, cursor - reach), min(count, cursor + reach)

    async def _after_move(self) -> None:
        self.navigated()
        await self.settle()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "open":
            return self._opened is not None and self.source.count > 0
        if action == "copy":
            return self.copies
        return not (action == "pan" and self.wrap)

    async def action_step(self, direction: int) -> None:
        self.drag = None
        self.view.step(direction)
        await self._after_move()

    async def action_page(self, direction: int) -> None:
        self.view.page(direction)
        await self._after_move()

    async def action_wheel(self, rows: int) -> None:
        self.view.scroll(rows)
        await self._after_move()

    async def action_first(self) -> None:
        await self.go(0)

    async def action_last(self) -> None:
        await self.go(self.source.count - 1, _LAST_ROW)

    def action_pan(self, direction: int) -> None:
        rows = (self.view.block(index).rows[row] for index, row in self.view.places())
        excess = max(map(spans.width_of, rows), default=0) - self.text_width
        self.left = max(0, min(self.left + direction * self.text_width // 2, excess))
        self.redraw()

    async def action_open(self) -> None:
        if self._opened and (item := self.current) is not None:
            await self._opened(item)

    async def action_copy(self) -> None:
        if self.drag:
            text, self.drag = self.drag.text(), None
            self.redraw()
            await self.app.copy(text, "the selection")
        else:
            await self.copy_current()

    async def copy_current(self) -> None:
        if (item := self.current) is not None:
            await self.app.copy(self.text(item), "the line")

    async def action_point(self, index: int, row: int) -> None:
        again = index == self.cursor
        await self.go(index, row)
        if again or self.OPENS_ON_CLICK:
            await self.action_open()

    async def action_slide(self, y: int) -> None:
        share = max(0.0, min(1.0, y / max(1, self.view.height - 1)))
        index = min(int(share * self.source.count), self.source.count - 1)
        await self.go(index, _LAST_ROW if share == 1 else 0)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.app.perform("pan(1)" if event.shift else f"wheel({_WHEEL_ROWS})", self)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.app.perform("pan(-1)" if event.shift else f"wheel({-_WHEEL_ROWS})", self)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._on_scrollbar = event.x >= self.room.width - 1 and bool(self._thumb())
        self.drag = Drag(self._point(event)) if self._places and not self._on_scrollbar else None
        self.capture_mouse()
        self.redraw()
        if self._on_scrollbar:
            self.app.perform(f"slide({event.y})", self)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is not self:
            return
        if self._on_scrollbar:
            self.app.perform(f"slide({event.y})", self)
        elif self.drag is not None and self._places:
            self.drag.end = self._point(event)
            self.redraw()
            if not 0 <= event.y < self.room.height:
                self.app.perform(f"wheel({-1 if event.y < 0 else 1})", self)

    def on_mouse_up(self) -> None:
        self.release_mouse()
        if self.drag:
            self.app.tell([[Span("Text selected.  "), *spans.hint("y", "copy", "app.press('y')")]])

    def on_click(self, event: events.Click) -> None:
        if self.drag or self._on_scrollbar:
            return
        if (span := self.span_under(event)) and span.action:
            self.app.perform(span.action, self)
        elif self.view.covered <= event.y < len(self._places):
            index, row = self._places[event.y]
            self.app.perform(f"point({index}, {row})", self)

    def _point(self, event: events.MouseEvent) -> Point:
        index, row = place = self._places[max(0, min(event.y, len(self._places) - 1))]
        rows = self.view.block(index).rows
        text = spans.text_of(rows[min(row, len(rows) - 1)])
        return place, self.left + spans.fitting(text, event.x - 1, self.left)


class Lines(Rows[Line]):
    """Lines that are drawn already."""

    def draw(self, item: Line, index: int, width: int) -> list[Line]:
        return [item]

    def indent(self, line: Line) -> int:
        text = spans.text_of(line[:3])
        return len(text) - len(text.lstrip())
