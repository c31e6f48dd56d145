"""One pipeline run, from its claim to its end."""

import asyncio
import traceback
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

from runglass.engine import preparation, reuse
from runglass.engine.context import Pace, RunContext
from runglass.engine.failures import StepError
from runglass.engine.revisions import definition_to_run
from runglass.engine.step_context import StepContext
from runglass.engine.step_run import StepResult, StepRun
from runglass.formats import jsonvalues, words
from runglass.model.errors import RunglassError, StoreError, StoreFullError
from runglass.model.events import CursorSaved, RunFinished
from runglass.model.runs import Run, Step
from runglass.model.status import EXECUTING, Category, Level, Status
from runglass.record.live_recording import LiveRecording
from runglass.record.recorder import Recorder
from runglass.store import definitions, runs
from runglass.store.database import Store
from runglass.store.sql import Sql

STOP_GRACE_SECONDS = 3.0
"""How long a stopped run waits for the answer to a write that it has already sent."""

_LAST_WORDS = {
    Status.SUCCESS: (Level.INFO, "Run succeeded"),
    Status.SKIPPED: (Level.INFO, "Run skipped"),
    Status.WARNINGS: (Level.WARNING, "Run finished with warnings"),
    Status.PAUSED: (Level.WARNING, "Run paused"),
    Status.STOPPED: (Level.WARNING, "Run stopped"),
    Status.FAILED: (Level.ERROR, "Run failed"),
}


_Loaded = tuple[Run, list[Step], definitions.SealedRevision]
Claim = Callable[[Sql], int | None]


async def execute(
    store: Store,
    recorder: Recorder,
    run_id: int,
    pace: Pace | None = None,
    claim_next: Claim | None = None,
) -> bool:
    """Execute a run that was claimed for this recorder, and then each that `claim_next` gives.

    Returns whether the process is fit for another run: no user code or child can be left in it.
    """
    loaded: _Loaded | None = await store.read(_load, run_id)
    fit = True

    def following(sql: Sql) -> _Loaded | None:
        next_id = claim_next(sql) if claim_next and fit else None
        return _load(sql, next_id) if next_id else None

    while loaded and loaded[0].status in EXECUTING:
        recording, fit = await _run(store, recorder, loaded, pace or Pace())
        # On a shared store only the recorder knows what to do about a commit with no answer.
        if not store.shared and (stored := await recording.store_whole(store, following)):
            [loaded] = stored
            continue
        await _store_end(recording)
        loaded = None
        if claim_next and fit and not store.shared:
            with suppress(RunglassError):
                loaded = await store.write(following)
    return fit


async def _run(
    store: Store, recorder: Recorder, loaded: _Loaded, pace: Pace
) -> tuple[LiveRecording, bool]:
    run, steps, revision = loaded
    recording = recorder.adopt(run, clock=pace.clock)
    cpu_before, execution = _cpu_ms(), None
    try:
        definition = definition_to_run(store.home, revision, run.environment)
        numbers = count(max((step.number for step in steps), default=0) + 1)
        execution = _Execution(RunContext(run, definition, store, recording, pace, numbers))
        end = await execution.run_within_limits()
    except (RunglassError, StepError) as error:
        category = Category.RUNNER if isinstance(error, StoreError) else Category.SETUP
        end = RunFinished(Status.FAILED, 0, str(error), category)
    except Exception as error:
        recording.log(Level.ERROR, traceback.format_exc())
        end = RunFinished(Status.FAILED, 0, f"{type(error).__name__}: {error}", Category.RUNNER)
    end.time, end.cpu_ms = pace.clock(), _cpu_ms() - cpu_before
    _finish(recording, end)
    return recording, execution is None or execution.left_nothing_behind


def _load(sql: Sql, run_id: int) -> _Loaded:
    run = runs.get(sql, run_id)
    return run, runs.steps(sql, run), definitions.get(sql, run.name, run.revision)


def _finish(recording: LiveRecording, end: RunFinished) -> None:
    level, message = _LAST_WORDS[end.status]
    message = f"{message}: {end.error}" if end.error else message
    recording.log(level, message, end.failed_step or 0, end.failed_call)
    recording.on_stop = None
    recording.finish(end)


async def _store_end(recording: LiveRecording) -> None:
    while True:
        # Giving up would turn the writes that it knows are done into unknown ones.
        with suppress(StoreFullError):
            return await recording.commit(synced=False)
        await asyncio.sleep(1)


def _cpu_ms() -> int:
    usages = (getrusage(RUSAGE_SELF), getrusage(RUSAGE_CHILDREN))
    return round(sum(usage.ru_utime + usage.ru_stime for usage in usages) * 1000)


class _Execution:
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
        too_long = f"The run passed its limit of {words.duration(limit)} (limits.time)"
        reason = "Stopped on request" if asked else too_long
        step = self._current.number if self._current else None
        if self._current and self._current.type == "publish":
            return RunFinished(
                Status.PAUSED, 0, f"Publishing was interrupted. {reason}", None, step
            )
        if asked:
            return RunFinished(Status.STOPPED, 0, reason, None, step)
        return RunFinished(Status.FAILED, 0, reason, Category.SETUP, step)

    async def _run_steps(self) -> RunFinished:
        context, pipeline = self._context, self._pipeline
        saved_cursor = await preparation.prepare(context)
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
            acts = step_context.definition.is_write or (
                context.dry_run and step_context.definition.may_change_things
            )
            if index == 0 and not (step.items_out or step.items_failed or acts):
                return RunFinished(Status.SKIPPED, 0, f"Step {step.name} found nothing to do")
        self._current = None
        for step, result in self._results:
            if result.unknown:
                return self._failed(step, result.unknown)
        if not until and not context.dry_run:
            self._save_cursor(saved_cursor)
        return self._completed()

    def _take_over_failures(self, step: Step) -> None:
        """The items that failed in a step which is not run again are still not dealt with."""
        if step.status is Status.WARNINGS:
            self._results.append((step, StepResult(handled=StepError(step.error or "", "earlier"))))
            if step.type != "check":
                self._context.cursor_limit.block()

    def _failed(self, step: Step, error: StepError) -> RunFinished:
        interrupted = step.type == "publish" and error.pauses_publishing
        status = Status.PAUSED if interrupted else Status.FAILED
        reason = f"Publishing was interrupted. {error}" if interrupted else str(error)
        return RunFinished(status, 0, reason, error.category, step.number, error.call)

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

    def _save_cursor(self, saved: object) -> None:
        context = self._context
        for index, step in enumerate(self._pipeline.steps):
            if step.checkpoint:
                cursor = context.cursor_limit.furthest(context.outputs[index][1], saved)
                if cursor is None:
                    context.recording.log(Level.INFO, "The cursor stays where it was")
                else:
                    context.recording.emit(CursorSaved(jsonvalues.dumps(cursor).decode()))
                    context.recording.log(Level.INFO, f"Saved the cursor at {cursor}")
