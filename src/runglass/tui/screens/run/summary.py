"""The Summary tab: the outcome, its cause, what to try, and the steps as a timeline."""

from textual.app import ComposeResult
from textual.binding import Binding

from runglass.formats import words
from runglass.insight.summary import summarise
from runglass.model.summary import Summary
from runglass.store import runs
from runglass.tui.drawing.icons import status_icon, status_look, step_title
from runglass.tui.drawing.runs import facts, retry_news, sentence
from runglass.tui.drawing.spans import Line, Span, flowed, link, text_of, wrapped
from runglass.tui.drawing.timeline import StepBar, Timeline
from runglass.tui.screens.run.pane import Pane
from runglass.tui.sources.base import Held
from runglass.tui.widgets.rows import Rows

Item = Line | StepBar

_LABEL_WIDTH = 9
_MAX_TEXT_WIDTH = 120


class SummaryList(Rows[Item]):
    BINDINGS = [Binding("enter", "open", "open", tooltip="Open this step, call or log line")]
    OPENS_ON_CLICK = True

    timeline = Timeline(())

    def draw(self, item: Item, index: int, width: int) -> list[Line]:
        if isinstance(item, StepBar):
            return self.timeline.rows(item, width)
        return wrapped(item, min(width, _MAX_TEXT_WIDTH), len(item[0].text) if item else 0)

    def text(self, item: Item) -> str:
        return item.step.name if isinstance(item, StepBar) else text_of(item)


class SummaryPane(Pane):
    TAB = "Summary"
    BINDINGS = [Binding("y", "copy", "copy", tooltip="Copy the summary")]

    rows: SummaryList

    def compose(self) -> ComposeResult:
        self.rows = SummaryList(opened=self._open, moved=self.owner.redraw_status)
        self.rows.copies = False
        self._told: list[Line] = []
        yield self.rows

    async def reload(self) -> None:
        run, read = self.open_run.run, self.app.store.read
        self._told = self._tell(await read(summarise, run))
        self.rows.timeline = timeline = Timeline(self.open_run.steps.values())
        when = [[Span(f"{run.trigger} at {words.moment(run.queued_at)}", "muted")]]
        when += [[Span(f"on {run.host}", "muted")]] if run.host else []
        room = min(self.app.size.width - 3, _MAX_TEXT_WIDTH) - _LABEL_WIDTH
        about = flowed(when + facts(run, await read(runs.score, run.name)) + retry_news(run), room)
        items: list[Item] = [*self._told, *_section("Run", about)]
        if timeline.bars:
            items += [[], [Span("Steps", "muted bold")], *timeline.bars]
        await self.rows.show(Held(items), None)

    def _tell(self, summary: Summary) -> list[Line]:
        run, look = self.open_run.run, status_look(self.open_run.run.status)
        places: list[Line] = []
        if summary.step and (step := self.open_run.steps.get(summary.step)):
            places.append([link(step_title(step), f"screen.open_step({step.number:d})")])
        if summary.call:
            places.append([link(f"call {summary.call}", f"screen.open_call({summary.call:d})")])
        if summary.line is not None:
            action = f"screen.open_line({summary.line:d})"
            places.append([link(f"log line {summary.line + 1:,}", action)])
        writes: list[Line] = []
        if summary.writes_done or summary.writes_unknown:
            unknown = f", {summary.writes_unknown:,} of unknown outcome"
            done = Span(f"{summary.writes_done:,} done")
            writes.append([done, Span(unknown * bool(summary.writes_unknown), "warning")])
        icon = status_icon(run.status, retry=run.is_retry)
        return [
            [Span(f"{icon.text} ", look), Span(summary.headline, "bold")],
            *_section("Cause", [[Span(summary.cause, look)]] if summary.cause else []),
            *_section("Where", places),
            *_section("Try", [[Span(advice)] for advice in summary.advice]),
            *_section("Changed", [[Span(change)] for change in summary.changes]),
            *_section("Writes", writes),
            *_section("Results", [[Span(result)] for result in summary.results]),
        ]

    async def _open(self, item: Item) -> None:
        if isinstance(item, StepBar):
            await self.owner.action_open_step(item.step.number)
        elif action := next((span.action for span in item if span.action), None):
            await self.app.run_action(action, self)

    async def on_resize(self) -> None:
        if self._told and self.size.width:
            await self.app.guarded(self.reload())

    async def action_copy(self) -> None:
        if self.rows.drag:
            await self.rows.action_copy()
            return
        run = self.open_run.run
        text = "\n".join([sentence(run), *map(text_of, self._told)])
        await self.app.copy(text, "the summary", f"run-{run.id}-summary.txt")


def _section(label: str, lines: list[Line]) -> list[Line]:
    labelled = [
        [Span(f"{'' if number else label:<{_LABEL_WIDTH}}", "muted bold"), *line]
        for number, line in enumerate(lines)
    ]
    return [[], *labelled] if lines else []
