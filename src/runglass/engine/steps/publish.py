"""`publish`: stages every file under a hidden name, and only then gives them their real names."""

import posixpath
from collections.abc import AsyncIterator
from functools import partial

from runglass.engine.failures import StepError
from runglass.engine.items import Item, digest
from runglass.engine.places.base import hidden_beside
from runglass.engine.steps.base import Refused
from runglass.engine.steps.files import FilesStep
from runglass.engine.task import Task
from runglass.formats import words
from runglass.model.operations import WriteState
from runglass.model.status import Level


class PublishStep(FilesStep):
    async def units(self) -> AsyncIterator[Item]:
        if not self.context.run.dry_run:
            await self._stage_all()
        for unit in self.grouped_units():
            yield unit

    async def deliver(self, task: Task, path: str) -> None:
        if self.context.run.dry_run:
            await super().deliver(task, path)
            return
        try:
            await task.write(partial(self.access.rename, self._staged(path), path))
        except StepError as error:
            error.fatal = True
            raise
        task.call = self.access.last_call
        task.put({"name": posixpath.basename(path), "path": path})

    async def _stage_all(self) -> None:
        context, run = self.context, self.context.run
        # The step must be on record as running, so that a crash from here on pauses the run.
        await run.recording.commit(synced=False)
        staged = 0
        for ordinal, unit in enumerate(self.grouped_units(), 1):
            if isinstance(unit, Refused):
                if unit.error.reaction(context.definition.on_error) == "fail":
                    raise unit.error
                continue
            task = Task(context, unit, ordinal)
            task.identify()
            if not all(entry and entry.state is WriteState.DONE for entry in await task.history()):
                path = self.destination(task)
                async with self.content(task, path) as file:
                    await context.attempt(partial(self.access.upload, self._staged(path), file))
                staged += 1
        context.log(Level.INFO, f"Staged {words.count(staged, 'file')}; committing")

    def _staged(self, path: str) -> str:
        return hidden_beside(path, f"{digest(self.context.run.ledger)[:8]}.staged")
