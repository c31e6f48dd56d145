"""Search everything: one text, across all runs."""

import asyncio
from collections.abc import Iterable

from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget

from runglass.formats import words
from runglass.formats.needle import Needle
from runglass.model.errors import InputError
from runglass.model.filters import Filter
from runglass.model.runs import Run
from runglass.model.search import Hit, Match, Mode, Results
from runglass.store import history, indexer, transactions
from runglass.store.search import search
from runglass.tui.drawing.frames import alternative, empty_state, rule
from runglass.tui.drawing.icons import status_icon
from runglass.tui.drawing.spans import Line, Span, cell, hint, joined, width_of, wrapped
from runglass.tui.jobs import from_thread
from runglass.tui.screens.filtered import FilteredPage
from runglass.tui.screens.run_keys import RUN_KEYS, RunPage
from runglass.tui.sources.base import Held
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.field import Field
from runglass.tui.widgets.filter_bar import FilterBar
from runglass.tui.widgets.table import DatedTable

MAX_HITS = 1000

_MODES = {Mode.WORDS: "whole words", Mode.PARTS: "parts of words", Mode.REGEX: "regex"}
_WELCOME: list[Line] = [
    [Span("Paste an order number, an e-mail address or an error's text", "bold")],
    [Span("It is found in every run, log line, payload, call and operation.", "muted")],
]


def _marked(match: Match) -> Line:
    return [Span(match.before), Span(match.text, "found"), Span(match.after)]


