"""Taking one run through its steps, within its time limit and until it is stopped."""

import asyncio
from contextlib import suppress

from runglass.engine import preparation, reuse, starting_point
from runglass.engine.context import RunContext
from runglass.engine.failures import StepError
from runglass.engine.step_context import StepContext
from runglass.engine.step_run import StepResult, StepRun
from runglass.formats import jsonvalues, words
from runglass.model.events import CursorSaved, RunFinished
from runglass.model.runs import Step
from runglass.model.status import Category, Level, Status
from runglass.store import cursors

STOP_GRACE_SECONDS = 3.0
"""How long a stopped run waits for the answer to a write that it has already sent."""


class PipelineRun:
    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._pipeline = context.definition.pipeline
        self._results: list[tuple[Step, StepResult]] = []
        self._current: Step | None = None
        self.left_nothing_behind = not any(step.python for step in self._pipeline.steps)

    async def run_within_limits(self) -> RunFinished:
        context, loop = self._context, asyncio.get_running_loop()
        stop: asyncio.Future[None] = loop.create_future()

        def ask_to_stop() -> None:
            loop.call_soon_threadsafe(stop.set_result, None)

        context.recording.on_stop = ask_to_stop
        work = asyncio.create_task(self._run_steps())
        limit = self._pipeline.limits.time
        try:
            await asyncio.wait((work, stop), timeout=limit / 1000, return_when="FIRST_COMPLETED")
            if await self._interrupt(work):
                return self._interrupted(stop.done(), limit)
            return work.result()
        finally:
            work.cancel()
            for _, spool in context.outputs.values():
                spool.close()

    async def _interrupt(self, work: asyncio.Task[RunFinished]) -> bool:
        """Cancel the work unless it has ended. Returns whether it was cancelled."""
        context = self._context
        context.stopping = True
        if work.done():
            return work.cancelled()
        with suppress(TimeoutError):
            async with asyncio.timeout(STOP_GRACE_SECONDS):
                while context.writes_in_flight and not work.done():
                    await asyncio.sleep(0.01)
        if work.cancel():
            self.left_nothing_behind = False
            await asyncio.wait([work])
        return work.cancelled()

    def _interrupted(self, asked: bool, limit: int) -> RunFinished:
        reason = "Stopped on request" if asked else words.overtime(limit)
        step = self._current.number if self._current else None
        if self._current and self._current.type == "publish":
            return _paused(reason, None, step)
        if asked:
            return RunFinished(Status.STOPPED, 0, reason, None, step)
        return RunFinished(Status.FAILED, 0, reason, Category.SETUP, step)

    async def _run_steps(self) -> RunFinished:
        context, pipeline = self._context, self._pipeline
        point = await preparation.prepare(context)
        own, earlier_run, earlier = await preparation.reusable_steps(context)
        until = context.run.details.get("until")
        for index in range(pipeline.index_of(until) + 1 if until else len(pipeline.steps)):
            if index < len(own):
                await reuse.load_own_output(context, index, own[index])
                self._take_over_failures(own[index])
                continue
            step_context = StepContext(context, index)
            step = self._current = step_context.step
            if index < len(earlier):
                await reuse.copy_output(step_context, earlier_run, earlier[index])
                self._take_over_failures(step)
                continue
            result = await StepRun(step_context).execute()
            self._results.append((step, result))
            if result.fatal:
                return self._failed(step, result.fatal)
            acts = step_context.definition.is_write or step_context.is_rehearsed
            if index == 0 and not (step.items_out or step.items_failed or acts):
                return RunFinished(Status.SKIPPED, 0, f"Step {step.name} found nothing to do")
        self._current = None
        for step, result in self._results:
            if result.unknown:
                return self._failed(step, result.unknown)
        end = self._completed()
        if end.status is Status.SUCCESS and (lack := await starting_point.left_out(context, point)):
            # No category: a scheduled retry would find no more than this one.
            end = RunFinished(Status.WARNINGS, 0, lack)
        if not until and not context.dry_run:
            await self._save_cursor(point, end.status)
        return end

    def _take_over_failures(self, step: Step) -> None:
        """The items that failed in a step which is not run again are still not dealt with."""
        if step.status is Status.WARNINGS:
            self._results.append((step, StepResult(handled=StepError(step.error or "", "earlier"))))
            if step.type != "check":
                self._context.cursor_limit.block()

    def _failed(self, step: Step, error: StepError) -> RunFinished:
        if step.type == "publish" and error.pauses_publishing:
            return _paused(str(error), error.category, step.number, error.call)
        return RunFinished(Status.FAILED, 0, str(error), error.category, step.number, error.call)

    def _completed(self) -> RunFinished:
        troubled = [(step, result.handled) for step, result in self._results if result.handled]
        if not troubled:
            return RunFinished(Status.SUCCESS, 0)
        step, error = min(troubled, key=lambda pair: pair[0].type == "check")
        if step.type == "check":
            # No category: a finding is a result, so no schedule retries it.
            return RunFinished(Status.WARNINGS, 0, f"Needs attention: {error}", None, step.number)
        reason = f"{words.count(step.items_failed, 'item')} failed in {step.name}: {error}"
        return RunFinished(Status.WARNINGS, 0, reason, error.category, step.number, error.call)

    async def _save_cursor(self, point: starting_point.StartingPoint, status: Status) -> None:
        context = self._context
        for index, step in enumerate(self._pipeline.steps):
            if step.checkpoint:
                cursor = context.cursor_limit.furthest(context.outputs[index][1], point.saved)
                if cursor is None:
                    context.recording.log(Level.INFO, "The cursor stays where it was")
                    if point.is_own and status is Status.WARNINGS:
                        await context.store.write(cursors.leave, context.ledger, context.run.id)
                else:
                    context.recording.emit(CursorSaved(jsonvalues.dumps(cursor).decode()))
                    context.recording.log(Level.INFO, f"Saved the cursor at {cursor}")


def _paused(
    reason: str, category: Category | None, step: int | None, call: int | None = None
) -> RunFinished:
    return RunFinished(
        Status.PAUSED, 0, f"Publishing was interrupted. {reason}", category, step, call
    )
