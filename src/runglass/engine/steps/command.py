"""`command`: runs a program for each item. Data reaches it as arguments, never through a shell."""

import asyncio
import io
import os
import shlex

from runglass.capture.children import run_child
from runglass.engine import placement
from runglass.engine.failures import StepError
from runglass.engine.steps.base import Handler, given
from runglass.engine.task import Task
from runglass.formats import words
from runglass.model.errors import InputError
from runglass.model.status import Category, Level
from runglass.model.transactions import MAX_BODY_BYTES, to_wire


class CommandStep(Handler):
    async def handle(self, task: Task) -> None:
        context, scope = self.context, task.scope
        run, definition = context.run, context.definition
        command = given(definition.command)
        argv = placement.arguments(command.run, scope)
        folder = run.definition.folder / (placement.path(command.cwd, scope) if command.cwd else "")
        env = dict(os.environ) | {name: value.text(scope) for name, value in command.env.items()}
        stdin = to_wire(command.stdin.text(scope)) if command.stdin else None
        if context.is_rehearsed:
            context.log(Level.INFO, f"Would run {shlex.join(argv)}")
            if command.output == "log":
                task.result(task.item.value)
            else:
                task.stand_in()
            return

        async def start(_: int) -> bytes:
            context.log(Level.INFO, f"Running {shlex.join(argv)}")
            try:
                async with asyncio.timeout(command.timeout / 1000 if command.timeout else None):
                    child = await run_child(
                        run.recording,
                        context.step.number,
                        argv,
                        cwd=folder,
                        env=env,
                        stdin=stdin,
                        capture_stdout=command.output != "log",
                        max_output=min(run.definition.pipeline.limits.output, MAX_BODY_BYTES),
                        new_step_number=lambda: next(run.step_numbers),
                    )
            except TimeoutError:
                message = f"{argv[0]} did not end within {words.duration(command.timeout)}"
                raise StepError(message, "timeout", Category.EXTERNAL) from None
            except (OSError, ValueError) as error:
                reason = error.strerror if isinstance(error, OSError) else error
                message = f"Cannot start {argv[0]} in {folder}: {reason}"
                raise StepError(message, "command", not_applied=True) from None
            if child.exit_code:
                said = f": {child.error}" if child.error else ""
                raise StepError(
                    f"{argv[0]} exited with {child.exit_code}{said}",
                    "command",
                    call=child.failed_call,
                    not_applied=child.exit_code in definition.not_applied,
                )
            return child.stdout

        stdout = await (task.write(start) if definition.is_write else context.attempt(start))
        if command.output == "log":
            task.result(task.item.value)
            return
        try:
            await task.records(io.BytesIO(stdout), command.layout(command.output, total_row="keep"))
        except InputError as error:
            raise StepError(f"The output of {argv[0]}: {error}", "format") from None
