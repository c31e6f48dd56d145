"""The Logs tab."""

from collections.abc import Awaitable, Callable
from functools import partial

from rich.style import Style
from textual.app import ComposeResult
from textual.binding import Binding

from runglass.formats import words
from runglass.formats.colours import styled
from runglass.formats.display import strip_colour
from runglass.model.status import Level
from runglass.store.logs import LogQuery
from runglass.tui.drawing.frames import CLEAR, empty_state
from runglass.tui.drawing.icons import step_icon, step_title
from runglass.tui.drawing.spans import Line, Span, divide, joined, width_of
from runglass.tui.screens.run.pane import OpenRun, Pane
from runglass.tui.sources.log import Entry, Log
from runglass.tui.widgets.finding import nearest
from runglass.tui.widgets.rows import Rows

_LEVELS = {
    Level.DEBUG: ("·", "muted"),
    Level.INFO: (" ", ""),
    Level.WARNING: ("!", "warning"),
    Level.ERROR: ("✗", "error"),
}
_NEXT_LEVEL = {Level.DEBUG: Level.WARNING, Level.WARNING: Level.ERROR, Level.ERROR: Level.DEBUG}
_NAMES_FROM_WIDTH = 100


class LogList(Rows[Entry]):
    BINDINGS = [Binding("enter", "open", "open", tooltip="Open this line's call or payloads")]
    OPENS_ON_CLICK = True

    source: Log

    def __init__(
        self,
        open_run: OpenRun,
        opened: Callable[[Entry], Awaitable[object]],
        moved: Callable[[], Awaitable[object]],
    ) -> None:
        super().__init__(opened=opened, moved=moved)
        self.wrap = True
        self.following = False
        self.seen = 0
        """How many lines there were when following paused."""
        self._open_run = open_run
        self._lead_width = 0

    def draw(self, item: Entry, index: int, width: int) -> list[Line]:
        line, open_run = item[1], self._open_run
        mark, look = _LEVELS[line.level]
        lead = [
            Span(f"{words.clock(line.time, millis=True)} " * (width >= 44), "muted"),
            step_icon(open_run.steps.get(line.step)),
            Span(" "),
            *(open_run.step_column(line.step, width) if width >= _NAMES_FROM_WIDTH else ()),
            Span(f"{mark} ", look, tip=line.level.word),
        ]
        self._lead_width = width_of(lead)
        if line.continued:
            lead = [Span(" " * self._lead_width)]
        return [[*lead, *_coloured(line.message, look)]]

    def indent(self, line: Line) -> int:
        return self._lead_width

    def text(self, item: Entry) -> str:
        return strip_colour(item[1].message)

    async def search(self, start: int, backwards: bool) -> int | None:
        return await self.source.find(LogQuery(self.needle), start, backwards)

    def navigated(self) -> None:
        at_end = self.cursor >= self.source.count - 1
        if self.following or at_end:
            self.seen = self.source.count
        self.following = at_end


def _coloured(message: str, look: str) -> Line:
    if "\x1b" not in message:
        return [Span(message, look)]
    text = styled(message)
    offsets = [offset for span in text.spans for offset in (span.start, span.end)]
    pieces = divide([Span(text.plain, look)], offsets)
    for piece, span in zip(pieces[1::2], text.spans, strict=False):
        for part in piece:
            part.pen = span.style if isinstance(span.style, Style) else None
    return [part for piece in pieces for part in piece]


