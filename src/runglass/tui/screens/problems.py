"""Problems: failures grouped by their cause, or by the remote host that they met."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.widget import Widget

from runglass.formats import words
from runglass.insight.problems import problems, runs_of
from runglass.model import filters
from runglass.model.filters import Filter
from runglass.model.problems import Problem
from runglass.model.runs import Run
from runglass.store import failures, history, runs
from runglass.store.sql import Sql
from runglass.tui.drawing.frames import rule
from runglass.tui.drawing.problems import problem_details, problem_rows
from runglass.tui.drawing.spans import Line, Span, hint
from runglass.tui.jobs import Job, imported
from runglass.tui.screens.filtered import FilteredPage, no_matches
from runglass.tui.screens.run_keys import RunPage
from runglass.tui.screens.tab_page import TabPage
from runglass.tui.sources.base import Held
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.filter_bar import FilterBar
from runglass.tui.widgets.rows import Rows

if TYPE_CHECKING:
    from runglass.actions.group_retry import GroupRetry

MAX_LISTED = 500

_REST_SECONDS = 2.0
_NONE: list[Line] = [
    [Span("✓ ", "success"), Span("No problems", "bold")],
    [Span("Runs that fail are grouped here by their cause.", "muted")],
    [],
    hint("1", "see every run", "app.tab('History')"),
]
_NO_MATCHES = no_matches("failure")
_NO_HOSTS: list[Line] = [
    [Span("No run has failed on a call to a remote host", "bold")],
    [],
    hint("b", "group by cause", "screen.regroup(False)"),
]


def _latest_run_and_advice(sql: Sql, problem: Problem) -> tuple[Run | None, str]:
    from runglass.insight.advice import advice_for
    from runglass.insight.failure import failure_of

    for run in runs.get_many(sql, [problem.last_run]):
        return run, " ".join(advice_for(sql, failure_of(sql, run)))
    return None, ""


class ProblemList(Rows[Problem]):
    BINDINGS = [Binding("enter", "open", "runs", tooltip="List its runs in the history")]

    def draw(self, item: Problem, index: int, width: int) -> list[Line]:
        return problem_rows(item, width)

    def text(self, item: Problem) -> str:
        seen = f"{words.moment(item.first_seen)} to {words.moment(item.last_seen)}"
        where = f"{words.count(item.runs, 'run')} of {', '.join(item.pipelines)}"
        return f"{item.cause} ({where}, {seen}, {item.state})"


class ProblemsScreen(FilteredPage, TabPage, RunPage):
    BINDINGS = [
        Binding("o", "on_run('open')", "latest", tooltip="Open its latest run"),
        Binding("r", "retry_all", "retry all", tooltip="Retry its runs: one trial, then the rest"),
        Binding("x", "stop_retrying", "stop", tooltip="Start no more of these retries"),
        Binding("M", "resolve_all", "resolve", tooltip="Mark its runs as resolved, with a note"),
        Binding("b", "regroup(True)", "by host", tooltip="Group by remote host"),
        Binding("b", "regroup(False)", "by cause", tooltip="Group by cause"),
        Binding("d", "on_run('compare')", "compare", tooltip="Compare its latest run"),
        Binding("c", "on_run('curl')", "curl", tooltip="Copy its latest failed call as curl"),
        Binding("I", "on_run('note')", tooltip="Copy an incident note", show=False),
        Binding("slash", "filter", "filter", tooltip="Filter the failures"),
        Binding("i", "pick('env')", tooltip="Filter by environment", show=False),
    ]
    GLOSSARY = [
        ("ongoing", "A pipeline that it hit has not succeeded since"),
        ("recovered", "Each has succeeded since, but the failed runs' own work is not done"),
        ("resolved", "Each run was retried with success, or marked as resolved"),
        ("order since:7d", "The filters of the history work here too"),
    ]

    rows: ProblemList

    def __init__(self) -> None:
        super().__init__()
        self.rows = ProblemList(opened=self._open, moved=self._follow_cursor)
        self.rows.empty = [[Span("Grouping the failures…", "muted")]]
        self.filter_bar = FilterBar(self._filter, self.to_list, self._count, {"env": "Environment"})
        self._details = Bar(self._draw_details)
        self._by_host = self._behind = self._has_more = False
        self._grouping = True
        """The list on show is not yet the one that was asked for."""
        self._loaded_at = 0.0
        self._seen: object = None
        self._latest: tuple[Run | None, str] = None, ""
        self._retrying = Job()
        self._group: GroupRetry | None = None

    def body(self) -> Iterable[Widget]:
        return self.filter_bar, self.rows, self._details

    async def enter(self) -> None:
        self.to_list()
        self.filter_bar.known = await self.app.store.read(history.known_values)
        await self.lookup.run(self.app, self._load(stay=True))

    async def reload(self) -> None:
        """A run's end shows at once. Any other write, such as a log line, can wait."""
        self._behind = True
        if await self.app.store.read(history.fingerprint) != self._seen:
            self._loaded_at = 0
        await self.tick()

    async def tick(self) -> None:
        is_due = self._behind and time.monotonic() - self._loaded_at >= _REST_SECONDS
        if is_due and not self.lookup.busy:
            self.lookup.start(self.app, self._load(stay=True))
            await self.lookup.wait()

    def chosen_run(self) -> Run | None:
        return self._latest[0]

    async def _filter(self, wanted: Filter) -> None:
        self._grouping = True
        self.redraw()
        await self.lookup.run(self.app, self._load(stay=False))
        await self.lookup.wait()

    async def _load(self, *, stay: bool) -> None:
        store, wanted, rows = self.app.store, self.filter_bar.wanted, self.rows
        if not self._grouping:
            self.lookup.found()
        self._behind, self._seen = False, await store.read(history.fingerprint)
        found = await store.scan(problems, wanted, MAX_LISTED + 1, by_host=self._by_host)
        self._loaded_at, self._has_more = time.monotonic(), len(found) > MAX_LISTED
        self._grouping = False
        rows.empty = _NO_MATCHES if wanted != Filter() else _NO_HOSTS if self._by_host else _NONE
        keys = [problem.filter for problem in found[:MAX_LISTED]]
        if stay and rows.current and rows.current.filter in keys:
            rows.view.cursor = keys.index(rows.current.filter), 0
        await rows.show(Held(found[:MAX_LISTED]), None if stay else 0)

    async def _follow_cursor(self) -> None:
        problem = self.rows.current
        latest = (
            await self.app.store.read(_latest_run_and_advice, problem) if problem else (None, "")
        )
        if problem is self.rows.current:
            self._latest = latest
            self._details.redraw()

    async def _open(self, problem: Problem) -> None:
        key, value = ("problem", problem.id) if problem.id else ("remote", problem.remote)
        terms = filters.with_values(self.filter_bar.field.value, key, [str(value)])
        await self.app.open_history(terms)

    def _count(self) -> str:
        if self._grouping:
            return "grouping…"
        counted = words.count(self.rows.source.count, "host" if self._by_host else "problem")
        return f"first {counted}" if self._has_more else counted

    def _draw_details(self, width: int) -> list[Line]:
        if not (problem := self.rows.current) or self.app.size.height < 16:
            return []
        news: Line = []
        if group := self._group:
            said = f"retrying: {group.succeeded:,} succeeded, {group.running:,} running,"
            news = [Span(f"{said} {len(group.waiting):,} to go", "running")]
        return [
            rule(width, news),
            *problem_details(problem, self._latest[1], width, 5 if width < 150 else 4),
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("retry_all", "resolve_all"):
            return bool(self.rows.current and self.rows.current.unresolved and not self._group)
        if action == "regroup":
            return parameters != (self._by_host,)
        if action == "stop_retrying":
            return self._group is not None
        return super().check_action(action, parameters)

    async def run_open(self, run: Run) -> None:
        await self.app.action_open_run(run.id)

    async def action_regroup(self, by_host: bool) -> None:
        self._by_host = by_host
        await self._filter(self.filter_bar.wanted)

    async def action_resolve_all(self) -> None:
        if problem := self.rows.current:
            wanted = runs_of(problem, self.filter_bar.wanted)
            if ids := await self.app.store.scan(failures.unresolved, wanted):
                resolve = await imported("runglass.tui.dialogs.resolve")
                await resolve.ResolveDialog(ids, problem.cause).open(self.app)
                self._loaded_at = 0

    async def action_retry_all(self) -> None:
        from runglass.tui.dialogs.question import ask_consent

        group_retry = await imported("runglass.actions.group_retry")
        if not (problem := self.rows.current):
            return
        group = await group_retry.prepare(self.app.store, runs_of(problem, self.filter_bar.wanted))
        if not group.waiting:
            self.notify("Each of its unresolved runs has been retried. Look at those retries.")
            return
        if len(group.waiting) == 1:
            await self.app.action_retry(group.waiting[0])
            return

        def agreed() -> None:
            self._group = group
            self._retrying.start(self.app, self._carry_out(group))

        plan = (
            "The oldest goes first, as a trial. If it succeeds, the rest follow a few at a time,"
            " and stop at the first that doesn't."
        )
        limits = (
            "A run that might repeat a write is left out, to be retried by itself."
            " Leaving the explorer stops those that have not started."
        )
        lines = [
            [Span(words.shorten(problem.cause, 200))],
            [],
            [Span(plan)],
            [Span(limits, "muted")],
        ]
        heading = f"Retry {words.count(len(group.waiting), 'run')}"
        await ask_consent(self.app, heading, lines, "Retry", agreed)

    async def _carry_out(self, group: "GroupRetry") -> None:
        from runglass.actions import group_retry

        try:
            await group_retry.carry_out(self.app.store, group, lambda _: self._details.redraw())
        finally:
            self._group = None
        troubled = group.relapse or group.left_out
        told = " ".join([group.outcome(), *list(group.left_out.values())[:1]])
        self.app.notify(told, severity="warning" if troubled else "information")

    def action_stop_retrying(self) -> None:
        self._retrying.cancel()
        self.notify("No more retries are started. Those that are running go on.")
