"""`python`: calls a function of the user's with each item."""

import asyncio
import importlib
import inspect
import io
import runpy
import sys
import traceback
from collections.abc import Callable
from contextlib import AsyncExitStack, redirect_stderr, redirect_stdout
from typing import Any

from runglass.capture.joining import joined
from runglass.engine.failures import StepError
from runglass.engine.step_context import StepContext
from runglass.engine.steps.base import Handler, given
from runglass.engine.task import Task
from runglass.model.errors import RunglassError
from runglass.model.status import Level

_STREAMED = object()


class FunctionStep(Handler):
    _function: Callable[..., Any]

    async def open(self, resources: AsyncExitStack) -> None:
        context, run = self.context, self.context.run
        printed = resources.enter_context(_PrintedLines(context))
        resources.enter_context(redirect_stdout(printed))
        resources.enter_context(redirect_stderr(printed))
        resources.enter_context(
            joined(run.recording, context.step.number, lambda: next(run.step_numbers))
        )
        reference = given(context.definition.python).function
        module, _, name = reference.partition(":")
        folder = run.definition.folder
        sys.path.insert(0, str((folder / module).parent))
        try:
            is_file = module.endswith(".py")
            names = (
                runpy.run_path(str(folder / module))
                if is_file
                else vars(importlib.import_module(module))
            )
        except (Exception, SystemExit) as error:
            raise self._failure(error, f"Cannot load {module}: ") from None
        if not callable(names.get(name)):
            raise StepError(f"{module} has no function {name}", "code")
        self._function = names[name]

    async def handle(self, task: Task) -> None:
        context = self.context
        python = given(context.definition.python)
        arguments = {name: value.value(task.scope) for name, value in python.args.items()}
        if context.is_rehearsed:
            context.log(Level.INFO, f"Would call {python.function} for {task.label}")
            task.stand_in()
            return

        def call_in_thread() -> Any:
            try:
                result = self._function(task.item.value, **arguments)
                if not inspect.isgenerator(result):
                    return result
                for record in result:
                    task.put_record(record)
            except (StopIteration, KeyboardInterrupt, asyncio.CancelledError) as error:
                # These can't cross into the event loop: they would hang it or end it.
                raise self._failure(error) from None
            return _STREAMED

        async def call(_: int) -> Any:
            try:
                result = await asyncio.to_thread(call_in_thread)
                if inspect.isasyncgen(result):
                    async for record in result:
                        task.put_record(record)
                    return _STREAMED
                return await result if inspect.isawaitable(result) else result
            except (StepError, RunglassError):
                raise
            except (Exception, SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
                if (running := asyncio.current_task()) and running.cancelling():
                    raise  # It is the run that was cancelled, not a task of the function's own.
                raise self._failure(error) from None

        result = await (task.write(call) if context.definition.is_write else context.attempt(call))
        if result is not _STREAMED:
            task.result(task.item.value if result is None else result)

    def _failure(self, error: BaseException, lead: str = "") -> StepError:
        report = traceback.TracebackException.from_exception(error)
        ours = [index for index, frame in enumerate(report.stack) if frame.filename == __file__]
        del report.stack[: max(ours, default=-1) + 1]
        self.context.log(Level.ERROR, "".join(report.format()))
        return StepError(f"{lead}{type(error).__name__}: {error}", "code")


class _PrintedLines(io.StringIO):
    """Sends what the function prints to the step's log."""

    def __init__(self, context: StepContext) -> None:
        super().__init__()
        self._context = context
        self._unfinished = ""

    def write(self, text: str) -> int:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in lines:
            self._context.log(Level.INFO, line)
        return len(text)

    def close(self) -> None:
        if self._unfinished:
            self.write("\n")
