"""The dashboard: how a period went. Choosing anything opens the history with that filter."""

import time
from collections.abc import Iterable
from datetime import timedelta
from functools import partial

from textual import events
from textual.binding import Binding
from textual.widget import Widget

from runglass.config import looks
from runglass.formats import words
from runglass.insight import news, stats
from runglass.model import filters, times
from runglass.model.filters import Filter
from runglass.model.stats import Look, News, Stats
from runglass.store import history
from runglass.tui.drawing import chart, dashboard
from runglass.tui.drawing.dashboard import Entry
from runglass.tui.drawing.spans import Line, Span, first_to_fit, hint, joined
from runglass.tui.jobs import from_thread
from runglass.tui.screens.filtered import FilteredPage
from runglass.tui.screens.tab_page import TabPage
from runglass.tui.sources.base import Held
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.filter_bar import FilterBar
from runglass.tui.widgets.rows import Rows

_PERIODS = (1, 7, stats.DEFAULT_DAYS, 90, 365)
_LEAST_REST_SECONDS = 1.0


class _Entries(Rows[Entry]):
    BINDINGS = [
        Binding("enter", "open", "runs", tooltip="Open the history with this filter"),
        Binding("left,h,}", "screen.shift(-1)", "day", tooltip="The day before, in the chart"),
        Binding("right,l,{", "screen.shift(1)", tooltip="The day after", show=False),
    ]
    OPENS_ON_CLICK = True

    def draw(self, item: Entry, index: int, width: int) -> list[Line]:
        return [item.line]

    def heading(self, item: Entry, previous: Entry | None, width: int) -> Line | None:
        return None if previous and previous.section == item.section else item.section


