"""Taking one step through its items."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass

from runglass.engine import reuse
from runglass.engine.digests import canonical, digest
from runglass.engine.failures import ITEM_ERRORS, Finding, Held, StepError, as_step_error
from runglass.engine.items import EarlierFile, Item
from runglass.engine.step_context import StepContext
from runglass.engine.steps import handler_for
from runglass.engine.steps.base import Refused
from runglass.engine.task import Task
from runglass.formats import words
from runglass.model.errors import StoreError
from runglass.model.operations import Operation, Outcome, Write, WriteState
from runglass.model.status import Category, Level, Status
from runglass.store import ledger

_BREATHE_EVERY = 200
_PROGRESS_MS = 250
_UNSENT = "Not sent in a dry run"


@dataclass(slots=True)
class StepResult:
    fatal: StepError | None = None
    """What stopped the step."""
    unknown: StepError | None = None
    """The first write of unknown outcome. The step went on, but the run must end as failed."""
    handled: StepError | None = None
    """The first failure that `on_error` let pass, or the first finding."""


class StepRun:
    def __init__(self, context: StepContext) -> None:
        self._context = context
        self._definition = context.definition
        self._is_write = context.definition.is_write
        # "12 invoices sent to three systems is 36": fetching them is not a 37th.
        self._counts_operations = self._is_write or (
            context.definition.goes_outside and not context.reads_the_trigger
        )
        pipeline = context.run.definition.pipeline
        self._leads_to_checkpoint = any(
            step.checkpoint and context.index in (index, *pipeline.upstream(index))
            for index, step in enumerate(pipeline.steps)
        )
        self._handler = handler_for(context)
        self._result = StepResult()
        self._has_history = False
        self._skipped = 0
        self._reported_at = context.run.pace.clock()

    async def execute(self) -> StepResult:
        context, step, run = self._context, self._context.step, self._context.run
        run.recording.emit(step)
        given = "" if context.reads_the_trigger else f" with {_items(context.input.count)}"
        context.log(Level.INFO, f"Step {step.name} started{given}")
        try:
            async with AsyncExitStack() as resources:
                resources.enter_context(closing(context.scratch))
                if context.input.count:
                    await self._work_through_items(resources)
        except ITEM_ERRORS as error:
            self._result.fatal = as_step_error(error)
            context.log(Level.ERROR, str(self._result.fatal), self._result.fatal.call)
        finally:
            run.recording.emit(step)
        self._end()
        return self._result

    async def _work_through_items(self, resources: AsyncExitStack) -> None:
        run = self._context.run
        if self._is_write:
            self._has_history = not await run.store.read(ledger.is_empty, run.ledger)
        await self._handler.open(resources)
        units, turn = self._handler.units(), asyncio.Lock()

        async def next_unit() -> Item | None:
            async with turn:
                return await anext(units, None)

        async def lane() -> None:
            while not self._result.fatal and (item := await next_unit()) is not None:
                await self._take(item)

        if self._handler.parallel == 1:
            async for item in units:
                await self._take(item)
                if self._result.fatal:
                    break
        else:
            # After a failure, calls that are under way finish, so that their outcome is known.
            lanes = [lane() for _ in range(self._handler.parallel)]
            for outcome in await asyncio.gather(*lanes, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome
        if self._is_write:
            await self._leave_waiting(units)
            await self._context.book.note_met(at_least=1)

    async def _leave_waiting(self, units: AsyncIterator[Item]) -> None:
        ordinal = self._context.step.items_in
        async for item in units:
            ordinal += 1
            self._operation(Task(self._context, item, ordinal), Outcome.WAITING, "Not reached")

    async def _take(self, item: Item) -> None:
        context, step = self._context, self._context.step
        step.items_in += 1
        task = Task(context, item, step.items_in)
        # If the write is done and this stays, a retry knows that its result is not whole.
        flaw: str | None = "the step was interrupted"
        try:
            if item.is_stand_in:
                await self._rehearse(task)
            elif isinstance(item, Refused):
                raise item.error
            elif not self._is_write or await self._is_due(task):
                await self._handler.handle(task)
                if context.is_rehearsed:
                    self._operation(task, Outcome.WAITING, _UNSENT)
                elif self._counts_operations:
                    self._operation(task, Outcome.PROCESSED)
            flaw = None
        except StoreError:
            raise
        except ITEM_ERRORS as error:
            flaw = str(error)
            if task.state is WriteState.INTENDED:
                task.note(WriteState.UNKNOWN, flaw)
            self._fail(task, as_step_error(error))
        finally:
            if task.state is WriteState.DONE:
                task.note(WriteState.DONE, flaw)
        if self._definition.goes_outside or step.items_in % _BREATHE_EVERY == 0:
            await self._breathe()

    async def _rehearse(self, task: Task) -> None:
        """Show as much as can be shown without the result of an earlier, unsent write."""
        shown, is_rehearsed = False, self._context.is_rehearsed
        if (is_rehearsed or self._definition.batch) and not isinstance(task.item, Refused):
            with suppress(*ITEM_ERRORS):
                task.identify()
                await self._handler.handle(task)
                shown = True
        if not shown:
            task.stand_in()
        if self._counts_operations or is_rehearsed:
            lack = "Not known in a dry run: it needs the result of an earlier write"
            self._operation(task, Outcome.WAITING, _UNSENT if shown else lack)

    async def _breathe(self) -> None:
        """Let a stop or a time limit through, and show how far the step has come."""
        run = self._context.run
        if (now := run.pace.clock()) - self._reported_at >= _PROGRESS_MS:
            self._reported_at = now
            run.recording.emit(self._context.step)
            await asyncio.sleep(0)

    async def _is_due(self, task: Task) -> bool:
        """Whether the ledger lets this write be sent."""
        context, run = self._context, self._context.run
        task.identify()
        if self._definition.key and self._is_a_double(task):
            context.log(Level.WARNING, f"{task.label}: not sent again; an earlier item is the same")
            return False
        if not self._has_history:
            return True
        entries = await task.history()
        known = [entry for entry in entries if entry]
        done = [entry for entry in known if entry.state is WriteState.DONE]
        if len(done) == len(entries):
            self._skipped += 1
            await reuse.pass_on_earlier_result(task, done[0])
            return False
        if doubtful := done or [entry for entry in known if not entry.idempotent]:
            raise _held(doubtful[0], run.run.id)
        if isinstance(task.item, EarlierFile):
            raise task.hold(task.item.doubt)
        if known and not self._definition.is_repeatable:
            raise task.hold("It may have been applied, and the step is no longer idempotent")
        await task.hold_if_sent_formerly()
        task.earlier_tries, task.maybe_applied = known, bool(known)
        return True

    def _is_a_double(self, task: Task) -> bool:
        """Only the first item with a key is sent. Leaving out a different one needs a word."""
        seen, identity = self._context.scratch.occurrence, task.identities[0]
        same = seen(digest(identity, canonical(task.item.value)).encode())
        first = same == 1 and seen(identity.encode()) == 1
        if same == 1 and not first:
            raise Finding("Not sent: an earlier, different item has the same key", "expression")
        return not first

    def _fail(self, task: Task, error: StepError) -> None:
        context, result = self._context, self._result
        context.step.items_failed += 1
        task.call = error.call = error.call or task.call
        on_error = self._definition.on_error
        reaction = "review" if isinstance(error, Finding) else error.reaction(on_error)
        unknown = task.state is WriteState.UNKNOWN and not self._definition.is_repeatable
        if unknown or isinstance(error, Held):
            result.unknown = result.unknown or error
        if reaction == "fail":
            result.fatal = result.fatal or error
        else:
            result.handled = result.handled or error
        if self._leads_to_checkpoint:
            context.run.cursor_limit.block()
        elif reaction != "review":
            context.run.cursor_limit.hold_at(task.item)
        outcome = Outcome.NEEDS_REVIEW if reaction == "review" else Outcome.FAILED
        self._operation(task, outcome, str(error), error.type)
        about = "" if context.reads_the_trigger else f"{task.label}: "
        is_news = unknown and not isinstance(error, Held)
        doubt = ". It may have been applied, so it is not sent again" if is_news else ""
        level = Level.WARNING if reaction == "review" else Level.ERROR
        context.log(level, f"{about}{error}{doubt}", error.call)

    def _operation(
        self, task: Task, outcome: Outcome, detail: str | None = None, error_type: str | None = None
    ) -> None:
        run, step = self._context.run, self._context.step
        operation = Operation(
            run.pace.clock(), step.number, task.label, outcome, error_type, detail
        )
        operation.call, operation.is_write = task.call, self._is_write
        run.recording.operation(operation)

    def _end(self) -> None:
        context, step, result = self._context, self._context.step, self._result
        step.finished_at = context.run.pace.clock()
        trouble = result.fatal or result.unknown or result.handled
        step.error = str(trouble) if trouble else None
        if result.fatal or result.unknown:
            step.status, level, verb = Status.FAILED, Level.ERROR, "failed after"
        elif result.handled:
            step.status, level, verb = Status.WARNINGS, Level.WARNING, "finished in"
        else:
            step.status, level, verb = Status.SUCCESS, Level.INFO, "finished in"
        counts = [f"{_items(step.items_out)} out"]
        if step.items_failed:
            findings = words.count(step.items_failed, "finding")
            counts.append(findings if self._definition.check else f"{step.items_failed:,} failed")
        if self._skipped:
            counts.append(f"{words.count(self._skipped, 'write')} skipped as already done")
        took = words.duration(step.duration_ms)
        context.log(level, f"Step {step.name} {verb} {took}: {', '.join(counts)}")
        context.run.recording.emit(step)


def _held(write: Write, run_id: int) -> Held:
    if write.run == run_id and write.state is WriteState.INTENDED:
        message = f"The worker died while it was sending {write.item}, so that is held"
        return Held(message, Category.RUNNER)
    return Held(f"Run {write.run} may have sent {write.item} already, so it is held")


def _items(count: int) -> str:
    return words.count(count, "item")
