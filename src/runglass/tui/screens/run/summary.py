"""The Summary tab: the outcome, its cause, what to try, and the steps as a timeline."""

from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding

from runglass.formats import words
from runglass.model.status import RETRYABLE, Category
from runglass.model.summary import Safety, Summary
from runglass.store import runs
from runglass.tui.drawing.claims import claim_line, claim_rows
from runglass.tui.drawing.icons import status_icon, status_look
from runglass.tui.drawing.runs import facts, retry_news
from runglass.tui.drawing.spans import KEYCAP, Line, Span, flowed, link, text_of
from runglass.tui.drawing.timeline import StepBar, Timeline
from runglass.tui.jobs import import_ahead
from runglass.tui.screens.run.pane import Pane
from runglass.tui.sources.base import Held
from runglass.tui.widgets.rows import Rows

Item = Line | StepBar

_SUMMARISING, _AFTER_THE_LOG_SECONDS = "runglass.actions.summarising", 0.2
_LABEL_WIDTH = 10
_MAX_TEXT_WIDTH = 120
_LABELS = {"What changed": "Changed", "What to try": "Try", "Safe to retry?": "Safe?"}
_SAFETY_LOOKS: dict[Safety | None, str] = {Safety.SAFE: "success", Safety.CHECK: "warning"}


class SummaryList(Rows[Item]):
    BINDINGS = [Binding("enter", "open", "open", tooltip="Open this step, call or log line")]
    OPENS_ON_CLICK = True

    timeline = Timeline(())

    def draw(self, item: Item, index: int, width: int) -> list[Line]:
        if isinstance(item, StepBar):
            return self.timeline.rows(item, min(width, _MAX_TEXT_WIDTH))
        return claim_rows(item, min(width, _MAX_TEXT_WIDTH), len(item[0].text) if item else 0)

    def text(self, item: Item) -> str:
        return item.step.name if isinstance(item, StepBar) else text_of(item)


class SummaryPane(Pane):
    TAB = "Summary"
    TELLS_OF_OTHERS = True
    BINDINGS = [
        Binding("y", "copy", "copy note", tooltip="Copy text that was dragged over, or the note"),
        Binding("A", "explain", "ask AI", tooltip="Ask a language model to explain the run"),
    ]

    rows: SummaryList
    _asking = ""
    """The model whose answer is awaited."""

    def compose(self) -> ComposeResult:
        self.rows = SummaryList(opened=self._open, moved=self.owner.redraw_status)
        self.rows.copies = False
        self._account: list[Line] = []
        self._drawn_for_width = 0
        yield self.rows

    def on_mount(self) -> None:
        if self.open_run.run.status in RETRYABLE:
            self.set_timer(_AFTER_THE_LOG_SECONDS, partial(import_ahead, _SUMMARISING))

    async def reload(self) -> None:
        from runglass.actions.summarising import full_summary

        run, read = self.open_run.run, self.app.store.read
        self._account = self._account_of(await full_summary(self.app.store, run))
        self._drawn_for_width = self.app.size.width
        self.rows.timeline = timeline = Timeline(self.open_run.steps.values())
        when = [[Span(f"{run.trigger} at {words.moment(run.queued_at)}", "muted")]]
        room = min(self.app.size.width - 3, _MAX_TEXT_WIDTH) - _LABEL_WIDTH
        about = flowed(when + facts(run, await read(runs.score, run.name)) + retry_news(run), room)
        items: list[Item] = [*self._account, *_section("Run", about)]
        if timeline.bars:
            items += [[], [Span("Steps", "muted bold")], *timeline.bars]
        await self.rows.show(Held(items), None)

    def _account_of(self, summary: Summary) -> list[Line]:
        run, look = self.open_run.run, status_look(self.open_run.run.status)
        icon = status_icon(run.status, retry=run.is_retry)
        told = [[Span(f"{icon.text} ", look), Span(summary.headline, "bold")]]
        first_looks = {"Cause": look, "Safe to retry?": _SAFETY_LOOKS.get(summary.safety, "")}
        for title, claims in summary.sections().items():
            lines = [
                claim_line(claim, "" if n else first_looks.get(title, ""), self.open_run.step_name)
                for n, claim in enumerate(claims)
            ]
            if title == "What to try" and lines and self._can_be_fixed_here:
                edit = link("edit the pipeline", "screen.on_run('edit')")
                lines += self.app.respelled([[Span("F", KEYCAP), Span(" "), edit]], self)
            told += _section(_LABELS.get(title, title), lines)
        if answer := summary.explanation:
            asked = f"{answer.caption}; asked by {answer.asked_by} at {words.moment(answer.time)}"
            said = ([Span(line, "italic")] for line in answer.text.splitlines() if line.strip())
            told += _section("AI", [[Span(asked, "muted")], *said])
        return told

    @property
    def _can_be_fixed_here(self) -> bool:
        run = self.open_run.run
        is_setup = run.is_pipeline and run.failure_category is Category.SETUP
        return is_setup and not self.app.store.readonly

    async def _open(self, item: Item) -> None:
        from runglass.tui.dialogs.picker import Choice, Picker

        async def follow(action: str) -> None:
            await self.app.run_action(action, self)

        if isinstance(item, StepBar):
            await self.owner.action_open_step(item.step.number)
            return
        links = [Choice(span.text, span.action) for span in item if span.action]
        if len(links) > 1:
            await Picker("Go to", links, follow).open(self.app)
        elif links:
            await follow(links[0].value)

    async def action_show_evidence(self, evidence: tuple[str, int]) -> None:
        kind, number = evidence
        if kind == "comparison":
            await self.owner.run_compare(self.open_run.run)
        elif kind == "problem":
            await self.app.open_history(f"problem:{number}")
        elif kind == "run":
            await self.app.action_open_run(number)
        else:
            await getattr(self.owner, f"action_open_{kind}")(number)

    async def action_explain(self) -> None:
        from runglass.actions import explaining
        from runglass.tui.dialogs.question import ask_consent

        question = await explaining.question_about(self.app.store, self.open_run.run)

        async def ask() -> None:
            try:
                await explaining.ask(self.app.store, question)
            finally:
                self._asking = ""
            if self.is_attached:
                await self.reload()
                await self.rows.go(len(self._account) - 1)
            else:
                self.app.notify(f"The model's answer is in the summary of run {question.run.id}.")

        def agreed() -> None:
            # It is paid for, so it goes on even if this screen is closed.
            self._asking = question.endpoint.model
            self.app.spawn(ask())

        sent = f"This sends the run's incident note, {len(question.text):,} characters"
        lines = [
            [Span(f"{sent} with secrets masked, to {words.host(question.endpoint.url)}.")],
            [Span("It may cost money. The answer is kept, in place of any earlier one.", "muted")],
        ]
        await ask_consent(self.app, f"Ask {question.endpoint.model}", lines, "Send", agreed)

    def status(self) -> tuple[Line, Line]:
        return [], [Span(f"asking {self._asking}…", "running")] if self._asking else []

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (action == "explain" and self._asking)

    async def on_resize(self) -> None:
        if self._account and self.size.width and self.app.size.width != self._drawn_for_width:
            await self.app.guarded(self.reload())

    async def action_copy(self) -> None:
        if self.rows.drag:
            await self.rows.action_copy()
            return
        await self.owner.run_note(self.open_run.run)


def _section(label: str, lines: list[Line]) -> list[Line]:
    labelled = [
        [Span(f"{'' if number else label:<{_LABEL_WIDTH}}", "muted bold"), *line]
        for number, line in enumerate(lines)
    ]
    return [[], *labelled] if lines else []
