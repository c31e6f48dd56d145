"""An open run, finished or live."""

import asyncio
from collections.abc import Iterable
from typing import Any

from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget

from runglass.actions.runner_state import waiting_for
from runglass.insight.failure import failure_line
from runglass.model.errors import NotFoundError
from runglass.model.logs import LogLine
from runglass.model.runs import Run
from runglass.model.status import RETRYABLE, Level, Status
from runglass.store import runs
from runglass.tui.drawing.icons import status_icon
from runglass.tui.drawing.spans import Line, Span, spread, width_of
from runglass.tui.jobs import Lookup
from runglass.tui.screens.run.heading import news_line, tab_lines, title_line
from runglass.tui.screens.run.logs import LogsPane
from runglass.tui.screens.run.pane import OpenRun, Pane
from runglass.tui.screens.run.payloads import PayloadsPane
from runglass.tui.screens.run.summary import SummaryPane
from runglass.tui.screens.run.transactions import TransactionsPane
from runglass.tui.screens.run_keys import RUN_KEYS, RunPage
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.field import Field
from runglass.tui.widgets.finding import find, go_to_match
from runglass.tui.widgets.rows import Rows

_TABS = (LogsPane, PayloadsPane, TransactionsPane, SummaryPane)
_HOME_WIDTH = 22
_ROWS_AROUND_PANE = 4