class HitList(DatedTable[Hit]):
    def time_of(self, item: Hit) -> int:
        return item.time

    def cells(self, item: Hit) -> tuple[str, ...]:
        return str(item.run.id), item.run.name, item.step_name or "", item.label

    def draw(self, item: Hit, index: int, width: int) -> list[Line]:
        number, name, step, label = self.column_widths(item)
        row = [
            Span(f"{words.clock(item.time)} " * (width >= 60), "muted"),
            status_icon(item.run.status),
            Span(f" {item.run.id:>{number}} ", "muted"),
            cell(item.run.name, min(name, width // 5)),
            *([Span(" "), cell(item.step_name or "", min(step, 16), "muted")] * (width >= 100)),
            Span(f" {item.label:<{label}}  ", "accent"),
        ]
        room = width - width_of(row)
        lead = max(
            room - len(item.match.text + item.match.after), (room - len(item.match.text)) // 3
        )
        return [row + _marked(item.match.led_by(max(1, lead)))]

    def text(self, item: Hit) -> str:
        where = f"Run {item.run.id} {item.run.name}, {item.label}, {words.moment(item.time)}"
        return f"{where}: {item.match.excerpt}"


class _Question(Horizontal):
    DEFAULT_CSS = "_Question { height: 1; } _Question #sign { width: 3; }"
    BINDINGS = [
        Binding("enter", "screen.submit", "search", priority=True),
        Binding("tab", "screen.next_mode", "how to match", tooltip="Words, parts or regex"),
        Binding("down", "screen.results", "to the list"),
    ]


class SearchScreen(FilteredPage, RunPage):
    BINDINGS = [
        *RUN_KEYS,
        Binding("e", "failure(1)", "next failure", tooltip="Next match in a failed call"),
        Binding("E", "failure(-1)", tooltip="Previous match in a failed call", show=False),
        Binding("S", "search", "search", tooltip="Change what is searched for"),
        Binding("slash", "filter", "filter", tooltip="Search only some runs"),
        Binding("m", "next_mode", "how to match", tooltip="Whole words, parts of words or regex"),
    ]
    GLOSSARY = [
        ("whole words", "In any case, and quick. 4821937 is also found in ORD4821937"),
        ("parts of words, regex", "These read everything, newest first; a filter shortens that"),
        ("order since:2d", "The filter is that of the history, and chooses runs"),
    ]

    rows: HitList

    def __init__(self) -> None:
        super().__init__()
        self.field = Field(self.action_submit, "text to find")
        self.rows = HitList(opened=self._open, moved=self._follow_cursor)
        self.rows.empty = _WELCOME
        self.filter_bar = FilterBar(self._filter, self.to_list, self._count, {})
        self.filter_bar.field.placeholder = "in all runs"
        self._details = Bar(self._draw_details)
        self._mode = Mode.WORDS
        self._results: Results | None = None
        self._asked = ""

    def header(self, width: int) -> list[Line]:
        return [self.title_row([Span("Search everything", "bold")], width)]

    def body(self) -> Iterable[Widget]:
        sign = Bar(lambda _: [[Span("›", "accent bold", "screen.search")]], id="sign")
        question = _Question(sign, self.field, Bar(self._draw_mode, snug=True))
        return question, self.filter_bar, self.rows, self._details

    async def enter(self) -> None:
        self.set_focus(self.field)
        # In the search's own lane, whose connection is then open before the text is typed.
        self.filter_bar.known = await self.app.store.scan_apart(self._lane, history.known_values)
        self.app.spawn(indexer.start_if_due(self.app.store))

    @property
    def _lane(self) -> str:
        """A hit can be opened while the search goes on, and another search begun from there."""
        return f"search {self.app.screen_stack.index(self)}"

    def chosen_run(self) -> Run | None:
        return self.rows.current.run if self.rows.current else None

    def chosen_call(self) -> int | None:
        return self.rows.current.call if self.rows.current else None

    async def run_curl(self, run: Run, *, with_secrets: bool = False) -> None:
        # Only a call that holds the text will do: the one that failed may be about another order.
        if self.chosen_call() is None:
            calls = [row for row, hit in enumerate(self._hits) if hit.run.id == run.id and hit.call]
            if not calls:
                raise InputError(f"No call of run {run.id} holds this", "Try another run's match.")
            await self.rows.go(calls[0])
        await super().run_curl(run, with_secrets=with_secrets)

    @property
    def _hits(self) -> list[Hit]:
        return self._results.hits[::-1] if self._results else []

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "failure":
            return self.rows.current is not None
        return super().check_action(action, parameters)

    async def action_failure(self, direction: int) -> None:
        hits, start = self._hits, self.rows.cursor
        for steps in range(1, len(hits) + 1):
            hit = hits[row := (start + steps * direction) % len(hits)]
            if hit.call:
                call = await self.app.store.read(transactions.get, hit.run.id, hit.call, 0)
                if call.failed:
                    await self.rows.go(row)
                    return
        self.notify("No call that holds this has failed.")

    def action_search(self) -> None:
        self.set_focus(self.field)
        self.field.select_all()

    def action_results(self) -> None:
        self.to_list()

    async def action_next_mode(self) -> None:
        modes = list(Mode)
        self._mode = modes[(modes.index(self._mode) + 1) % len(modes)]
        if self.focused is not self.field:
            await self._start()

    async def action_submit(self) -> None:
        if await self._start():
            self.to_list()

    async def action_escape(self) -> None:
        if self.lookup.busy:
            self.lookup.cancel()
            self.rows.empty = [[Span("Stopped before anything was found", "bold")]]
            self.rows.redraw()
        elif self.filter_bar.field.value:
            await self.action_clear_filters()
        else:
            await self.app.action_back()

    async def _filter(self, _: Filter) -> None:
        await self._start()

    async def _start(self) -> bool:
        self.lookup.cancel()
        self._asked, self._results, needle = self.field.value, None, None
        self.rows.empty = _WELCOME
        try:
            if self._asked.strip():
                needle = Needle(self._asked, self._mode)
                self.rows.empty, self._results = (
                    [[Span("Searching…", "muted")]],
                    Results(progress=0),
                )
        except InputError as error:
            self.rows.empty = [[Span(f"✗ {error}", "error")]]
        self.rows.reset_columns()
        await self.rows.show(Held())
        if needle:
            await self.lookup.run(self.app, self._search(needle, self.filter_bar.wanted))
        return needle is not None

    async def _search(self, needle: Needle, wanted: Filter) -> None:
        news: asyncio.Queue[Results] = asyncio.Queue()
        report = from_thread(news.put_nowait)

        async def show_news() -> None:
            while True:
                await self._show(await news.get())

        showing = self.app.spawn(show_news())
        try:
            results = await self.app.store.scan_apart(
                self._lane, search, needle, wanted, MAX_HITS, report
            )
        except InputError as error:
            self.rows.empty = [[Span(f"✗ {error}", "error")]]
            self.rows.redraw()
            raise
        finally:
            showing.cancel()
        self.rows.empty = self._nothing_found(wanted)
        await self._show(results)

    async def _show(self, results: Results) -> None:
        rows, hits = self.rows, results.hits[::-1]
        if rows.cursor and (chosen := rows.current):
            place = sum(hit.position > chosen.position for hit in hits)
            rows.view.shift(place - rows.cursor)
        self._results = results
        await rows.show(Held(hits), None)
        if hits:
            self.lookup.found()
        self.redraw()

    def _nothing_found(self, wanted: Filter) -> list[Line]:
        hints: list[Line] = []
        if self._mode is Mode.WORDS:
            hints.append(hint("m", "also look inside words", "screen.next_mode"))
        if wanted != Filter():
            hints.append(hint("Esc", "search all runs", "screen.clear_filters"))
        return empty_state(f"Nothing holds “{self._asked}”", *hints)

    async def _open(self, hit: Hit) -> None:
        from runglass.tui.screens.run.landing import open_hit

        await open_hit(self.app, hit)

    async def _follow_cursor(self) -> None:
        self._details.redraw()

    def _count(self) -> str:
        if not (results := self._results):
            return ""
        found = words.count(len(results.hits), "match", "matches")
        if results.progress < 1:
            state = "searching, Esc stops" if self.lookup.busy else "stopped"
            return f"{found} · {results.progress:.0%} · {state}"
        if not results.hits:
            return found
        runs = words.count(len({hit.run.id for hit in results.hits}), "run")
        return f"the newest {found}" if results.more else f"{found} in {runs}"

    def _draw_mode(self, width: int) -> list[Line]:
        def mode(one: Mode) -> Line:
            action = f"screen.use_mode({one.value!r})"
            return alternative(_MODES[one], action, chosen=one is self._mode)

        if self.app.size.width >= 110:
            return [joined(map(mode, Mode))]
        return [[Span(f"{_MODES[self._mode]} ▾", "accent", "screen.next_mode")]]

    async def action_use_mode(self, name: str) -> None:
        self._mode = Mode(name)
        await self.action_submit()

    def _draw_details(self, width: int) -> list[Line]:
        if self.app.size.height < 16:
            return []
        if not (hit := self.rows.current):
            return [[], [], [], []]
        run, step = hit.run, hit.step_name and f"step {hit.step_name}"
        about = (f"run {run.id} {run.title}", run.environment, run.status, step, hit.label)
        facts = joined([Span(fact, "muted")] for fact in about if fact)
        # A fixed height, so that the list above never moves.
        excerpt = [*wrapped(_marked(hit.match), width), [], []][:2]
        return [rule(width), facts, *excerpt]
