"""Stopping, resuming and abandoning a run. Each returns a sentence for whoever asked."""

from runglass.actions.people import current_user
from runglass.model import times
from runglass.model.errors import RunglassError
from runglass.model.runs import Run
from runglass.model.status import EXECUTING, Level, Status
from runglass.notify import wake
from runglass.store import lifecycle, queue, retry_times
from runglass.store.database import Store


async def stop(store: Store, run: Run) -> str:
    _refuse_imported(run)
    status = await store.write(queue.request_stop, run.id, current_user())
    if status is Status.PENDING:
        await wake.if_outstanding(store)
        return f"Run {run.id} was stopped before it started"
    if status in EXECUTING:
        return f"Run {run.id} is stopping"
    if run.next_retry_at and status is not Status.PAUSED:
        await store.write(retry_times.cancel_retry, run.id, f"{current_user()} cancelled the retry")
        await wake.if_outstanding(store)
        return f"The scheduled retry of run {run.id} is cancelled"
    hint = "Resume or abandon it." if status is Status.PAUSED else None
    raise RunglassError(f"Run {run.id} is not running: its status is {status}", hint)


async def resume(store: Store, run: Run) -> str:
    from runglass.actions.starting import have_run
    from runglass.runner import moving

    _refuse_imported(run)
    store.require_writable()
    await moving.before_running(store)
    if not await store.write(queue.resume, run.id, current_user()):
        raise RunglassError(f"Run {run.id} is not paused")
    have_run(store, [run.id])
    return f"Run {run.id} is resuming"


async def abandon(store: Store, run: Run) -> str:
    from runglass.engine.abandoning import clear_staged_files

    _refuse_imported(run)
    if not await store.write(queue.abandon, run.id, current_user()):
        raise RunglassError(f"Run {run.id} is not paused")
    outcome = await clear_staged_files(store, run)
    await store.write(lifecycle.note, run.id, times.now(), Level.INFO, outcome)
    return f"Run {run.id} is abandoned. {outcome}"


def _refuse_imported(run: Run) -> None:
    if run.is_imported:
        raise RunglassError(f"Run {run.id} was imported, so it can't be controlled from here")