class DashboardScreen(FilteredPage, TabPage):
    BINDINGS = [
        Binding("slash", "filter", "filter", tooltip="Filter the runs, or give any period"),
        Binding("p", "period", "period", tooltip="Choose a period"),
        Binding("i", "pick('env')", "environment", tooltip="Filter by environment"),
    ]
    GLOSSARY = [
        ("success", "Of the runs that succeeded, had warnings, failed or were stopped"),
        ("median, p95", "Half of those runs, and 95 in 100, took no longer than this"),
        ("score", "The share of time not lost to failures or attempts, in the last 100 runs"),
        ("since:2026-11-01", "With until:, any period. The filters of the history all work"),
    ]

    rows: _Entries

    def __init__(self) -> None:
        super().__init__()
        self.rows = _Entries(opened=self._open)
        self.filter_bar = FilterBar(self._filter, self.to_list, self._state, {"env": "Environment"})
        self._chart = Bar(self._draw_chart)
        self._stats: Stats | None = None
        self._news: News | None = None
        self._last_look: Look | None = None
        self._unseen_look: Look | None = None
        """Of figures that were counted while another screen was on show."""
        self._columns: list[chart.Column] = []
        self._days_back = 0
        self._progress: float | None = None
        self._wanted, self._terms = Filter(), ""
        """The filter that the figures on show are of."""
        self._seen: object = None
        self._rested_at = 0.0

    def body(self) -> Iterable[Widget]:
        return self.filter_bar, self._chart, self.rows

    async def enter(self) -> None:
        self.to_list()
        if self._stats is None and not self.lookup.busy:
            # What is new stays on show for as long as the explorer is open.
            self._last_look = looks.last(self.app.store.home)
            await self._filter(self.filter_bar.wanted)
        else:
            self._seen = None  # Resolving a problem changes no fingerprint.
            await self.tick()

    async def tick(self) -> None:
        if self.lookup.busy or time.monotonic() < self._rested_at:
            return
        if await self._fingerprint() != self._seen:
            self.lookup.start(self.app, self._count(self._wanted, self._terms))

    async def _fingerprint(self) -> object:
        return await self.app.store.read(history.fingerprint), times.local_day(times.now())

    async def _filter(self, wanted: Filter) -> None:
        self._progress, self._days_back = 0.0, 0
        await self.lookup.run(self.app, self._count(wanted, self.filter_bar.field.value))

    async def _count(self, wanted: Filter, terms: str) -> None:
        began = time.monotonic()
        self._seen, look = await self._fingerprint(), await self.app.store.read(news.look)
        self.filter_bar.known = await self.app.store.read(history.known_values)
        report = from_thread(self._show_progress)
        preview = from_thread(partial(self._show_days, terms))
        scan, last = self.app.store.scan_apart, self._last_look
        found = await scan("dashboard", stats.statistics, wanted, report, preview)
        self._news = await scan("dashboard", news.since, wanted, last) if last else None
        self._stats, self._wanted, self._terms, self._progress = found, wanted, terms, None
        self._rested_at = time.monotonic() + max(
            _LEAST_REST_SECONDS, 10 * (time.monotonic() - began)
        )
        self._unseen_look = look if wanted == Filter() else None
        self._remember_look()
        await self._lay_out()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        self._remember_look()

    def _remember_look(self) -> None:
        if self._unseen_look and self.is_active:
            looks.remember(self.app.store.home, self._unseen_look)
            self._unseen_look = None

    def _show_days(self, terms: str, days: Stats) -> None:
        """The first time, the chart need not wait for the figures beneath it."""
        if self._stats is None and self.is_attached and terms == self.filter_bar.field.value:
            self._stats, self._wanted, self._terms = days, self.filter_bar.wanted, terms
            self.call_later(self._lay_out)
            self.call_later(self.lookup.found)

    def _show_progress(self, share: float) -> None:
        # Each redraw takes time from the count itself.
        if self._progress is not None and self.is_attached and share - self._progress >= 0.2:
            self._progress = share
            self.redraw()

    async def on_resize(self) -> None:
        await self._lay_out()

    async def _lay_out(self) -> None:
        if not (found := self._stats):
            return
        width, entries = self.app.size.width - 3, list[Entry]()
        self._columns = chart.columns(found, width) if found.total.runs else []
        if self._columns:
            self._days_back = min(self._days_back, len(self._columns) - 1)
            entries.append(dashboard.day_entry(self._columns[-1 - self._days_back], width))
            entries += dashboard.news_entries(self._news, width) if self._news else ()
            entries += dashboard.problem_entries(found, width)
            entries += dashboard.pipeline_entries(found, width) if found.pipelines else ()
        self.rows.empty = [
            [Span("No runs in this period", "bold")],
            [Span("Outcomes by day, top problems and each pipeline's figures go here.", "muted")],
            [],
            hint("p", "choose another period", "screen.period"),
            hint("Esc", "clear filters", "screen.clear_filters") * bool(self._terms),
        ]
        if self.rows.cursor and (chosen := self.rows.current):
            same = (n for n, entry in enumerate(entries) if entry.filter == chosen.filter)
            self.rows.view.cursor = next(same, self.rows.cursor), 0
        await self.rows.show(Held(entries), None)
        self.redraw()

    def _state(self) -> str:
        return "" if self._progress is None else f"counting… {self._progress:.0%}"

    def _draw_chart(self, width: int) -> list[Line]:
        if not (found := self._stats) or not self._columns:
            return []
        first, last = chart.period(found)
        days = (last - first).days + 1
        span = f"{days:,} days" if days > 1 else self._columns[0].label
        rate = words.percentage(found.total.success_rate)
        period = Span(f"{span} ▾  ", "bold", "screen.period")
        counts = [period, *dashboard.outcome_counts(found.total, width - len(period.text))]
        success = [Span(f"{rate} success")] * bool(rate)
        lines = [first_to_fit(width, joined([counts, success]), counts)]
        if (height := min(10, (self.app.size.height - 4) // 5)) >= 3:
            chosen = len(self._columns) - 1 - self._days_back
            lines += chart.chart(self._columns, chosen, width, height)
        return lines

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return (
            bool(self._columns) if action == "shift" else super().check_action(action, parameters)
        )

    async def action_shift(self, direction: int) -> None:
        self._days_back = max(0, self._days_back - direction)
        await self.rows.go(0)
        await self._lay_out()

    async def action_column(self, number: int) -> None:
        self._days_back = len(self._columns) - 1 - number
        await self._lay_out()
        await self._open(dashboard.day_entry(self._columns[number], self.size.width))

    async def action_period(self) -> None:
        from runglass.tui.dialogs.picker import Choice, Picker

        async def chosen(days: int) -> None:
            first = today - timedelta(days - 1)
            since = [] if days == stats.DEFAULT_DAYS else [first.isoformat()]
            open_ended = filters.with_values(self.filter_bar.field.value, "until", ())
            await self.filter_bar.put(filters.with_values(open_ended, "since", since))

        today, shown = times.local_day(times.now()), self._stats and chart.period(self._stats)
        choices = [
            Choice(
                f"the last {n} days" if n > 1 else "today",
                n,
                current=shown == (today - timedelta(n - 1), today),
            )
            for n in _PERIODS
        ]
        await Picker("Period", choices, chosen).open(self.app)

    async def _open(self, entry: Entry) -> None:
        terms, period = self._terms, ""
        if not entry.in_period:
            terms = filters.with_values(filters.with_values(terms, "since", ()), "until", ())
        elif self._stats and self._wanted.since is None and not entry.filter.startswith("since:"):
            period = f"since:{times.local_day(self._stats.since)}"
        await self.app.open_history(" ".join(filter(None, (terms.strip(), entry.filter, period))))
