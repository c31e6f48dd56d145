"""The history: every run, newest first."""

from collections.abc import Iterable
from functools import partial

from textual.binding import Binding
from textual.widget import Widget

from runglass.formats import words
from runglass.model.filters import Filter
from runglass.model.runs import Run
from runglass.model.status import Status
from runglass.store import history, runs
from runglass.tui.drawing.frames import rule
from runglass.tui.drawing.icons import status_look, status_words
from runglass.tui.drawing.runs import facts, origin, retry_news
from runglass.tui.drawing.spans import Line, Span, flowed, joined
from runglass.tui.jobs import import_ahead, imported
from runglass.tui.screens.filtered import FilteredPage, no_matches
from runglass.tui.screens.run_keys import RUN_KEYS, RunPage
from runglass.tui.screens.tab_page import TabPage
from runglass.tui.sources.history import History
from runglass.tui.tabs import RUN_SCREEN
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.filter_bar import FilterBar
from runglass.tui.widgets.run_list import RunList

_PAUSE_SECONDS = 0.1
_FIRST_STEPS = (
    ("runglass exec -- ./nightly.sh", "record any command"),
    ("runglass init", "write a first pipeline"),
    ("runglass import calls.har", "import a browser's calls"),
    ("runglass demo", "tour some sample runs"),
)
_NO_RUNS: list[Line] = [
    [Span("No runs yet", "bold")],
    [Span("Record one from another terminal, and it appears here at once.", "muted")],
    [],
    *([Span(f"  {command:<32}", "accent"), Span(does, "muted")] for command, does in _FIRST_STEPS),
]
_NO_MATCHES = no_matches("run")