class RunScreen(RunPage):
    DEFAULT_CSS = """
    RunScreen Pane { display: none; }
    RunScreen #asking { display: none; height: 1; }
    RunScreen #asking Bar { width: 8; }
    """
    BINDINGS = [
        *RUN_KEYS,
        Binding("slash", "ask('find')", "find", tooltip="Find text"),
        Binding("n", "find(False)", "next", tooltip="Next match"),
        Binding("N", "find(True)", tooltip="Previous match", show=False),
        Binding("w", "wrap", "wrap", tooltip="Wrap long lines, or not"),
        *(
            Binding(str(place + 1), f"show({place})", tooltip=f"Show {tab.TAB}", show=False)
            for place, tab in enumerate(_TABS)
        ),
        Binding("]", "next_tab(1)", tooltip="Next tab", show=False),
        Binding("[", "next_tab(-1)", tooltip="Previous tab", show=False),
    ]

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.open_run = OpenRun(run)
        self.panes: list[Pane] = [tab(self) for tab in _TABS]
        self.pane = self.panes[0]
        self.field = Field(self._answered)
        self._asking = Horizontal(
            Bar(lambda _: [[Span(self._question, "accent bold")]]), self.field, id="asking"
        )
        self._question = "find"
        self._asker: Rows[Any] | None = None
        self._status = Bar(self._draw_status)
        self._counts: dict[Pane, int | None] = {}
        self._came_from: Pane | None = None
        self._waiting = ""
        self._reloading = asyncio.Lock()

    @property
    def place(self) -> str:
        return self.pane.TAB.lower()

    @property
    def logs(self) -> LogsPane:
        return self.query_one(LogsPane)

    @property
    def _rows(self) -> Rows[Any]:
        return self.focused if isinstance(self.focused, Rows) else self.pane.focus_target

    def body(self) -> Iterable[Widget]:
        return Bar(self._draw_tabs, ground="on-surface"), *self.panes, self._status, self._asking

    async def enter(self) -> None:
        """A run opens where it went wrong, else at the end of a long or live log."""
        run, logs = self.open_run.run, self.logs
        self.open_run.use_steps(await self.app.store.read(runs.steps, run))
        logs.rows.following = run.active
        await self._show(logs)
        if run.status in RETRYABLE:
            line = await self.app.store.read(failure_line, run)
            await logs.go_to_line(run.log_lines if line is None else line)
        elif run.log_lines > self.app.size.height - _ROWS_AROUND_PANE:
            await logs.go_to_line(run.log_lines)

    async def reload(self) -> None:
        before = self.open_run.run
        try:
            run = await self.app.store.read(runs.get, before.id)
        except NotFoundError:
            self.notify(f"Run {before.id} has been removed from the history.", severity="warning")
            return
        if run != before or run.active or self.pane.TELLS_OF_OTHERS:
            steps = await self.app.store.read(runs.steps, run)
            self.open_run.run = run
            self.open_run.use_steps(steps)
            await self._reload_pane()

    async def retime(self) -> None:
        await self._reload_pane()

    async def tick(self) -> None:
        if self.open_run.run.active:
            await self.reload()
            self.redraw()

    async def _reload_pane(self) -> None:
        run = self.open_run.run
        pending = run.status is Status.PENDING
        self._waiting = await waiting_for(self.app.store, run) if pending else ""
        async with self._reloading:
            self._counts = {pane: await pane.count() for pane in self.panes}
            await self.pane.reload()

    async def _show(self, pane: Pane, came_from: Pane | None = None) -> None:
        self.lookup.cancel()
        self._stop_asking()
        with self.app.batch_update():
            await pane.prepare()
            self.pane, self._came_from = pane, came_from
            await self._reload_pane()
            for other in self.panes:
                other.display = other is pane
            self.set_focus(pane.focus_target)
            self.redraw()

    async def redraw_status(self) -> None:
        self._status.redraw()

    def on_unmount(self) -> None:
        for pane in self.panes:
            pane.stop()

    def lookups(self) -> Iterable[Lookup]:
        return self.pane.filtering, self.lookup

    def chosen_run(self) -> Run:
        return self.open_run.run

    def chosen_call(self) -> int | None:
        return self.pane.chosen_call()

    def commands(self) -> Iterable[tuple[str, str]]:
        if self._filters():
            yield "Clear filters", "clear_filters"
        # Beside a body, these two keys have another meaning.
        yield "Export as a journal, HAR or Markdown", "on_run('export')"
        yield "Read the journal, step by step", "on_run('journal')"

    async def choose_line(self, index: int, line: LogLine) -> None:
        self.open_run.last_line = index
        if line.call:
            self.open_run.step = line.step
            await self._open_call(line.call)
        else:
            await self.action_open_step(line.step)

    async def action_open_step(self, number: int) -> None:
        self.open_run.step = number
        pane = self.query_one(PayloadsPane)
        pane.clear_filter()
        await self._show(pane, self.pane)

    async def action_open_call(self, n: int) -> None:
        self.open_run.step = None
        await self._open_call(n)

    async def _open_call(self, n: int) -> None:
        pane = self.query_one(TransactionsPane)
        pane.clear_filter()
        with self.app.batch_update():
            await self._show(pane, self.pane)
            await pane.go_to_call(n)

    async def action_open_line(self, index: int) -> None:
        await self.action_clear_filters()
        await self._show(self.logs, self.pane)
        await self.logs.go_to_line(index)

    async def action_choose_step(self) -> None:
        from runglass.tui.dialogs.picker import Choice, Picker

        async def chosen(number: int | None) -> None:
            self.open_run.step = number
            await self._show(self.pane)

        now = self.open_run.step
        choices: list[Choice[int | None]] = [Choice("all steps", None, current=now is None)]
        for number, step in self.open_run.steps.items():
            about, sign = f"{step.type} · {step.status}", status_icon(step.status)
            choices.append(Choice(step.name, number, about, number == now, sign))
        await Picker("Step", choices, chosen).open(self.app)

    async def action_show(self, place: int) -> None:
        await self._show(self.panes[place])

    async def action_next_tab(self, direction: int) -> None:
        await self.action_show((self.panes.index(self.pane) + direction) % len(self.panes))

    async def action_in_pane(self, action: str, *parameters: object) -> None:
        """For a click on something that the pane drew."""
        await self.app.run_action(("", action, parameters), self.pane)

    async def action_wrap(self) -> None:
        rows = self.pane.wrappable
        if rows is not None:
            rows.wrap, rows.left = not rows.wrap, 0
            await rows.repaint()

    def action_ask(self, question: str) -> None:
        self._question, self._asker = question, self._rows
        self._asking.display, self._status.display = True, False
        self.field.put("")
        self.set_focus(self.field)

    async def _answered(self) -> None:
        text, rows = self.field.value, self._asker or self._rows
        self._stop_asking()
        self.set_focus(rows)
        if self._question == "keep":
            await self.pane.keep(text)
        else:
            await self.lookup.run(self.app, find(rows, text))

    def _stop_asking(self) -> None:
        self._asking.display, self._status.display, self._asker = False, True, None

    def on_descendant_focus(self) -> None:
        if self._asker and self.focused is not self.field:
            self._stop_asking()

    async def action_find(self, backwards: bool) -> None:
        work = go_to_match(self._rows, backwards=backwards, here_too=False)
        await self.lookup.run(self.app, work)

    async def action_clear_filters(self) -> None:
        self.open_run.step = self.open_run.last_line = None
        for pane in self.panes:
            pane.clear_filter()
        await self._show(self.pane)

    async def action_escape(self) -> None:
        rows = self._asker or self._rows
        if self._asker:
            self._stop_asking()
            self.set_focus(rows)
        elif self.lookup.busy:
            self.lookup.cancel()
        elif rows.drag or (rows.needle and rows.needle != self.pane.kept):
            rows.drag, rows.needle = None, ""
            await rows.repaint()
        elif await self.pane.close_view():
            return
        elif self._came_from:
            await self._show(self._came_from)
        elif self._filters():
            await self.action_clear_filters()
        else:
            await self.app.action_back()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "find":
            return bool(self._rows.needle)
        if action == "wrap":
            return self.pane.wrappable is not None
        return super().check_action(action, parameters)

    def header(self, width: int) -> list[Line]:
        title = title_line(self.open_run.run, width - (_HOME_WIDTH if width >= 100 else 7))
        lines = [spread(title, self.home_label(width - width_of(title) - 3), width)]
        news = news_line(self.open_run.run, self._waiting)
        return [*lines, [Span("  "), *news]] if news and self.app.size.height >= 16 else lines

    def _filters(self) -> list[str]:
        open_run, query = self.open_run, self.logs.query_in_force
        in_force = []
        if open_run.step is not None:
            in_force.append(f"step: {open_run.step_name(open_run.step)}")
        if open_run.last_line is not None:
            in_force.append(f"up to line {open_run.last_line + 1:,}")
        if query.level is not Level.DEBUG:
            in_force.append(f"{query.level.word}s" + " and errors" * (query.level < Level.ERROR))
        if self.pane.kept:
            in_force.append(f"“{self.pane.kept}”")
        return in_force

    def _draw_tabs(self, width: int) -> list[Line]:
        counts = {pane.TAB: self._counts.get(pane) for pane in self.panes}
        in_force = self._filters() if self.is_mounted else []
        return tab_lines(counts, self.pane.TAB, in_force, width)

    def _draw_status(self, width: int) -> list[Line]:
        if not self.is_mounted:
            return [[]]
        left, right = self.pane.status()
        if self.lookup.busy:
            right = [Span("searching… Esc stops", "running")]
        return [spread(left, right, width) if right else left]
