"""Widgets that draw lines of spans, and send the terminal only the lines that changed."""

from collections.abc import Callable
from itertools import takewhile, zip_longest
from typing import TYPE_CHECKING

from textual import events
from textual.content import Content
from textual.geometry import NULL_SPACING, Region, Size
from textual.reactive import Reactive
from textual.strip import Strip
from textual.widget import Widget

from runglass.formats.display import plain
from runglass.tui.drawing.spans import Line, Span, fit, span_at, width_of

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

_MAX_TIP_CHARACTERS = 600

Row = tuple[Line, str]
"""A row on screen, with the look beneath it."""
Frame = list[Row]


def _end_of_change(old: Line, new: Line) -> int:
    """Where two lines stop differing, without the scrollbar and the padding that both end in."""
    if old and new and old[-1] == new[-1] and width_of(old) == width_of(new):
        old, new = old[:-1], new[:-1]
    return max(width_of(_unpadded(line)) for line in (old, new))


def _unpadded(line: Line) -> Line:
    end = len(line)
    while end and not ((span := line[end - 1]).text.strip(" ") or span.look or span.pen):
        end -= 1
    return line[:end]


class Canvas(Widget):
    app: "Explorer"
    virtual_size = Reactive(Size(0, 0), repaint=False)
    """Textual never scrolls it, so a new size needs no second layout."""

    def __init__(self, *, ground: str = "on-background", id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self.ground = ground
        self.room = Size(0, 0)
        """The last size on screen, which is kept while the widget is hidden."""
        self._frame: Frame = []
        self._painted: dict[int, tuple[object, Strip]] = {}

    def frame(self) -> Frame:
        raise NotImplementedError

    def redraw(self) -> None:
        if not self.room.width:
            return
        before, self._frame = self._frame, self.frame()
        pairs = enumerate(zip_longest(before, self._frame))
        if changed := [self._difference(y, old, new) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def _difference(self, y: int, old: Row | None, new: Row | None) -> Region:
        start, end = 0, self.room.width
        if old and new and old[1] == new[1]:
            same = takewhile(lambda pair: pair[0] == pair[1], zip(old[0], new[0], strict=False))
            start = min(end - 1, width_of(span for span, _ in same))
            end = max(start + 1, _end_of_change(old[0], new[0]))
        return Region(start, y, end - start, 1)

    async def resized(self) -> None:
        self.redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual's own draws every line anew after each layout, and is slower."""
        if self.styles.gutter != NULL_SPACING:
            return super().render_lines(crop)
        (start, end), ink, filters = crop.column_span, self.app.ink, self.get_line_filters()
        strips, width, background = [], max(end, self.room.width), self.background_colors[1]
        for y in crop.line_range:
            wanted = self._frame[y : y + 1], width, self.ground, ink
            if (painted := self._painted.get(y)) is None or painted[0] != wanted:
                strip = self._strip(y, width)
                for each in filters:
                    strip = strip.apply_filter(each, background)
                painted = self._painted[y] = wanted, strip
            strips.append(painted[1] if (start, end) == (0, width) else painted[1].crop(start, end))
        return strips

    def render_line(self, y: int) -> Strip:
        return self._strip(y, self.room.width)

    def _strip(self, y: int, width: int) -> Strip:
        line, ground = self._frame[y] if y < len(self._frame) else ([], "")
        return self.app.ink.strip(line, width, f"{self.ground} {ground}")

    def span_under(self, event: events.MouseEvent) -> Span | None:
        inside = 0 <= event.y < len(self._frame)
        return span_at(self._frame[event.y][0], event.x) if inside else None

    def _size_updated(
        self, size: Size, virtual_size: Size, container_size: Size, layout: bool = True
    ) -> bool:
        """Textual sends no Resize if someone asked for a widget's place just before the layout."""
        if size.width and size != self.room:
            self.call_later(self._take_room)
        return super()._size_updated(size, virtual_size, container_size, layout)

    async def _take_room(self) -> None:
        if self.size.width and self.size != self.room:
            before, self.room = self.room, self.size
            await self.app.guarded(self.resized())
            if before.width != self.room.width:
                self.refresh()

    def on_focus(self, event: events.Focus) -> None:
        self._focus_changed(event, events.DescendantFocus(self))

    def on_blur(self, event: events.Blur) -> None:
        self._focus_changed(event, events.DescendantBlur(self))

    def _focus_changed(self, event: events.Event, news: events.Event) -> None:
        """No style depends on focus, and Textual's own handlers would send every line again."""
        event.prevent_default()
        self.set_reactive(Widget.has_focus, isinstance(event, events.Focus))
        self.redraw()
        self.post_message(news)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        span = self.span_under(event)
        self.tooltip = Content(plain(span.tip[:_MAX_TIP_CHARACTERS])) if span and span.tip else None


class Bar(Canvas):
    """A few lines from `draw(width)`, as high as they need. Call `redraw` when they may differ."""

    DEFAULT_CSS = "Bar { height: 1; }"

    def __init__(
        self,
        draw: Callable[[int], list[Line]],
        *,
        snug: bool = False,
        ground: str = "on-background",
        id: str | None = None,
    ) -> None:
        super().__init__(ground=ground, id=id)
        self._draw = draw
        self._snug = snug
        """Only as wide as its lines."""
        self._rows = 1

    def frame(self) -> Frame:
        lines = self._draw(max(1, self.room.width - 2))
        if self._snug and (width := max(map(width_of, lines)) + 2) != self.room.width:
            self.room, self.styles.width = Size(width, self.room.height), width
        return [(self._within_margins(line), "") for line in lines]

    def _within_margins(self, line: Line) -> Line:
        """A line with a space of its own at each end may use the margins for them."""
        is_padded = line and line[0].text[:1] == line[-1].text[-1:] == " "
        if is_padded and 0 <= self.room.width - width_of(line) < 2:
            return line
        return [Span(" "), *fit(line, max(1, self.room.width - 2))]

    def on_mount(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        if not self.room.width:
            # A guess, so that the first layout already has the right height.
            self.room = Size(self.app.size.width, 0)
        super().redraw()
        if (rows := len(self._frame)) != self._rows:
            self.styles.height = self._rows = rows

    def on_click(self, event: events.Click) -> None:
        if (span := self.span_under(event)) and span.action:
            self.app.perform(span.action, self)