class HistoryScreen(FilteredPage, TabPage, RunPage):
    BINDINGS = [
        *RUN_KEYS,
        Binding("r", "retry_selected", "retry selected", tooltip="Retry the selected runs"),
        Binding("R", "retry_matching", tooltip="Retry every failure that matches", show=False),
        Binding("slash", "filter", "filter", tooltip="Filter the runs"),
        Binding("t", "pick('status')", "status", tooltip="Filter by status"),
        Binding("i", "pick('env')", "environment", tooltip="Filter by environment"),
    ]
    GLOSSARY = [
        ("order", "Part of a pipeline's name, in any case, or a run's id"),
        ("status:failed,warnings", "Any of these; also env: pipeline: group: kind: trigger:"),
        ("env!=staging", "None of these"),
        ("since:2d until:today", "An age, a date like 2026-12-01, or a date and time"),
        ("is:unresolved", "Also resolved, active and retried"),
    ]

    rows: RunList

    def __init__(self) -> None:
        super().__init__()
        self.rows = RunList(opened=self._open, moved=self._follow_cursor)
        self.filter_bar = FilterBar(
            self._filter,
            self.to_list,
            self._count,
            {"env": "Environment", "status": "Status"},
        )
        self.filter_bar.statuses = status_words()
        self._details = Bar(self._draw_details, id="details")
        self._scores: dict[str, int | None] = {}
        self._seen: object = None
        self._waiting = ""
        self._is_browsing = False

    def body(self) -> Iterable[Widget]:
        return self.filter_bar, self.rows, self._details

    async def enter(self) -> None:
        if isinstance(self.rows.source, History):
            await self.reload()
        else:
            self.to_list()
            await self._filter(Filter())
            await self._learn_names()

    async def reload(self) -> None:
        await self._learn_names()
        await self.rows.reload()

    async def _learn_names(self) -> None:
        if (seen := await self.app.store.read(history.fingerprint)) != self._seen:
            self._seen, self._scores = seen, {}
            self.filter_bar.known = await self.app.store.read(history.known_values)

    async def tick(self) -> None:
        await self.rows.tick()

    def on_unmount(self) -> None:
        self.rows.stop()

    def chosen_run(self) -> Run | None:
        return self.rows.current

    async def _filter(self, wanted: Filter) -> None:
        self.rows.empty = _NO_RUNS if wanted == Filter() else _NO_MATCHES
        await self.rows.filter_by(wanted)
        self.redraw()

    async def _open(self, run: Run) -> None:
        await self.app.action_open_run(run.id)

    async def _follow_cursor(self) -> None:
        if run := self.rows.current:
            if run.name not in self._scores:
                score = await self.app.store.read(runs.score, run.name)
                self._scores[run.name] = score
            self._waiting = await self._awaited_by(run) if run.status is Status.PENDING else ""
        self._details.redraw()
        if self.rows.cursor and not self._is_browsing:
            # Whoever moves through the runs will open one. An explorer left alone stays small.
            self._is_browsing = True
            self.set_timer(_PAUSE_SECONDS, partial(import_ahead, RUN_SCREEN))

    async def _awaited_by(self, run: Run) -> str:
        from runglass.actions.runner_state import waiting_for

        return await waiting_for(self.app.store, run)

    def _count(self) -> str:
        source = self.rows.source
        if not isinstance(source, History):
            return ""
        if selected := self.rows.marked_count:
            return f"{selected:,} of {source.count:,} selected"
        if source.wanted == Filter():
            return words.count(source.total, "run")
        return f"{source.count:,} of {source.total:,}"

    def _draw_details(self, width: int) -> list[Line]:
        run = self.rows.current
        if not self.rows.source.count or self.app.size.height < 14:
            return []
        parts = facts(run, self._scores.get(run.name)) if run else []
        news = [*filter(None, [origin(run), *retry_news(run)])] if run else []
        if self._waiting:
            news.insert(0, [Span(f"waiting {self._waiting}", "warning")])
        # A fixed height, so that the list above never moves.
        height = 1 if width >= 150 else 2 if width >= 76 else 3
        rows = flowed(parts, width)
        if width >= 110 and self.app.size.height >= 30:
            # Here a reason shares its run's row, and is often cut short.
            reason = [Span(run.error, status_look(run.status))] if run and run.error else []
            rows, height = [reason, *rows] if reason else rows, height + 1
        return [rule(width, joined(news)), *[*rows, [], [], []][:height]]

    def offers(self, name: str, run: Run) -> bool:
        is_for_selection = self.rows.marked_count and name in ("retry", "rerun", "paused")
        return not is_for_selection and super().offers(name, run)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "retry_selected":
            return self.rows.marked_count > 0
        if action == "retry_matching":
            return self.rows.source.count > 0
        return super().check_action(action, parameters)

    async def action_retry_selected(self) -> None:
        bulk, marks = await imported("runglass.tui.dialogs.bulk_retry"), self.rows.marks
        if self.rows.everything:
            await bulk.ask_about_matching(
                self.app, self.rows.source.wanted, marks, self.rows.unmark
            )
        else:
            await bulk.BulkRetryDialog(marks, self.rows.unmark).open(self.app)

    async def action_retry_matching(self) -> None:
        bulk = await imported("runglass.tui.dialogs.bulk_retry")
        await bulk.ask_about_matching(self.app, self.rows.source.wanted, (), self.rows.unmark)


class NarrowedHistory(HistoryScreen):
    """The runs that another screen points to. The History tab keeps its own filter and place."""

    BINDINGS = [Binding("q", "leave", "back", tooltip="Go back")]
    place = "history"

    def __init__(self, terms: str) -> None:
        super().__init__()
        self._terms = terms

    async def enter(self) -> None:
        self.to_list()
        await self.filter_bar.put(self._terms)
        await (self._learn_names() if isinstance(self.rows.source, History) else super().enter())

    async def action_leave(self) -> None:
        await self.app.action_back()

    async def action_escape(self) -> None:
        if self.rows.marked_count or self.filter_bar.field.value not in (self._terms, ""):
            await super().action_escape()
        else:
            await self.app.action_back()
