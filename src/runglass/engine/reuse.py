"""Picking up the output that an earlier run, or an earlier attempt, has stored."""

from collections.abc import AsyncIterator

from runglass.config.pipeline import Pipeline
from runglass.engine.context import RunContext
from runglass.engine.failures import Finding, StepError
from runglass.engine.items import Spool
from runglass.engine.step_context import StepContext
from runglass.engine.task import Task
from runglass.formats import words
from runglass.model.operations import Write
from runglass.model.payloads import Payload
from runglass.model.runs import Run, Step
from runglass.model.status import Level, Status
from runglass.model.transactions import BodyState
from runglass.record.sealing import Learn, Owner, unseal_payload, unseal_position
from runglass.store import payloads, runs
from runglass.store.database import Store
from runglass.store.sql import Sql

_PAGE = 256


def complete_steps(
    sql: Sql, run: Run, pipeline: Pipeline, usable: tuple[Status, ...] = (Status.SUCCESS,)
) -> list[Step]:
    """The pipeline's leading steps whose whole output this run still has."""
    if run.details.get("contents_expired"):
        return []
    latest = {step.name: step for step in runs.steps(sql, run) if step.number and not step.parent}
    complete: list[Step] = []
    for definition in pipeline.steps:
        step = latest.get(definition.id)
        if not step or step.status not in usable:
            break
        if payloads.count(sql, run.id, step.number) < step.items_out:
            break
        complete.append(step)
    return complete


async def stored_output(
    store: Store, run_id: int, step: int, owner: Owner, learn: Learn | None = None
) -> AsyncIterator[Payload]:
    """A step's items as they were, secrets included. A marker is never passed on."""
    start = 0
    while page := await store.read(payloads.page, run_id, start, _PAGE, step):
        start += len(page)
        for listed in page:
            # What a command or function recorded by itself has no origin, and is not an item.
            if listed.origin:
                yield await _as_it_was(store, run_id, listed, owner, learn)


def _output_for(run: RunContext, run_id: int, step: Step) -> AsyncIterator[Payload]:
    return stored_output(run.store, run_id, step.number, run.run.owner, run.learn_secret)


async def load_own_output(run: RunContext, index: int, step: Step) -> None:
    spool = Spool()
    run.outputs[index] = (step.number, spool)
    async for payload in _output_for(run, run.run.id, step):
        spool.append(payload.data, payload.media_type, payload.origin)
    message = f"Step {step.name} is already done: {words.count(spool.count, 'item')}"
    run.recording.log(Level.INFO, message, step.number)


async def copy_output(context: StepContext, run_id: int, earlier: Step) -> None:
    step, run = context.step, context.run
    run.recording.emit(step)
    async for payload in _output_for(run, run_id, earlier):
        context.put(payload)
    step.status, step.error, step.finished_at = earlier.status, earlier.error, run.pace.clock()
    step.items_in, step.items_failed = earlier.items_in, earlier.items_failed
    items = words.count(step.items_out, "item")
    context.log(Level.INFO, f"Step {step.name} was not run again: took {items} from run {run_id}")
    run.recording.emit(step)


async def pass_on_earlier_result(task: Task, write: Write) -> None:
    """A write that is already done still owes later steps what it gave."""
    context, run = task.context, task.context.run
    store, pipeline = run.store, run.definition.pipeline
    later = range(context.index + 1, len(pipeline.steps))
    needed = any(pipeline.source_of(index) == context.index for index in later)
    found = await store.read(payloads.page, write.run, (write.payload or 1) - 1, write.payloads)
    found = [listed for listed in found if listed.state is not BodyState.EXPIRED]
    if needed and (len(found) < write.payloads or write.note):
        lack = write.note or f"run {write.run} no longer has its result"
        raise Finding(f"Already done, but later steps don't get its result: {lack}", "not_found")
    for listed in found:
        if listed.origin:
            task.pass_on(
                await _as_it_was(store, write.run, listed, run.run.owner, run.learn_secret)
            )


async def _as_it_was(
    store: Store, run_id: int, listed: Payload, owner: Owner, learn: Learn | None
) -> Payload:
    if len(listed.data) < listed.size:
        listed = await store.read(payloads.with_data, run_id, listed)
    if listed.state is not BodyState.WHOLE:
        message = f"Payload {listed.n} of run {run_id} is {listed.state}, so it can't be used"
        raise StepError(message, "not_found", fatal=True)
    data = unseal_payload(store.home, listed, owner, learn)
    origin = unseal_position(store.home, listed.origin, "origin", owner)
    return Payload(data, media_type=listed.media_type, label=listed.label, origin=origin)