class LogsPane(Pane):
    TAB = "Logs"
    BINDINGS = [
        Binding("e", "error(False)", "next error", tooltip="Next error"),
        Binding("E", "error(True)", tooltip="Previous error", show=False),
        Binding("f", "follow", "follow", tooltip="Follow new lines, or pause"),
        Binding("ampersand", "screen.ask('keep')", "filter", tooltip="Keep only matching lines"),
        Binding("L", "level", tooltip="Show all lines, warnings and errors, or errors", show=False),
    ]

    rows: LogList

    def compose(self) -> ComposeResult:
        self.rows = LogList(self.open_run, self._open, self.owner.redraw_status)
        self.rows.source = Log(self.app.store, self.open_run.run.id, LogQuery())
        self._level = Level.DEBUG
        self._wanted_line: int | None = None
        self._drawn_with = (0, 0)
        yield self.rows

    @property
    def wrappable(self) -> LogList:
        return self.rows

    @property
    def query_in_force(self) -> LogQuery:
        return LogQuery(self.kept, level=self._level)

    @property
    def _stop(self) -> int:
        last = self.open_run.last_line
        return self.open_run.run.log_lines if last is None else last + 1

    async def reload(self) -> None:
        if self.rows.source.query != self.query_in_force:
            # The cursor stays on its line, or goes to the next that is kept.
            self.filtering.cancel()
            # Asked of the source, since the line itself may not be loaded yet.
            if self._wanted_line is None and self.rows.cursor < self.rows.source.count:
                self._wanted_line = self.rows.source.line_at(self.rows.cursor)
            self.rows.source = Log(self.app.store, self.open_run.run.id, self.query_in_force)
            self.rows.view.forget()
        if not self.filtering.busy and self.rows.source.is_behind(self._stop):
            await self.filtering.run(self.app, self._scan(self.rows.source))
        else:
            await self._catch_up()

    def clear_filter(self) -> None:
        super().clear_filter()
        self._level = Level.DEBUG

    async def go_to_line(self, line: int) -> None:
        await self.rows.go(self.rows.source.place_of(line))

    async def _scan(self, log: Log) -> None:
        while log.is_behind(self._stop):
            await log.scan_on(self._stop)
            await self._catch_up()
            if log.count and self._wanted_line is None:
                self.filtering.found()

    async def _catch_up(self) -> None:
        rows, log, run = self.rows, self.rows.source, self.open_run.run
        log.end_at(self._stop)
        if (drawn_with := (len(self.open_run.steps), self.open_run.name_width)) != self._drawn_with:
            self._drawn_with = drawn_with
            rows.view.forget()
        if log.is_behind(self._stop):
            rows.empty = [[Span("Filtering…", "muted")]]
        elif run.log_lines:
            rows.empty = empty_state("No line matches the filter", CLEAR)
        elif run.details.get("record_expired"):
            rows.empty = empty_state("Its log has expired")
        else:
            rows.empty = empty_state("No lines yet" if run.active else "It logged nothing")
        if self._wanted_line is not None:
            rows.view.cursor = log.place_of(self._wanted_line), 0
            rows.seen = log.count
            if not log.is_behind(self._stop) or log.scanned > self._wanted_line:
                self._wanted_line = None
        if rows.following:
            rows.view.cursor = max(0, log.count - 1), 0
        await rows.settle()

    async def _open(self, entry: Entry) -> None:
        self.rows.following, self.rows.seen = False, self.open_run.run.log_lines
        await self.owner.choose_line(*entry)

    def chosen_call(self) -> int | None:
        return self.rows.current[1].call if self.rows.current else None

    def status(self) -> tuple[Line, Line]:
        rows, run = self.rows, self.open_run.run
        about: list[Line] = []
        if entry := rows.current:
            line = entry[1]
            about.append([Span(step_title(self.open_run.steps.get(line.step)), "muted")])
            about.append([Span(f"call {line.call}", "muted")] if line.call else [])
        state: Line = []
        if rows.source.is_behind(self._stop):
            state = [Span(f"filtering {100 * rows.source.scanned // self._stop}%", "running")]
        elif self.open_run.last_line is None and run.active and rows.following:
            state = [Span("● following", "running", "screen.in_pane('follow')")]
        elif self.open_run.last_line is None and run.active:
            new = rows.source.count - rows.seen
            said = "‖ paused" + f" · {words.count(new, 'new line')}" * (new > 0)
            state = [Span(said, "warning", "screen.in_pane('follow')")]
        return joined([self.position("line"), *about]), state

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self.open_run.run.active if action == "follow" else True

    async def action_follow(self) -> None:
        rows = self.rows
        rows.following, rows.seen = not rows.following, rows.source.count
        self.open_run.last_line = None
        await self.reload()

    async def action_level(self) -> None:
        self._level = _NEXT_LEVEL[self._level]
        await self.reload()

    async def action_error(self, backwards: bool) -> None:
        await self.owner.lookup.run(self.app, self._go_to_error(backwards))

    async def _go_to_error(self, backwards: bool) -> None:
        rows = self.rows
        for level in (Level.ERROR, Level.WARNING):
            search = partial(rows.source.find, LogQuery(level=level, first_lines_only=True))
            found = await nearest(rows, search, rows.cursor + (-1 if backwards else 1), backwards)
            if found is not None:
                await rows.go(found)
                return
        self.notify("These lines hold no error or warning.")
