"""What a step type can use while it runs: the log, its output, and calls that are tried again."""

import re
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, TypeVar

from runglass.config.expressions import Scope, Template
from runglass.config.file_steps import S3, Files
from runglass.engine import placement
from runglass.engine.book import Book
from runglass.engine.context import RunContext
from runglass.engine.digests import digest
from runglass.engine.failures import RETRIES, StepError
from runglass.engine.items import Spool
from runglass.formats import words
from runglass.model import times
from runglass.model.events import Attempting
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.status import Category, Level
from runglass.model.transactions import Transaction
from runglass.store.scratch import Scratch

T = TypeVar("T")

MAX_WAIT_MS = 5 * times.MINUTE
_FIRST_WAIT_MS = times.SECOND
_NO_FOLDER = re.compile(r"(?<=/)\.?/")


class StepContext:
    def __init__(self, run: RunContext, index: int) -> None:
        self.run = run
        self.index = index
        self.definition = run.definition.pipeline.steps[index]
        source_index = run.definition.pipeline.source_of(index)
        self.reads_the_trigger = source_index is None
        self.is_rehearsed = run.dry_run and (
            self.definition.is_write or self.definition.may_change_things
        )
        """A dry run only shows what this step would do."""
        source, self.input = run.outputs[source_index]
        self.step = Step(
            next(run.step_numbers),
            self.definition.id,
            self.definition.type,
            source=source,
            started_at=run.pace.clock(),
        )
        self.book = Book(run, self.definition.id)
        self.output = Spool()
        self.scratch = Scratch()
        run.outputs[index] = (self.step.number, self.output)

    def scope(self, item: Any, **more: Any) -> Scope:
        return {**self.run.scope, "item": item, **more}

    def earlier_files(self) -> Files | None:
        """The nearest step with files that the items came through."""
        pipeline = self.run.definition.pipeline
        earlier = (pipeline.steps[index].files for index in pipeline.upstream(self.index))
        return next(filter(None, earlier), None)

    @cached_property
    def listed_folders(self) -> list[str]:
        """The folders that the author named in that step, and in triggers that watch files."""
        earlier, triggers = self.earlier_files(), self.run.definition.pipeline.triggers
        named = [trigger.files for trigger in triggers if trigger.files]
        return [
            placement.fixed_folder(template, self.run.scope)
            for template in ([earlier.path, *named] if earlier else named)
        ]

    def path(self, template: Template, scope: Scope) -> str:
        path = placement.path(template, scope, self.listed_folders)
        if "item" not in template.names or isinstance(self.definition.files, S3):
            return path
        # Two spellings of one file must not pass for two files, or one would replace the other.
        return _NO_FOLDER.sub("", path)

    def subject(self, name: str | None, *, is_key: bool = False) -> str:
        """What tells a record from others in any run, however it has changed. Empty if nothing."""
        run = self.run
        given = "" if is_key or run.in_a_sync else run.input_origin
        return digest(run.run.name, run.run.environment, given, name) if name else ""

    def log(self, level: Level, message: str, call: int | None = None) -> None:
        self.run.recording.log(level, message, self.step.number, call)

    def record_call(self, call: Transaction) -> int | None:
        call.step = self.step.number
        return self.run.recording.transaction(call)

    def put(self, payload: Payload) -> int | None:
        """Pass an item on to later steps, and record it."""
        self.run.count_output(len(payload.data))
        self.output.append(payload.data, payload.media_type, payload.origin)
        self.step.items_out += 1
        payload.step = self.step.number
        return self.run.recording.payload(payload)

    async def attempt(
        self,
        action: Callable[[int], Awaitable[T]],
        may_repeat: Callable[[StepError], bool] = lambda _: True,
    ) -> T:
        """Call `action(attempt)` until it works, or its kind of failure has no retries left."""
        used = dict.fromkeys(Category, 0)
        run, attempt = self.run.run, 1
        while True:
            began = self.run.pace.clock()
            try:
                result = await action(attempt)
            except StepError as error:
                left = RETRIES[error.category] - used[error.category]
                wait = (
                    _FIRST_WAIT_MS * 2 ** (attempt - 1) if error.wait_ms is None else error.wait_ms
                )
                if left <= 0 or not may_repeat(error):
                    raise
                if wait > MAX_WAIT_MS:
                    asked = f"Not trying again: asked to wait {words.duration(wait)}"
                    self.log(Level.WARNING, asked, error.call)
                    raise
                used[error.category] += 1
                attempt, limit = attempt + 1, attempt + left
                when = f" in {words.duration(wait)}" if wait else ""
                reason = f"after an {error.category} failure: {error}"
                self.log(Level.WARNING, f"Attempt {attempt} of {limit}{when}, {reason}", error.call)
                wasted = max(0, self.run.pace.clock() - began) + wait
                self.run.recording.emit(Attempting(attempt, limit, wasted))
                await self.run.pace.sleep(wait / 1000)
            else:
                if attempt > 1:
                    self.run.recording.emit(Attempting(run.attempt, run.attempt_limit))
                return result
