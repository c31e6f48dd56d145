"""`file`, `sftp` and `s3`: list by pattern, read, write and copy."""

import asyncio
import glob
import os
import posixpath
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from typing import IO, Any

from runglass.engine import placement
from runglass.engine.digests import digest
from runglass.engine.failures import ITEM_ERRORS, StepError, as_step_error
from runglass.engine.items import Item
from runglass.engine.places.access import Access
from runglass.engine.places.patterns import Pattern
from runglass.engine.steps.base import Handler, Refused, given
from runglass.engine.steps.file_groups import FileGroups
from runglass.engine.task import Task
from runglass.formats import records
from runglass.model.errors import InputError
from runglass.store.scratch import Scratch


class FilesStep(Handler):
    async def open(self, resources: AsyncExitStack) -> None:
        context = self.context
        self.config = given(context.definition.files)
        self.access = await resources.enter_async_context(Access(context, self.config))
        if self.config.action == "write":
            self._groups = FileGroups(context, self.config.path)
            await self._groups.gather()
        if self.config.action == "copy":
            self._source_config = given(context.earlier_files())
            self._source = await resources.enter_async_context(Access(context, self._source_config))

    async def units(self) -> AsyncIterator[Item]:
        for unit in self.grouped_units():
            yield unit

    def grouped_units(self) -> Iterator[Item]:
        if self.config.action == "write":
            return self._groups.units()
        return self._copies() if self.config.action == "copy" else iter(self.context.input)

    def _copies(self) -> Iterator[Item]:
        with closing(Scratch()) as seen:
            for item in self.context.input:
                task = Task(self.context, item, 0)
                try:
                    source, path = self._source_path(task), self.destination(task)
                    new = seen.occurrence(digest(source, path).encode()) == 1
                    if new and seen.occurrence(digest(path).encode()) > 1:
                        raise StepError(f"Another file is copied to {path} too", "expression")
                except ITEM_ERRORS as error:
                    yield Refused(item.value, item.origin, as_step_error(error))
                else:
                    yield item

    async def handle(self, task: Task) -> None:
        context = self.context
        if self.config.action == "list":
            pattern = Pattern.parse(context.path(self.config.path, task.scope))
            for file in await context.attempt(partial(self.access.list, pattern)):
                task.put_record(file)
        elif self.config.action == "read":
            await self._read(task, context.path(self.config.path, task.scope))
        else:
            path = self.destination(task)
            if self.config.action == "write":
                await self._refuse_to_displace(path)
                await self._groups.note_records(task, path)
            await self.deliver(task, path)
        task.call = self.access.last_call

    async def _refuse_to_displace(self, path: str) -> None:
        """A sync sends each record once, so those in a file that it replaces would be lost."""
        if not (earlier := await self._groups.displaced(path)):
            return
        folder, slash, name = path.rpartition("/")
        try:
            exact = Pattern(folder + slash, (glob.escape(name),))
            still_there = await self.context.attempt(partial(self.access.list, exact))
        except StepError as error:
            if error.type == "not_found":
                return
            raise
        if still_there:
            raise StepError(
                f"{path} holds records of run {earlier.run}, which replacing it would lose. Put"
                " run.id in the path, or allow this with idempotent: true",
                "denied",
            )

    def destination(self, task: Task) -> str:
        if self.config.action == "write":
            return str(task.item.value["path"])
        path = self.context.path(self.config.path, task.scope)
        if path.endswith("/"):
            name = str(task.item.value.get("name") or posixpath.basename(self._source_path(task)))
            if not placement.is_inside(name, ""):
                raise StepError(f"{name!r} is not a file in the folder {path}", "expression")
            return path + name
        return path

    async def deliver(self, task: Task, path: str) -> None:
        async with self.content(task, path) as file:
            size = file.seek(0, os.SEEK_END)
            if self.context.run.dry_run:
                self.access.record_unsent(path, file)
            else:
                await self.send(task, path, partial(self.access.upload, path, file))
        task.call = self.access.last_call
        task.put({"name": posixpath.basename(path), "path": path, "size": size})

    async def send(self, task: Task, path: str, act: Callable[[int], Awaitable[None]]) -> None:
        traced = self.config.action == "write" and self._groups.traces_records
        await task.write(act, path, partial(self._groups.records, path) if traced else None)

    @asynccontextmanager
    async def content(self, task: Task, path: str) -> AsyncIterator[IO[bytes]]:
        """What is to be written, in a temporary file."""
        with tempfile.TemporaryFile() as file:
            if self.config.action == "copy":
                source = self._source_path(task)
                await self.context.attempt(partial(self._source.download, source, file))
            else:
                try:
                    values = partial(self._groups.values, path)
                    await asyncio.to_thread(records.write_records, file, values, self._layout(path))
                except InputError as error:
                    raise StepError(f"{path}: {error}", "format") from None
            file.flush()
            yield file

    async def _read(self, task: Task, path: str) -> None:
        with tempfile.TemporaryFile() as file:
            await self.context.attempt(partial(self.access.download, path, file))
            try:
                await task.records(file, self._layout(path))
            except InputError as error:
                raise StepError(f"{path}: {error}", "format", call=self.access.last_call) from None

    def _source_path(self, task: Task) -> str:
        value: Any = task.item.value
        path = value.get("path") if isinstance(value, dict) else None
        if not isinstance(path, str):
            raise StepError("copy needs items with a path, as list gives them", "expression")
        if not any(placement.is_inside(path, folder) for folder in self.context.listed_folders):
            raise StepError(f"{path!r} is not in a folder that an earlier step used", "expression")
        return path

    def _layout(self, path: str) -> records.Layout:
        tab = "\t" if path.lower().endswith(".tsv") else None
        return self.config.layout(self.config.format or records.format_of(path), delimiter=tab)
