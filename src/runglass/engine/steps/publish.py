"""`publish`: stages every file under a hidden name, and only then gives them their real names."""

import posixpath
from collections.abc import AsyncIterator
from functools import partial

from runglass.engine.failures import ITEM_ERRORS, Finding, StepError, as_step_error
from runglass.engine.items import EarlierFile, Item
from runglass.engine.places.staging import staged_name
from runglass.engine.steps.base import Refused
from runglass.engine.steps.files import FilesStep
from runglass.engine.task import Task
from runglass.formats import words
from runglass.model.operations import WriteState
from runglass.model.status import Level


class PublishStep(FilesStep):
    _hidden = 0
    """How many staged files are not yet renamed."""
    _interrupted = False

    async def units(self) -> AsyncIterator[Item]:
        if not self.context.run.dry_run:
            try:
                await self._stage_all()
            except ITEM_ERRORS as error:
                if not as_step_error(error).pauses_publishing:
                    await self._clear_away()
                raise
        for unit in self.grouped_units():
            yield unit
        if not self._interrupted:
            await self._clear_away()

    async def deliver(self, task: Task, path: str) -> None:
        run = self.context.run
        if run.dry_run:
            await super().deliver(task, path)
            return
        try:
            await self.send(
                task, path, partial(self.access.rename, staged_name(run.run, path), path)
            )
        except StepError as error:
            error.fatal = True
            self._interrupted |= not isinstance(error, Finding)
            raise
        self._hidden -= 1
        task.call = self.access.last_call
        task.put({"name": posixpath.basename(path), "path": path})

    async def _stage_all(self) -> None:
        context, run = self.context, self.context.run
        # The step must be on record as running, so that a crash from here on pauses the run.
        await run.recording.commit(synced=False)
        for ordinal, unit in enumerate(self.grouped_units(), 1):
            if (
                isinstance(unit, Refused)
                and unit.error.reaction(context.definition.on_error) == "fail"
            ):
                raise unit.error
            if isinstance(unit, Refused | EarlierFile):
                continue
            task = Task(context, unit, ordinal)
            task.identify()
            if not all(entry and entry.state is WriteState.DONE for entry in await task.history()):
                path = self.destination(task)
                async with self.content(task, path) as file:
                    await context.attempt(
                        partial(self.access.upload, staged_name(run.run, path), file)
                    )
                self._hidden += 1
        context.log(Level.INFO, f"Staged {words.count(self._hidden, 'file')}; committing")

    async def _clear_away(self) -> None:
        """Files that were held back, or staged before a mistake that no resuming can mend."""
        if self._hidden:
            try:
                await self.context.attempt(partial(self.access.discard_staged, self.config))
            except StepError as error:
                self.context.log(Level.WARNING, f"Staged files may remain: {error}", error.call)
