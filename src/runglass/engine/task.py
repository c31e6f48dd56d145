"""One item in one step: what it puts out, and the ledger entry of its write."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import IO, Any, TypeVar

from runglass.config.sandbox import as_text
from runglass.engine import rivals
from runglass.engine.digests import canonical, digest
from runglass.engine.failures import Held, StepError
from runglass.engine.items import STAND_IN, EarlierFile, Item
from runglass.engine.step_context import StepContext
from runglass.formats import jsonvalues
from runglass.formats.records import Layout, read_document, read_records
from runglass.model.errors import StoreError
from runglass.model.operations import Write, WriteState
from runglass.model.payloads import JSON_TYPE, Payload
from runglass.store.sql import Sql

T = TypeVar("T")


class Task:
    def __init__(self, context: StepContext, item: Item, ordinal: int) -> None:
        self.context = context
        self.item = item
        self.scope = context.scope(item.value)
        self.call: int | None = None
        """The last call made for this item."""
        self.state: WriteState | None = None
        self.identities: list[str] = []
        self.earlier_tries: list[Write] = []
        """Of unknown outcome."""
        self.maybe_applied = False
        """A try in this run or an earlier one may have been applied."""
        self._by_source: list[str] = []
        self._keys: list[str] = []
        self._ordinal = ordinal
        self._key: str | None = None
        self._target: str | None = None
        self._first_payload: int | None = None
        self._payloads = 0

    @property
    def label(self) -> str:
        return self._key or self.item.label(self._ordinal)

    @property
    def idempotency_key(self) -> str:
        """Only a `key` makes it the same in runs that share no ledger."""
        run = self.context.run
        return str(uuid.UUID(digest("" if self._key else run.ledger, *self.identities), version=4))

    def identify(self) -> None:
        """Work out the write's identity. A batch has one for each of its members."""
        definition, book = self.context.definition, self.context.book
        if isinstance(self.item, EarlierFile):
            self.identities = [self.item.identity]
            return
        self._keys = self.item.sources
        self.identities = self._by_source = [book.identity(key) for key in self._keys]
        if definition.key:
            self._key = definition.key.text(self.scope)
            if not self._key:
                raise StepError(f"The key {definition.key.source} is empty", "expression")
            # In a sync, a record that has changed again is a new write.
            self._keys.append(" ".join([self._key, *map(as_text, self.item.cursors)]))
            self.identities = [book.identity(self._keys[-1])]

    async def history(self) -> list[Write | None]:
        """The ledger's word on each identity: None if nothing stands in the way of sending."""
        entries = await self.context.run.store.read(self._look_up)
        if all(entries):
            self.identities = list({entry.identity: None for entry in entries if entry})
        await self.context.book.note_met()
        return entries

    def _look_up(self, sql: Sql) -> list[Write | None]:
        """An edit can change a key, so a write that it doesn't find is sought by its records."""
        entries = self.context.book.standing(sql, self.identities)
        if self._key:
            # Also where the key is found: looking an entry up is what saves it from pruning.
            by_source = self.context.book.standing(sql, self._by_source)
            return entries if any(entries) else by_source
        return entries

    async def hold_if_sent_formerly(self) -> None:
        book = self.context.book

        def formerly(sql: Sql) -> tuple[Write, str] | None:
            own = [book.entry(sql, identity) for identity in self.identities]
            return book.sent_formerly(sql, self._keys, own)

        if book.may_be_renamed and (found := await self.context.run.store.read(formerly)):
            raise self.hold(found[1])
        if self.context.run.dry_run:  # It never comes to `write`.
            await self._hold_behind_doubt(self._subjects())

    async def _hold_behind_doubt(self, subjects: Iterable[str]) -> None:
        """It gets no entry, since a person's word on the other version says nothing of this one."""
        if doubt := await self.context.book.doubt_about(subjects, self.identities):
            raise Held(
                f"Run {doubt.run} may have sent another version of {doubt.item}, so it is held"
            )

    def hold(self, reason: str) -> Held:
        """Leave it for a person, as a write of unknown outcome."""
        if not self.context.run.dry_run:
            self.note(WriteState.UNKNOWN, reason, held=True)
        return Held(f"{reason}, so it is held")

    def result(
        self, value: Any, data: bytes | None = None, media_type: str = JSON_TYPE, **names: Any
    ) -> None:
        """Put out what the step got: as one item, or as many if the step has `items`."""
        split = self.context.definition.split
        if split is None:
            self.put(value, data, media_type)
            return
        found = split.value(self.scope | {"body": value, **names})
        if found is not None and not isinstance(found, list):
            kind = "an object" if isinstance(found, dict) else f"{as_text(found)!r}"
            raise StepError(
                f"items: {split.source} must give a list, and gave {kind}", "expression"
            )
        for record in found or ():
            self.put_record(record)

    async def records(self, file: IO[bytes], layout: Layout) -> None:
        """Put out what a file or a command's output holds."""
        if layout.format == "text" or self.context.definition.split:
            self.result(read_document(file, layout))
            return
        for count, record in enumerate(read_records(file, layout), 1):
            self.put_record(record)
            if count % 1000 == 0:
                await asyncio.sleep(0)

    def put(self, value: Any, data: bytes | None = None, media_type: str = JSON_TYPE) -> None:
        """Put out the one item that this one became, or one of its pages."""
        definition = self.context.definition
        is_new = definition.checkpoint or definition.is_paged
        origin = self._new_origin(value) if is_new else self.item.origin
        if origin is not None:
            content = jsonvalues.dumps(value) if data is None else data
            self.pass_on(Payload(content, media_type=media_type, origin=origin))

    def put_record(self, value: Any) -> None:
        """Put out one of many. It is a new source record, and two equal ones stay two."""
        if origin := self._new_origin(value):
            self.pass_on(Payload(jsonvalues.dumps(value), origin=origin))

    def _new_origin(self, value: Any) -> str | None:
        """None for a record that a retry leaves to other runs."""
        context = self.context
        if checkpoint := context.definition.checkpoint:
            # Its origin owes nothing to this run, so that the next run recognises it.
            cursor = checkpoint.cursor.value(context.scope(value))
            if not context.run.cursor_limit.admits(cursor, checkpoint.cursor.source):
                return None
            content, position = digest(canonical(value)), f" {jsonvalues.dumps(cursor).decode()}"
        else:
            content, position = digest(self.item.origin, canonical(value)), self.item.position
        occurrence = context.scratch.occurrence(bytes.fromhex(content))
        return f"{content}.{occurrence}{position}"

    def pass_on(self, payload: Payload) -> None:
        n = self.context.put(payload)
        self._first_payload = self._first_payload or n
        # A function may record payloads of its own in between.
        self._payloads = n - self._first_payload + 1 if n and self._first_payload else 2**31

    def stand_in(self) -> None:
        """Give later steps something to show, where a dry run can't know the real result."""
        answer = f"‹the result of {self.context.definition.id}›"
        data = jsonvalues.dumps(self.item.value if self.item.is_stand_in else answer)
        origin = STAND_IN + digest(self.item.origin) + self.item.position
        self.pass_on(Payload(data, origin=origin))

    async def write(
        self,
        send: Callable[[int], Awaitable[T]],
        target: str | None = None,
        records: Callable[[], Iterable[tuple[str, str]]] | None = None,
        wait: Callable[[], Awaitable[None]] | None = None,
    ) -> T:
        """Send a write. Its intent is on disk first, and only a harmless repeat is made.

        `target` is what must be as it was for a repeat to be harmless. `records` gives the
        identities and subjects of what a file holds. `wait` comes before each intent, so that a
        run which is stopped or killed there leaves no write in doubt.
        """
        context = self.context
        run, step = context.run, context.definition
        self._target = None if target is None else digest(target)
        if self._target and any(tried.target != self._target for tried in self.earlier_tries):
            raise self.hold("It may have been applied under another address or idempotency key")

        def carried() -> Iterable[tuple[str, str]]:
            yield from zip(self.identities, self._subjects(), strict=True)
            yield from records() if records else ()

        await self._hold_behind_doubt(subject for _, subject in carried())
        if self._key and self.identities != self._by_source:
            now, keyed = run.pace.clock(), self.identities[0]
            for identity in self._by_source:
                entry = Write(identity, step.id, "", WriteState.ENCLOSED, now, note=keyed)
                run.recording.emit(entry)

        async def send_once(attempt: int) -> T:
            if wait:
                await wait()
            if run.stopping:
                await asyncio.Future()  # Nothing new is sent; the run is about to be cancelled.
            run.writes_in_flight += 1
            try:
                await self._record_intent()
                await rivals.refuse_if_overtaken(run, step.id, carried)
                result = await send(attempt)
            except StepError as error:
                self.maybe_applied |= not error.not_applied
                self.call = error.call or self.call
                state = WriteState.UNKNOWN if self.maybe_applied else WriteState.REJECTED
                self.note(state, str(error))
                raise
            finally:
                run.writes_in_flight -= 1
            self.state = WriteState.DONE
            return result

        return await context.attempt(
            send_once, lambda error: step.is_repeatable or error.not_applied
        )

    async def _record_intent(self) -> None:
        self.note(WriteState.INTENDED)
        try:
            await self.context.run.recording.commit()
        except StoreError as error:
            # The intent may yet reach the store, where it would pass for a write that was sent.
            state = WriteState.UNKNOWN if self.maybe_applied else WriteState.REJECTED
            self.note(state, f"Not sent. {error.message}")
            raise

    def note(self, state: WriteState, note: str | None = None, *, held: bool = False) -> None:
        context, self.state = self.context, state
        step, now = context.definition, context.run.pace.clock()
        harmless = step.is_repeatable and not held
        for identity, (label, subject) in zip(self.identities, self._described(), strict=True):
            write = Write(identity, step.id, label, state, now, harmless, self.call)
            write.payload, write.payloads, write.note = self._first_payload, self._payloads, note
            write.target, write.subject = self._target, subject
            context.run.recording.emit(write)
            context.book.noted(write)

    def _subjects(self) -> Iterator[str]:
        yield from (subject for _, subject in self._described())

    def _described(self) -> list[tuple[str, str]]:
        """A label and a subject for each identity."""
        subject, values = self.context.subject, self.item.value
        if self._key:
            return [(self._key, subject(self._key, is_key=True))] * len(self.identities)
        if isinstance(values, list) and len(values) == len(self.identities):
            members = [Item(value, "") for value in values]
            return [
                (f"{member.label(n)} in {self.label}", subject(member.name))
                for n, member in enumerate(members, 1)
            ]
        return [(self.label, subject(self.item.name))] * len(self.identities)
