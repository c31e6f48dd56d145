"""Gathering items into the files that they name."""

import asyncio
import hashlib
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from runglass.config.expressions import Template
from runglass.engine.digests import digest
from runglass.engine.failures import ITEM_ERRORS, StepError, as_step_error
from runglass.engine.items import STAND_IN, EarlierFile, Item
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
_ELSEWHERE = "It may have been written, and its records would now go into another file"


class _Before(NamedTuple):
    """The file that a record went into, or may have."""

    file: Write
    by_this_run: bool
    """Or by the run that this one retries."""
    identity: str
    doubt: str


class FileGroups:
    """All the items that name one path go into that one file.

    Where a record can come again under another path, the ledger says which file it went into.
    """

    def __init__(self, context: StepContext, path: Template) -> None:
        self._context = context
        self._path = path
        self._only_path: str | None = None
        self._owner = digest(context.run.run.root)
        self._in_doubt: set[str] = set()
        self._earlier: dict[str, _Before] = {}
        self.traces_records = context.run.definition.pipeline.traces_file_records

    async def gather(self) -> None:
        run, items = self._context.run, iter(self._context.input)
        looks_back = self.traces_records and not await run.store.read(ledger.is_empty, run.ledger)
        while page := list(islice(items, _PAGE)):
            earlier: list[_Before | None] = [None] * len(page)
            if looks_back:
                earlier = await run.store.read(self._delivered_in, page)
                await self._context.book.note_met()
            for item, before in zip(page, earlier, strict=True):
                self._place(item, before)
            await asyncio.sleep(0)

    def units(self) -> Iterator[Item]:
        scratch = self._context.scratch
        for group in scratch.groups():
            kind, name = group[0], group[1:]
            if kind == _REFUSED:
                for value, origin, reason in map(jsonvalues.loads, scratch.members(group)):
                    yield Refused(value, origin, StepError(reason, "expression"))
            elif kind == _EARLIER:
                # The ledger holds it, or skips it and hands its result to later steps.
                before = self._earlier[name]
                yield EarlierFile(
                    {"path": before.file.item}, self._origin(group), name, before.doubt
                )
            else:
                yield Item({"path": name}, self._origin(group))

    def values(self, path: str) -> Iterator[Any]:
        return (jsonvalues.loads(data) for data, _, _ in self._entries(_FILE + path))

    def records(self, path: str) -> Iterator[tuple[str, str]]:
        """The identity and subject of each record that is new in this file, for comparing runs."""
        context = self._context
        for data, origin, delivered in self._entries(_FILE + path):
            item = Item(jsonvalues.loads(data), origin)
            for source in () if delivered else item.sources:
                yield context.book.identity(source), context.subject(item.name)

    async def note_records(self, task: Task, path: str) -> None:
        """Called before the file's write, whose own entry then tells if they were delivered."""
        run, step = self._context.run, self._context.definition.id
        if not self.traces_records or run.dry_run:
            return
        task.maybe_applied |= path in self._in_doubt
        now = run.pace.clock()
        if run.in_a_sync:
            place = Write(
                self._identity_of(path), step, self._names_in(path), WriteState.ENCLOSED, now
            )
            place.note, place.target = task.identities[0], self._owner
            run.recording.emit(place)
        for count, (identity, subject) in enumerate(self.records(path), 1):
            entry = Write(identity, step, "", WriteState.ENCLOSED, now, note=task.identities[0])
            entry.target, entry.subject = self._owner, subject
            run.recording.emit(entry)
            if count % _PAGE == 0:
                await run.recording.commit(synced=False)

    async def displaced(self, path: str) -> Write | None:
        """A file that an earlier run of a sync wrote at this path, with other records in it.

        Newer versions of the same named records displace nothing.
        """
        run, book = self._context.run, self._context.book

        def look_up(sql: Sql) -> Write | None:
            place = book.entry(sql, self._identity_of(path))
            if not place or place.target == self._owner or place.item == self._names_in(path):
                return None
            file = book.carrier(sql, place)
            return file if file and file.state is WriteState.DONE else None

        guarded = run.in_a_sync and not self._context.definition.idempotent
        return await run.store.read(look_up) if guarded else None

    def _identity_of(self, path: str) -> str:
        return self._context.book.identity(f"path {path}")

    def _names_in(self, path: str) -> str:
        """A digest that is the same in any order. A record without a name is like no other."""
        total = 0
        for data, origin, _ in self._entries(_FILE + path):
            total += int(digest(Item(jsonvalues.loads(data), origin).name or origin), 16)
        return f"{total:x}"

    def _place(self, item: Item, before: _Before | None) -> None:
        context = self._context
        try:
            path = self._only_path or context.path(self._path, context.scope(item.value))
            path.encode()
            self._only_path = None if "item" in self._path.names else path
        except ITEM_ERRORS as error:
            reason = str(as_step_error(error))
            context.scratch.add(_REFUSED, jsonvalues.dumps([item.value, item.origin, reason]))
            return
        done = before is not None and before.file.state is WriteState.DONE
        if before and not self._replaces(before, path):
            self._earlier[before.identity] = before
            self._add(_EARLIER + before.identity, Item(None, item.origin), done)
            return
        if before and not done:
            self._in_doubt.add(path)
        # A retry that replaces its own file must leave none of its records out.
        self._add(_FILE + path, item, done)

    def _replaces(self, before: _Before, path: str) -> bool:
        file = before.file
        if file.identity != before.identity or file.target != digest(path):
            return False
        if file.state is WriteState.DONE:
            return before.by_this_run
        return file.idempotent and self._context.definition.is_repeatable

    def _delivered_in(self, sql: Sql, items: list[Item]) -> list[_Before | None]:
        book = self._context.book

        def file_of(source: str) -> _Before | None:
            record = book.entry(sql, book.identity(source))
            if record and (file := book.carrier(sql, record)):
                return _Before(file, record.target == self._owner, file.identity, _ELSEWHERE)
            if found := book.sent_formerly(sql, [source], [record]):
                # A person's word on the other step's file is kept under this step's name.
                file, verdict = found[0], book.entry(sql, book.identity(found[0].identity))
                if verdict is None or verdict.state is not WriteState.REJECTED:
                    return _Before(file, False, book.identity(file.identity), found[1])
            return None

        return [file_of(item.sources[0]) for item in items]

    def _add(self, group: str, item: Item, delivered: bool) -> None:
        entry = b"%d%s\0%s" % (delivered, item.origin.encode(), jsonvalues.dumps(item.value))
        self._context.scratch.add(group, entry)

    def _entries(self, group: str) -> Iterator[tuple[bytes, str, bool]]:
        """Each member's JSON, its origin, and whether it was delivered before."""
        for entry in self._context.scratch.members(group):
            origin, _, data = entry[1:].partition(b"\0")
            yield data, origin.decode(), entry.startswith(b"1")

    def _origin(self, group: str) -> str:
        """A file is known by its records, since a retry may give it another name."""
        hasher, position, mark = hashlib.blake2b(digest_size=16), "", ""
        for _, origin, _ in self._entries(group):
            hasher.update(origin.encode())
            mark = mark or (STAND_IN if origin.startswith(STAND_IN) else "")
            if " " in origin:
                position = Item(None, f"{position}\n{origin}").position
        return mark + hasher.hexdigest() + position
