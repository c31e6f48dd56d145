"""Operations: what became of each item, across all pipelines."""

import asyncio
from collections.abc import Iterable

from textual import events
from textual.binding import Binding
from textual.widget import Widget

from runglass.formats import words
from runglass.model import filters
from runglass.model.errors import InputError
from runglass.model.filters import Filter
from runglass.model.operations import ListedOperation, Outcome
from runglass.model.runs import Run
from runglass.store import history
from runglass.tui.drawing.frames import rule
from runglass.tui.drawing.spans import Line, Span, cell, flowed, hint, joined, wrapped
from runglass.tui.jobs import Job
from runglass.tui.screens.filtered import FilteredPage, no_matches
from runglass.tui.screens.run_keys import RUN_KEYS, RunPage
from runglass.tui.screens.tab_page import TabPage
from runglass.tui.sources.operations import Operations
from runglass.tui.widgets.canvas import Bar
from runglass.tui.widgets.filter_bar import FilterBar
from runglass.tui.widgets.table import DatedTable

MAX_SAVED = 1_000_000
"""A spreadsheet holds no more rows than about this."""

_OUTCOMES = {
    Outcome.PROCESSED: ("✓", "success"),
    Outcome.FAILED: ("✗", "error"),
    Outcome.NEEDS_REVIEW: ("!", "warning"),
    Outcome.WAITING: ("○", "muted"),
}
_NONE: list[Line] = [
    [Span("No operations yet", "bold")],
    [Span("Each item that a pipeline's step reads or writes outside is listed here.", "muted")],
    [],
    hint("5", "write or run a pipeline", "app.tab('Pipelines')"),
]
_NO_MATCHES = no_matches("operation")


