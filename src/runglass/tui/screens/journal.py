"""A run's journal, event by event and step by step, exactly as it is exported."""

import asyncio
from collections.abc import Iterable
from datetime import datetime

from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.widget import Widget

from runglass.actions.exporting import export
from runglass.formats import words
from runglass.model.runs import Run
from runglass.model.status import Status
from runglass.model.transactions import BodyState
from runglass.tui.drawing.icons import status_look
from runglass.tui.drawing.spans import Line, Span, cell
from runglass.tui.jobs import Job
from runglass.tui.screens.reading import ReadingPage
from runglass.tui.sources.content import FIRST_BYTES, Content, Mode
from runglass.tui.sources.journal import Event, Journal
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.content_view import ContentView
from runglass.tui.widgets.rows import Rows

_LOOKS = {
    "error": "error",
    "failed": "error",
    "warning": "warning",
    "needs_review": "warning",
    "unknown": "warning",
    "debug": "muted",
}
_SIGNS = {"error": "✗ ", "warning": "! "}


class _Events(Rows[Event]):
    def draw(self, item: Event, index: int, width: int) -> list[Line]:
        moment = round(datetime.fromisoformat(item.time).timestamp() * 1000)
        is_turn = item.event.startswith(("step_", "run_"))
        said, step = _said(item), cell(item.step or "", min(14, width // 9), "muted")
        where = [Span(f"{words.clock(moment, millis=True)} ", "muted"), step, Span(" ")]
        row = [
            *where * (width >= 60),
            Span(f"{item.event.replace('_', ' '):<13} ", "bold" if is_turn else "muted"),
            Span(_SIGNS.get(said.look, "  "), said.look),
        ]
        return [[*row, said]]


def _said(event: Event) -> Span:
    verdict = event.level or event.outcome or event.state
    look, reason = _LOOKS.get(verdict, ""), event.error or event.detail or event.note
    if event.event == "call":
        reply = f" → {event.response.status}" if event.response else ""
        said, look = f"{event.method} {words.call_target(event.url)}{reply}", "error" * event.failed
    elif event.event == "payload":
        said = f"{event.n} {event.label or event.media_type}"
    elif event.item:
        said = f"{event.item} {verdict.replace('_', ' ')}"
    elif event.status:
        said, look = event.status, status_look(Status(event.status))
        if event.step:
            said += f", {event.items_in:,} in, {event.items_out:,} out"
    else:
        said = event.message or event.type or event.name or event.host or ""
    return Span(f"{said}: {reason}" if reason else said, look)


class JournalScreen(ReadingPage):
    DEFAULT_CSS = """
    JournalScreen.-wide > Container { layout: horizontal; }
    JournalScreen.-wide _Events { width: 3fr; }
    JournalScreen.-wide Vertical { width: 2fr; border-left: solid $faint; }
    """
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    BINDINGS = [
        Binding("}", "step_start(False)", "next step", tooltip="To the start of the next step"),
        Binding("{", "step_start(True)", "previous step", tooltip="To the start of this step"),
        Binding("s", "export", "save", tooltip="Save the journal to a file"),
    ]

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.rows = _Events(opened=self._go_inside, moved=self._follow_cursor)
        self._viewer = ContentView(Mode.PRETTY)
        self._title = Bar(self._draw_title, ground="on-surface")
        self._journal, self._reading, self._showing = Journal(), Job(), Job()
        self._presented: int | None = None

    def body(self) -> Iterable[Widget]:
        return (Container(self.rows, Vertical(self._title, self._viewer)),)

    def header(self, width: int) -> list[Line]:
        note = "reading…" if self._reading.busy else "so far" if self.run.active else ""
        return [
            self.title_row(self.title_line("Journal"), width, [Span(note, "running")] * bool(note))
        ]

    async def enter(self) -> None:
        self.set_focus(self.rows)
        await self.rows.show(self._journal)
        await self._reading.run(self.app, self._read())

    async def _read(self) -> None:
        await export(self.app.store, self.run, "journal", self._add)
        # The last lines may have come while earlier ones were being loaded.
        await self._showing.wait()
        await self.rows.settle()

    def _add(self, lines: bytes) -> None:
        self._journal.add(lines)
        if not self._showing.busy:
            self._showing.start(self.app, self.rows.settle())

    def on_unmount(self) -> None:
        for job in (self._reading, self._showing, self._viewer.job):
            job.cancel()
        self._journal.close()

    async def _follow_cursor(self) -> None:
        journal, index = self._journal, self.rows.cursor

        async def read_whole() -> bytes:
            return await asyncio.to_thread(journal.line, index)

        if journal.count and index != self._presented:
            self._presented = index
            names = f"event {index + 1}", f"run-{self.run.id}-event-{index + 1}"
            start, size = journal.line(index, FIRST_BYTES), journal.size_of(index)
            content = Content(*names, start, size, "application/json", BodyState.WHOLE, read_whole)
            await self._viewer.present(content, ())
        self._title.redraw()

    async def _go_inside(self, _event: Event) -> None:
        self.set_focus(self._viewer)
        await self._viewer.complete()

    def _draw_title(self, width: int) -> list[Line]:
        count = self._journal.count
        return [[Span(f"Event {self.rows.cursor + 1:,} of {count:,}" * bool(count), "bold")]]

    async def action_step_start(self, backwards: bool) -> None:
        starts, here = self._journal.step_starts, self.rows.cursor
        if backwards:
            await self.rows.go(max((start for start in starts if start < here), default=0))
        else:
            last = self._journal.count - 1
            await self.rows.go(next((start for start in starts if start > here), last))

    async def action_export(self) -> None:
        from runglass.tui.dialogs import exporting

        await exporting.save_as(self.app, self.run, "journal")

    async def action_escape(self) -> None:
        if self.focused is self._viewer:
            self.set_focus(self.rows)
        else:
            await super().action_escape()
