"""Runs, grouped by day."""

from collections.abc import Awaitable, Callable
from datetime import date

from textual import events
from textual.binding import Binding

from runglass.model import times
from runglass.model.filters import Filter
from runglass.model.runs import Run
from runglass.model.status import EXECUTING, RETRYABLE, Status
from runglass.tui.drawing import runs as drawing
from runglass.tui.drawing.spans import Line, Span
from runglass.tui.jobs import BLINK_SECONDS, Job
from runglass.tui.sources.history import History
from runglass.tui.widgets.marking import MarkedRows


class RunList(MarkedRows[Run]):
    BINDINGS = [
        Binding("e", "failure(False)", "next failure", tooltip="Next failure"),
        Binding("E", "failure(True)", tooltip="Previous failure", show=False),
        Binding("}", "day(False)", tooltip="The day before", show=False),
        Binding("{", "day(True)", tooltip="The start of this day, or the day after", show=False),
    ]
    PINS_HEADING = True

    source: History

    def __init__(
        self, *, opened: Callable[[Run], Awaitable[object]], moved: Callable[[], Awaitable[object]]
    ) -> None:
        super().__init__(opened=opened, moved=moved)
        self.columns = drawing.Columns()
        self._counting = Job()
        self._uncounted = False
        self._untouched = True
        self._today: date | None = None

    async def filter_by(self, wanted: Filter) -> None:
        """The cursor stays on a run that the user chose, if that still matches."""
        source, cursor = History(self.app.store, wanted), 0
        if (run := self.current) and not self._untouched:
            cursor = await source.seek(run.position)
            if not ((found := source.get(cursor)) and found.id == run.id):
                source, cursor, self._untouched = History(self.app.store, wanted), 0, True
        if not source.runs:
            await source.refresh(0)
        source.shifted = self._shifted
        self.columns = drawing.Columns()
        self.columns.widen(source.runs)
        self.unmark()
        # Totals that are quickly counted come in the same frame as their rows.
        self._counting.start(self.app, self._count_days(source))
        await self._counting.wait(BLINK_SECONDS / 2)
        await self.show(source, cursor)

    def stop(self) -> None:
        self._counting.cancel()

    async def reload(self) -> None:
        await self.source.refresh(self.cursor)
        await self.settle()

    async def tick(self) -> None:
        today = times.local_day(times.now())
        if today != self._today or any(run.status in EXECUTING for run in self.source.runs):
            self._today = today
            await self.repaint()

    async def settle(self) -> None:
        await super().settle()
        if self._uncounted and not self._counting.busy:
            self._uncounted = False
            if self.source.uncounted_days():
                self._counting.start(self.app, self._count_days(self.source))

    def draw(self, item: Run, index: int, width: int) -> list[Line]:
        return drawing.run_rows(item, self.columns, width)

    def heading(self, item: Run, previous: Run | None, width: int) -> Line | None:
        day = drawing.new_day(item.queued_at, previous.queued_at if previous else None)
        return drawing.day_heading(day, self.source.totals.get(day), width) if day else None

    def span_under(self, event: events.MouseEvent) -> Span | None:
        """A name leads to its definition only once it is selected, and a double click opens."""
        span = super().span_under(event)
        if span and self.current and (span.action or "").startswith("app.definition"):
            is_selected = span.action == drawing.definition_link(self.current)[0]
            if not is_selected or (isinstance(event, events.Click) and event.chain > 1):
                return Span(span.text, tip=span.tip and span.tip.rpartition(": ")[0])
        return span

    def identity(self, item: Run) -> int:
        return item.id

    def text(self, item: Run) -> str:
        return drawing.sentence(item)

    def navigated(self) -> None:
        self._untouched = False

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("failure", "day"):
            return self.source.count > 0
        return super().check_action(action, parameters)

    async def action_failure(self, newer: bool) -> None:
        """The first press finds the latest failure, even if the cursor starts on it."""
        here = self.current.position if self.current and not self._untouched else None
        for statuses in ((Status.FAILED,), RETRYABLE):
            for start in dict.fromkeys((here, None)):
                if run := await self.source.nearest(start, newer=newer, statuses=statuses):
                    if start != here:
                        self.notify(f"No more failures: back at the {('latest', 'oldest')[newer]}.")
                    await self.go(await self.source.seek(run.position))
                    return
        self.notify("No run here has failed.")

    async def action_day(self, newer: bool) -> None:
        run = self.current
        if run and newer:
            run = await self.source.nearest(run.position, newer=True)
        if run:
            start, end = times.day_bounds(times.local_day(run.queued_at))
            if first := await self.source.nearest((end if newer else start, 0), newer=False):
                await self.go(await self.source.seek(first.position))

    def _shifted(self, places: int) -> None:
        view = self.view
        view.cursor = max(0, view.cursor[0] + places), view.cursor[1]
        if view.top != (0, 0):
            view.top = max(0, view.top[0] + places), view.top[1]
        self.columns.widen(self.source.runs)
        self._uncounted = True
        view.forget()

    async def _count_days(self, source: History) -> None:
        await source.count_days()
        if source is self.source:
            # Not from this job, which would still look busy if there is more to count.
            self.call_later(self._repaint_guarded)

    async def _repaint_guarded(self) -> None:
        await self.app.guarded(self.repaint())
