"""Executing claimed runs, and storing how each ended."""

import asyncio
import traceback
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

from runglass.engine.context import Pace, RunContext
from runglass.engine.failures import StepError
from runglass.engine.pipeline_run import PipelineRun
from runglass.engine.revisions import definition_to_run
from runglass.model.errors import RunglassError, StoreError, StoreFullError
from runglass.model.events import RunFinished
from runglass.model.runs import Run, Step
from runglass.model.status import EXECUTING, Category, Level, Status
from runglass.record.live_recording import LiveRecording
from runglass.record.recorder import Recorder
from runglass.store import definitions, runs
from runglass.store.database import Store
from runglass.store.sql import Sql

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
        execution = PipelineRun(RunContext(run, definition, store, recording, pace, numbers))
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
