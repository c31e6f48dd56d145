"""One item in one step: what it puts out, and the ledger entry of its write."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from typing import IO, Any, TypeVar

from runglass.config.sandbox import as_text
from runglass.engine.failures import StepError
from runglass.engine.items import Item, canonical, digest
from runglass.engine.step_context import StepContext
from runglass.formats import jsonvalues
from runglass.formats.records import Layout, read_document, read_records
from runglass.model.operations import Write, WriteState
from runglass.model.payloads import JSON_TYPE, Payload
from runglass.store import ledger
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
        self.maybe_applied = False
        """A try in this run or an earlier one may have been applied."""
        self._by_source: list[str] = []
        self._ordinal = ordinal
        self._key: str | None = None
        self._first_payload: int | None = None
        self._payloads = 0

    @property
    def label(self) -> str:
        return self._key or self.item.label(self._ordinal)

    @property
    def idempotency_key(self) -> str:
        return str(uuid.UUID(digest(*self.identities), version=4))

    def identify(self) -> None:
        """Work out the write's identity. A batch has one for each of its members."""
        definition, run = self.context.definition, self.context.run
        self._by_source = [run.write_identity(definition.id, key) for key in self.item.sources]
        self.identities = self._by_source
        if definition.key:
            self._key = definition.key.text(self.scope)
            if not self._key:
                raise StepError(f"The key {definition.key.source} is empty", "expression")
            # In a sync, a record that has changed again is a new write.
            key = " ".join([self._key, *map(as_text, self.item.cursors)])
            self.identities = [run.write_identity(definition.id, key)]

    async def history(self) -> list[Write | None]:
        """The ledger's word on each identity: None if nothing stands in the way of sending.

        An edit can change a key, so a write that its key doesn't find is sought by its records.
        """
        entries = await self.context.run.store.read(self._look_up, self.identities)
        if self._key and not any(entries):
            entries = await self.context.run.store.read(self._look_up, self._by_source)
        if all(entries):
            self.identities = list({entry.identity: None for entry in entries if entry})
        return entries

    def _look_up(self, sql: Sql, identities: list[str]) -> list[Write | None]:
        run = self.context.run

        def standing(entry: Write | None) -> Write | None:
            if entry and entry.state is WriteState.ENCLOSED:
                [entry] = ledger.get(sql, run.ledger, [entry.note or ""])
            if entry is None or entry.state in (WriteState.REJECTED, WriteState.ENCLOSED):
                return None
            return None if run.repeats_writes and entry.run != run.run.id else entry

        return [standing(entry) for entry in ledger.get(sql, run.ledger, identities)]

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
        content = jsonvalues.dumps(value) if data is None else data
        self.pass_on(Payload(content, media_type=media_type, origin=origin))

    def put_record(self, value: Any) -> None:
        """Put out one of many. It is a new source record, and two equal ones stay two."""
        self.pass_on(Payload(jsonvalues.dumps(value), origin=self._new_origin(value)))

    def _new_origin(self, value: Any) -> str:
        context = self.context
        if checkpoint := context.definition.checkpoint:
            # Its origin owes nothing to this run, so that the next run recognises it.
            cursor = checkpoint.cursor.value(context.scope(value))
            if cursor is None or isinstance(cursor, dict | list | bool):
                message = f"The cursor {checkpoint.cursor.source} gave {jsonvalues.dumps(cursor)!r}"
                raise StepError(message, "expression")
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

    async def write(self, send: Callable[[int], Awaitable[T]]) -> T:
        """Send a write. Its intent is on disk first, and only a harmless repeat is made."""
        context = self.context
        run, repeatable = context.run, context.definition.is_repeatable
        if self._key and self.identities != self._by_source:
            step, now, keyed = context.definition.id, run.pace.clock(), self.identities[0]
            for identity in self._by_source:
                run.recording.emit(Write(identity, step, "", WriteState.ENCLOSED, now, note=keyed))

        async def send_once(attempt: int) -> T:
            if run.stopping:
                await asyncio.Future()  # Nothing new is sent; the run is about to be cancelled.
            run.writes_in_flight += 1
            try:
                self.note(WriteState.INTENDED)
                await run.recording.commit()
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

        return await context.attempt(send_once, lambda error: repeatable or error.not_applied)

    def note(self, state: WriteState, note: str | None = None) -> None:
        context, self.state = self.context, state
        step, now, labels = context.definition, context.run.pace.clock(), self._member_labels()
        for identity, label in zip(self.identities, labels, strict=True):
            write = Write(identity, step.id, label, state, now, step.is_repeatable, self.call)
            write.payload, write.payloads, write.note = self._first_payload, self._payloads, note
            context.run.recording.emit(write)

    def _member_labels(self) -> list[str]:
        members = self.item.value
        if isinstance(members, list) and len(members) == len(self.identities) > 1:
            return [f"{Item(m, '').label(n)} in {self.label}" for n, m in enumerate(members, 1)]
        return [self.label] * len(self.identities)
