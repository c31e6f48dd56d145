"""Gathering items into the files that they name."""

import asyncio
import hashlib
from collections.abc import Iterator
from itertools import islice

from runglass.config.expressions import Template
from runglass.engine.failures import ITEM_ERRORS, StepError, as_step_error
from runglass.engine.items import Item, digest
from runglass.engine.step_context import StepContext
from runglass.engine.steps.base import Refused
from runglass.engine.task import Task
from runglass.formats import jsonvalues
from runglass.model.operations import Write, WriteState
from runglass.store import ledger
from runglass.store.sql import Sql

_PAGE = 500
# Groups come back in this order, so a bad item is reported before any file is written.
_REFUSED, _EARLIER, _FILE = "1", "2", "3"


class FileGroups:
    """All the items that name one path go into that one file.

    A sync reads some records again, so its ledger also says which file each one went into.
    """

    def __init__(self, context: StepContext, path: Template) -> None:
        self._context = context
        self._path = path
        self._tracks_records = (
            context.run.definition.pipeline.is_sync and not context.definition.key
        )

    async def gather(self) -> None:
        run, items = self._context.run, iter(self._context.input)
        while page := list(islice(items, _PAGE)):
            earlier: list[str | None] = [None] * len(page)
            if self._tracks_records and not run.repeats_writes:
                earlier = await run.store.read(self._delivered_in, page)
            for item, file in zip(page, earlier, strict=True):
                self._place(item, file)
            await asyncio.sleep(0)

    def units(self) -> Iterator[Item]:
        scratch = self._context.scratch
        for group in scratch.groups():
            kind, name = group[0], group[1:]
            if kind == _REFUSED:
                for value, origin, reason in map(jsonvalues.loads, scratch.members(group)):
                    yield Refused(value, origin, StepError(reason, "expression"))
            elif kind == _EARLIER:
                # The ledger skips it, and hands its result to the later steps that still need it.
                yield Item({}, name)
            else:
                yield Item({"path": name}, self._origin(name))

    def members(self, path: str) -> Iterator[Item]:
        return (Item(value, origin) for value, origin, _ in self._entries(path))

    async def note_records(self, task: Task, path: str) -> None:
        """Called before the file's write, whose own entry then tells if they were delivered."""
        run, step = self._context.run, self._context.definition.id
        if not self._tracks_records or run.dry_run:
            return
        file, now = f"{self._owner(path)} {task.item.origin}", run.pace.clock()
        for count, (_, origin, delivered) in enumerate(self._entries(path), 1):
            for source in () if delivered else origin.split("\n"):
                identity = run.write_identity(step, source)
                run.recording.emit(Write(identity, step, "", WriteState.ENCLOSED, now, note=file))
            if count % _PAGE == 0:
                await run.recording.commit(synced=False)

    def _place(self, item: Item, earlier_file: str | None) -> None:
        context = self._context
        try:
            path = context.path(self._path, context.scope(item.value))
            path.encode()
        except ITEM_ERRORS as error:
            reason = str(as_step_error(error))
            context.scratch.add(_REFUSED, jsonvalues.dumps([item.value, item.origin, reason]))
            return
        owner, _, origin = (earlier_file or "").partition(" ")
        if earlier_file and owner != self._owner(path):
            context.scratch.add(_EARLIER + origin, b"")
        else:
            # A retry that replaces its own file must leave none of its records out.
            entry = [item.value, item.origin, bool(earlier_file)]
            context.scratch.add(_FILE + path, jsonvalues.dumps(entry))

    def _delivered_in(self, sql: Sql, items: list[Item]) -> list[str | None]:
        run, step = self._context.run, self._context.definition.id

        def entry(source: str) -> Write | None:
            return ledger.get(sql, run.ledger, [run.write_identity(step, source)])[0]

        def file_of(item: Item) -> str | None:
            record = entry(item.sources[0])
            file = entry(record.note.partition(" ")[2]) if record and record.note else None
            return record.note if record and file and file.state is WriteState.DONE else None

        return [file_of(item) for item in items]

    def _owner(self, path: str) -> str:
        return digest(self._context.run.root, path)

    def _entries(self, path: str) -> Iterator[tuple[object, str, bool]]:
        return map(jsonvalues.loads, self._context.scratch.members(_FILE + path))

    def _origin(self, path: str) -> str:
        """A file is known by its records, since a retry may give it another name."""
        hasher, position = hashlib.blake2b(digest_size=16), ""
        for member in self.members(path):
            hasher.update(member.origin.encode())
            if member.position:
                position = Item(None, f"{position}\n{member.origin}").position
        return hasher.hexdigest() + position