class OperationList(DatedTable[ListedOperation]):
    def time_of(self, item: ListedOperation) -> int:
        return item.operation.time

    def cells(self, item: ListedOperation) -> tuple[str, ...]:
        run, operation = item.run, item.operation
        step, step_type = item.step or "", item.step_type or ""
        return str(run.id), run.name, step, step_type, operation.item, operation.outcome

    def draw(self, item: ListedOperation, index: int, width: int) -> list[Line]:
        operation, gap = item.operation, Span(" " * (1 + (width >= 110)))
        icon, look = _OUTCOMES[operation.outcome]
        number, name, step, step_type, label, outcome = self.column_widths(item)
        columns = [
            cell(operation.outcome.replace("_", " "), outcome * (width >= 100), look),
            cell(str(item.run.id), number, "muted", right=True),
            cell(item.run.name, min(name, max(10, width // 5))),
            cell(item.step or "", min(step, width // 7) * (width >= 60), "muted"),
            cell(item.step_type or "", step_type * (width >= 100), "muted"),
        ]
        unusual = operation.outcome is not Outcome.PROCESSED and width < 100
        error = operation.error_type or operation.outcome.replace("_", " ") * unusual
        detail = _detail(item)
        if error and f"→ {error}" in (operation.detail or ""):
            # The detail holds the error, so a narrow row shows only that part of it.
            said = detail[0].text
            start = said.find(f"→ {error}") + 2 if width < 100 else 0
            error, detail = "", [Span(said[start:], look, tip=said)]
        # An item with nothing after it may take the rest of the row.
        size = min(label, max(11, width // 7)) if error or operation.detail else 0
        columns.append(cell(operation.item, size) if size else Span(operation.item))
        return [
            [
                Span(f"{words.clock(operation.time)} " * (width >= 60), "muted"),
                Span(f"{icon} ", look, tip=operation.outcome),
                *(span for column in columns if column.text for span in (column, gap)),
                *joined([[Span(error, look)] * bool(error), detail], ": "),
            ]
        ]

    def text(self, item: ListedOperation) -> str:
        run, operation = item.run, item.operation
        where = f"Run {run.id} {run.name}, {item.step}" if item.step else f"Run {run.id} {run.name}"
        said = (operation.item, operation.outcome, operation.error_type, operation.detail)
        return f"{where}, {words.moment(operation.time)}: {': '.join(filter(None, said))}"


def _detail(listed: ListedOperation) -> Line:
    detail = listed.operation.detail
    return [Span(detail, "muted", tip=detail)] if detail else []


class OperationsScreen(FilteredPage, TabPage, RunPage):
    BINDINGS = [
        *(binding for binding in RUN_KEYS if binding.key != "s"),
        Binding("slash", "filter", "filter", tooltip="Filter the operations"),
        Binding("t", "pick('status')", "outcome", tooltip="Filter by outcome"),
        Binding("i", "pick('env')", tooltip="Filter by environment", show=False),
        Binding("s", "save", "save as CSV", tooltip="Save all that match as CSV"),
    ]
    GLOSSARY = [
        ("operation", "One item, handled by one step that reads or writes outside"),
        ("status:failed", "The outcome: ✓ processed, ✗ failed, ! needs_review or ○ waiting"),
        ("item:4821 error:timeout", "Part of the item's name; part of the error's type or text"),
        ("step:push type:http", "The step's name or type"),
        ("order since:7d", "The filters of the history work too"),
    ]

    rows: OperationList

    def __init__(self) -> None:
        super().__init__()
        self.rows = OperationList(opened=self._open, moved=self._follow_cursor)
        self.filter_bar = FilterBar(
            self._filter,
            self.to_list,
            self._count,
            {"env": "Environment", "status": "Outcome"},
            filters.OPERATION_CHOICES,
        )
        self.filter_bar.statuses = {
            outcome: Span(f"{icon} {outcome.replace('_', ' ')}", look)
            for outcome, (icon, look) in _OUTCOMES.items()
        }
        self._details = Bar(self._draw_details)
        self._saving = Job()
        self._behind = False
        self._visible = asyncio.Event()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        self._visible.set()

    def on_screen_suspend(self) -> None:
        self._visible.clear()

    def body(self) -> Iterable[Widget]:
        return self.filter_bar, self.rows, self._details

    async def enter(self) -> None:
        """Counted afresh, since imports and pruning change the past, unless a row is chosen."""
        self.to_list()
        self.filter_bar.known = await self.app.store.read(history.known_values)
        await (self.reload() if self.rows.cursor else self._filter(self.filter_bar.wanted))

    async def reload(self) -> None:
        self._behind = True
        await self.tick()

    async def tick(self) -> None:
        source = self.rows.source
        if self._behind and isinstance(source, Operations) and not self.lookup.busy:
            self._behind = False
            self.lookup.start(self.app, self._refresh(source))
            await self.lookup.wait()

    def chosen_run(self) -> Run | None:
        return self.rows.current.run if self.rows.current else None

    def chosen_call(self) -> int | None:
        return self.rows.current.operation.call if self.rows.current else None

    def offers(self, name: str, run: Run) -> bool:
        return bool(self.chosen_call()) if name.endswith("curl") else super().offers(name, run)

    async def _filter(self, wanted: Filter) -> None:
        await self.lookup.run(self.app, self._list(Operations(self.app.store, wanted)))

    async def _list(self, source: Operations) -> None:
        await source.count_on()
        self.rows.empty = _NONE if source.wanted == Filter() else _NO_MATCHES
        await self.rows.show(source)
        self.lookup.found()
        while not source.counted:
            self.redraw()
            await self._visible.wait()  # The count would hold up the screen that is on show.
            await source.count_on()
        await self.rows.settle()

    async def _refresh(self, source: Operations) -> None:
        rows = self.rows
        if (moved := await source.refresh(lambda: rows.cursor)) is None:
            return
        if rows.cursor:
            rows.view.shift(moved)
        await rows.repaint()

    async def _open(self, listed: ListedOperation) -> None:
        from runglass.tui.screens.run.landing import open_work

        await open_work(self.app, listed.run, listed.operation.step, listed.operation.call)

    async def _follow_cursor(self) -> None:
        self._details.redraw()

    def _count(self) -> str:
        source = self.rows.source
        if not isinstance(source, Operations) or (self.lookup.busy and not source.counted):
            return f"counting… {source.count:,}"
        return words.count(source.count, "operation")

    def _draw_details(self, width: int) -> list[Line]:
        if not (listed := self.rows.current) or self.app.size.height < 16:
            return []
        run, operation = listed.run, listed.operation
        about = (
            f"run {run.id} {run.title}",
            run.environment,
            listed.step and f"{listed.step_type} step {listed.step}",
            "a write" if operation.is_write else None,
            operation.call and f"call {operation.call}",
        )
        look = _OUTCOMES[operation.outcome][1]
        outcome = operation.outcome.replace("_", " ")
        said = [Span(text, look) for text in (outcome, operation.error_type) if text]
        parts = [[Span(operation.item, "bold")], *([span] for span in said), _detail(listed)]
        # A fixed height, so that the list above never moves.
        return [
            rule(width),
            flowed(([Span(fact, "muted")] for fact in about if fact), width)[0],
            *[*wrapped(joined(parts), width), []][:2],
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "save":
            return self.rows.source.count > 0
        return super().check_action(action, parameters)

    async def action_save(self) -> None:
        await self._saving.run(self.app, self._save(self.filter_bar.wanted))

    async def _save(self, wanted: Filter) -> None:
        from runglass.actions import operations
        from runglass.tui.dialogs.save import SaveDialog

        parts, saved = [operations.csv_heading()], 0
        async for page in operations.matching_operations(self.app.store, wanted):
            if max(saved := saved + len(page), self.rows.source.count) > MAX_SAVED:
                raise InputError(
                    f"That is over {MAX_SAVED:,} operations",
                    "Narrow the filter, or use runglass ops --csv.",
                )
            parts.append(await asyncio.to_thread(operations.csv_rows, page))
            self.notify(f"Reading {saved:,} of {self.rows.source.count:,}… Esc stops")
        self.tell([])
        if self.app.screen is self:
            what = words.count(saved, "operation")
            await SaveDialog(what, b"".join(parts), "operations.csv").open(self.app)

    async def action_escape(self) -> None:
        if self._saving.busy:
            self._saving.cancel()
        else:
            await self.action_clear_filters()
