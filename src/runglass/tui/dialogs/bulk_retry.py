"""Retrying many runs: first what would happen to each, then what did."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from runglass.actions import bulk_retry
from runglass.actions.retrying import Retried, RetryPlan, retry
from runglass.formats import words
from runglass.model.errors import RunglassError
from runglass.model.filters import Filter
from runglass.tui.dialogs.question import Button, Question
from runglass.tui.drawing.spans import Line, Span, cell, shown_width
from runglass.tui.jobs import Job

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

_BAR_CELLS = 24
_MAX_NAME = 30


async def ask_about_matching(
    app: "Explorer", wanted: Filter, except_for: Collection[object], made: Callable[[], object]
) -> None:
    if run_ids := await bulk_retry.matching(app.store, wanted, except_for):
        await BulkRetryDialog(run_ids, made).open(app)
    else:
        app.notify("Nothing to retry: none of these runs went wrong and is still without a retry.")


class BulkRetryDialog(Question):
    """`made` is called once retries have been made."""

    def __init__(self, run_ids: Collection[int], made: Callable[[], object] = lambda: None) -> None:
        super().__init__(f"Retry {words.count(len(run_ids), 'run')}")
        self._run_ids, self._made = run_ids, made
        self._plans: list[RetryPlan] = []
        self._result: Retried | None = None
        self._progress: Line = []
        self._checking, self._making = Job(), Job()
        self._stopped = False

    async def enter(self) -> None:
        await self._advance("Checking", 0, len(self._run_ids))
        await self._checking.run(self.app, self._check())

    async def _check(self) -> None:
        try:
            async for plan in bulk_retry.plans(self.app.store, self._run_ids):
                self._plans.append(plan)
                await self._advance("Checking", len(self._plans), len(self._run_ids))
        except RunglassError:
            await self.close()
            raise
        self._progress = []
        await self.update()

    async def _advance(self, verb: str, done: int, total: int) -> None:
        self._progress = _progress(verb, done, total)
        await self.update()

    def present(self) -> None:
        self.buttons, self.pinned = [], []
        if self._progress:
            self.lines = [self._progress]
        elif self._result:
            self.lines = self._account(self._result)
        else:
            self._propose()

    def way_out(self) -> str:
        return "Stop" if self._progress else super().way_out()

    def _propose(self) -> None:
        possible = [plan for plan in self._plans if not plan.refusal]
        ready = [plan for plan in possible if not plan.risks]
        risky = [plan for plan in possible if plan.risks]
        refused = [plan for plan in self._plans if plan.refusal]
        self.lines, self.pinned = [], []
        for plans, sign, look, heading, reason in (
            (risky, "!", "warning", "might repeat a write", lambda p: " ".join(p.risks)),
            (refused, "✗", "error", "can't be retried", lambda p: p.refusal),
            (ready, "✓", "success", "can be retried", lambda p: " ".join(p.sentences())),
        ):
            if plans:
                count = Span(f"{words.count(len(plans), 'run')} {heading}", f"{look} bold")
                self.lines += [[Span(f"{sign} ", look), count]]
                self.lines += [*_entries((plan, reason(plan)) for plan in plans), []]
        self.lines = self.lines[:-1]
        if ready:
            which = " without a risk" * bool(risky)
            self.buttons.append(Button(f"Retry {len(ready):,}{which}", partial(self._start, ready)))
        if risky:
            label = f"Retry {len(possible):,}, and accept the risk"
            self.buttons.append(Button(label, partial(self._start, possible), risky=True))

    async def _start(self, plans: list[RetryPlan]) -> None:
        await self._advance("Queueing", 0, len(plans))
        await self._making.run(self.app, self._make(plans))

    async def _make(self, plans: list[RetryPlan]) -> None:
        def until_stopped() -> Iterator[RetryPlan]:
            for done, plan in enumerate(plans):
                if self._stopped:
                    return
                self._progress = _progress("Queueing", done, len(plans))
                self.call_later(self.update)
                yield plan

        try:
            self._result = await retry(self.app.store, until_stopped(), accept_risks=True)
        finally:
            self._progress = []
        self._made()
        await self.update()

    def _account(self, result: Retried) -> list[Line]:
        made = words.count(len(result.made), "retry", "retries")
        lines: list[Line] = [[Span("✓ ", "success"), Span(f"Made {made}", "success bold")]]
        if left := [plan for plan in self._plans if plan.run.id not in result.made]:
            count = Span(f"Left out {words.count(len(left), 'run')}", "error bold")
            lines += [[], [Span("✗ ", "error"), count]]
            whys = (result.refused.get(p.run.id) or p.refusal or " ".join(p.risks) for p in left)
            said = [why or "You stopped before its turn." for why in whys]
            lines += _entries(zip(left, said, strict=True))
        return lines

    async def action_dismiss(self, result: None = None) -> None:
        """What is queued must still get a runner, and be accounted for."""
        if self._making.busy:
            self._stopped = True
        else:
            self._checking.cancel()
            await self.close()


def _progress(verb: str, done: int, total: int) -> Line:
    full = _BAR_CELLS * done // max(1, total)
    bar = [Span("━" * full, "accent"), Span("━" * (_BAR_CELLS - full), "faint")]
    return [*bar, Span(f"  {verb} {done:,} of {total:,}")]


def _entries(reasons: Iterable[tuple[RetryPlan, str | None]]) -> list[Line]:
    said = [(f"  {plan.run.id} {plan.run.name}", reason or "") for plan, reason in reasons]
    size = min(_MAX_NAME, max((shown_width(run) for run, _ in said), default=0))
    return [[Span(f"{cell(run, size).text}  "), Span(reason, "muted")] for run, reason in said]
