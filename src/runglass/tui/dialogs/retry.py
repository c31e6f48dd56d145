"""The retry dialog: where a retry picks up, what it skips, and what it might repeat."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from textual.binding import Binding
from textual.widget import Widget

from runglass.actions.retrying import RetryChoices, RetryPlan, plan_retry, retry, settle_writes
from runglass.formats import words
from runglass.model.errors import InputError, RunglassError
from runglass.model.operations import Write
from runglass.model.runs import Run
from runglass.model.status import Status
from runglass.store import runs
from runglass.tui.dialogs.base import GROUND
from runglass.tui.dialogs.picker import Choice, Picker
from runglass.tui.dialogs.question import Button, Question, option, refusal, warning
from runglass.tui.drawing.spans import Line, Span, cell, hint, joined, spread, width_of
from runglass.tui.sources.base import Held
from runglass.tui.widgets.rows import Rows

_MIN_WRITE_ROWS, _MAX_WRITE_ROWS = 4, 16


class _UnknownWrites(Rows[Write]):
    def __init__(self, run_id: int) -> None:
        super().__init__(ground=GROUND)
        self._run_id = run_id
        self.wrap = True
        self.verdicts: dict[str, bool] = {}
        """Whether each write was applied, by identity. Nothing is stored until they are saved."""

    def draw(self, item: Write, index: int, width: int) -> list[Line]:
        verdict, marks = self.verdicts.get(item.identity), []
        for done, label in ((True, "done"), (False, "send again")):
            sign, look = ("●", "accent bold") if verdict is done else ("○", "muted")
            marks.append([Span(f"{sign} {label}", look, f"screen.mark({done}, {index})")])
        right = joined(marks, "  ")
        what = [Span(f"{item.step} ", "muted"), Span(item.item, tip=item.item)]
        of_run = "" if item.run == self._run_id else f" of run {item.run}"
        where = item.call and f"call {item.call}{of_run}"
        facts = (words.clock(item.time), where, item.note)
        room = max(0, width - width_of(what + right) - 4)
        why = cell(" · ".join(str(fact) for fact in facts if fact), room, "muted")
        return [spread([*what, Span("  "), why], right, width)]

    def text(self, item: Write) -> str:
        return item.item


class RetryDialog(Question):
    """`await RetryDialog(run).open(app)`. A retry that is made opens on its live log."""

    place = "retry dialog"
    BINDINGS = [
        Binding("d", "mark(True)", "done"),
        Binding("s", "mark(False)", "send again"),
        Binding("D", "mark_all(True)", show=False),
        Binding("S", "mark_all(False)", show=False),
        Binding("f", "choose_step", show=False),
        Binding("o", "switch('own_revision')", show=False),
        Binding("w", "switch('repeat_writes')", show=False),
    ]

    def __init__(self, run: Run) -> None:
        verb = "Rerun" if run.status is Status.SUCCESS else "Retry"
        super().__init__(f"{verb} run {run.id} · {run.title} · {run.environment}")
        self.plan = RetryPlan(run, RetryChoices())
        self.writes = _UnknownWrites(run.id)

    def extras(self) -> Iterable[Widget]:
        return (self.writes,)

    def fit_extras(self, rows: int) -> int:
        height = min(len(self.plan.unknown), max(_MIN_WRITE_ROWS, min(rows, _MAX_WRITE_ROWS)))
        self.writes.styles.height = height
        return height

    async def enter(self) -> None:
        await self._plan(self.plan.choices)

    async def _plan(self, choices: RetryChoices) -> None:
        store, run = self.app.store, self.plan.run
        try:
            run = await store.read(runs.get, run.id)
            self.plan = await plan_retry(store, run, choices)
        except InputError as error:
            self.plan = RetryPlan(run, choices, str(error))
        await self.writes.show(Held(self.plan.unknown), None)
        self.set_focus(self.writes if self.plan.unknown else self.prose)
        await self.update()

    def present(self) -> None:
        plan = self.plan
        if plan.refusal:
            self.lines = [refusal(plan.refusal)]
        else:
            self.lines = [[Span("· ", "muted"), Span(said)] for said in self._sentences()]
        if self._has_choices:
            self.lines += [[], *self._choices()]
        if plan.unknown:
            self.lines += [[], *self._about_unknown_writes()]
        self.pinned = [] if plan.refusal else [warning(risk) for risk in plan.risks]
        if marks := len(self.writes.verdicts):
            note = "Marks count once they are saved. A scheduled retry may then start."
            self.pinned = [[Span(note, "muted")]]
            self.buttons = [Button(f"Save {words.count(marks, 'mark')}", self._save_marks)]
        elif plan.refusal:
            goes_on = Button("Open the latest retry", self._open_latest)
            self.buttons = [goes_on] if plan.run.retried_in else []
        else:
            verb = "Rerun" if plan.choices.from_step else "Retry"
            label = f"{verb}, and accept the risk" if plan.risks else verb
            self.buttons = [Button(label, self._retry, risky=bool(plan.risks))]

    def _sentences(self) -> list[str]:
        plan, said = self.plan, self.plan.sentences()
        if plan.run.is_dry_run:
            said.append("It is a dry run again, and sends no write.")
        elif plan.definition and not (plan.done or plan.unknown or plan.risks):
            said.append("No write is recorded as done, and none is of unknown outcome.")
        return said

    @property
    def _has_choices(self) -> bool:
        run = self.plan.run
        return run.is_pipeline and not (
            run.retried_in or run.active or run.status is Status.SKIPPED
        )

    def _choices(self) -> list[Line]:
        choices, revision = self.plan.choices, self.plan.run.revision
        start = "choose a step" if self.plan.run.status is Status.SUCCESS else "where it left off"
        rows = (
            ("f", "From step", f"{choices.from_step or start} ▾"),
            ("o", "Definition", f"revision {revision}" if choices.own_revision else "today's"),
            ("w", "Done writes", "send them again" if choices.repeat_writes else "skip them"),
        )
        return [option(*row) for row in rows]

    def _about_unknown_writes(self) -> list[Line]:
        count = words.count(len(self.plan.unknown), "write")
        everything = [
            hint("D", "all done", "screen.mark_all(True)"),
            hint("S", "send all again", "screen.mark_all(False)"),
        ]
        return [
            joined([[Span(f"{count} of unknown outcome", "warning bold")], *everything], "   "),
            [Span("Look in the other system, then mark what you find.", "muted")],
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("mark", "mark_all"):
            return bool(self.plan.unknown)
        if action in ("choose_step", "switch"):
            return self._has_choices
        return super().check_action(action, parameters)

    async def action_switch(self, name: str) -> None:
        choices = self.plan.choices
        switched: dict[str, Any] = {name: not getattr(choices, name)}
        await self._plan(replace(choices, **switched))

    async def action_choose_step(self) -> None:
        async def chosen(step: str | None) -> None:
            await self._plan(replace(self.plan.choices, from_step=step))

        plan = self.plan
        if plan.definition:
            steps = {step.id: step.type for step in plan.definition.pipeline.steps}
        else:
            recorded = await self.app.store.read(runs.steps, plan.run)
            steps = {step.name: step.type for step in recorded if step.number}
        now = plan.choices.from_step
        choices: list[Choice[str | None]] = [
            Choice(name, name, kind, name == now) for name, kind in steps.items()
        ]
        if plan.run.status is not Status.SUCCESS:
            choices.insert(0, Choice("where it left off", None, current=now is None))
        await Picker("From step", choices, chosen).open(self.app)

    async def action_mark(self, done: bool, index: int | None = None) -> None:
        """The same mark a second time takes it back."""
        place, verdicts = self.writes.cursor if index is None else index, self.writes.verdicts
        for write in self.plan.unknown[place : place + 1]:
            if verdicts.pop(write.identity, None) is not done:
                verdicts[write.identity] = done
        await self.writes.go(place + (index is None))
        await self._marked()

    async def action_mark_all(self, done: bool) -> None:
        verdicts = {write.identity: done for write in self.plan.unknown}
        self.writes.verdicts = {} if verdicts == self.writes.verdicts else verdicts
        await self._marked()

    async def _marked(self) -> None:
        await self.writes.repaint()
        await self.update()

    async def _save_marks(self) -> None:
        plan, verdicts = self.plan, self.writes.verdicts
        for done in (True, False):
            if writes := [w for w in plan.unknown if verdicts.get(w.identity) is done]:
                await settle_writes(self.app.store, plan.run, writes, done=done)
        verdicts.clear()
        await self._plan(plan.choices)

    async def _open_latest(self) -> None:
        latest = await self.app.store.read(runs.latest_retry, self.plan.run)
        await self.close()
        await self.app.action_open_run(latest.id)

    async def _retry(self) -> None:
        shown = self.plan
        await self._plan(shown.choices)
        plan = self.plan
        if plan.refusal:
            return
        if (plan.risks, plan.unknown) != (shown.risks, shown.unknown):
            raise RunglassError("Something changed while this was open. Read it again.")
        result = await retry(self.app.store, [plan], accept_risks=True)
        if result.refused:
            raise RunglassError(result.refused[plan.run.id])
        await self.close()
        await self.app.action_open_run(result.made[plan.run.id])
