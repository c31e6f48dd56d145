"""One write step's part of the ledger."""

import asyncio
from collections.abc import Collection, Iterable, Iterator

from runglass.engine.context import RunContext
from runglass.engine.digests import digest
from runglass.engine.renames import Names
from runglass.model.operations import Write, WriteState
from runglass.store import ledger, overlap
from runglass.store.sql import Sql

_MET_AT_ONCE = 500


class Book:
    def __init__(self, run: RunContext, step: str) -> None:
        self._run = run
        self._names = run.ledger_names.get(step) or Names(step)
        self._met: list[str] = []
        self._step = step
        self._doubts: dict[str, overlap.Doubt] | None = None
        """By subject. Read before the step's first intent, which would pass for one."""
        self._reading = asyncio.Lock()

    def identity(self, key: str) -> str:
        return self._under(self._names.own, key)

    def former_identities(self, keys: Iterable[str]) -> Iterator[tuple[str, str]]:
        """What these writes were known by, if this step is one that is gone. With its name."""
        perhaps = self._names.perhaps
        return ((self._under(old.name, key), old.step) for key in keys for old in perhaps)

    @property
    def may_be_renamed(self) -> bool:
        return bool(self._names.perhaps)

    def entry(self, sql: Sql, identity: str) -> Write | None:
        [found] = ledger.get(sql, self._run.ledger, [identity])
        if found and self._run.in_a_sync:
            self._met.append(identity)
        return found

    def standing(self, sql: Sql, identities: Iterable[str]) -> list[Write | None]:
        """The ledger's word on each identity: None if nothing stands in the way of sending."""
        return [self.carrier(sql, self.entry(sql, identity)) for identity in identities]

    def carrier(self, sql: Sql, entry: Write | None) -> Write | None:
        """The write that took an entry's record out, or may have."""
        if entry and entry.state is WriteState.ENCLOSED:
            entry = self.entry(sql, entry.note or "")
        if entry is None or entry.state in (WriteState.REJECTED, WriteState.ENCLOSED):
            return None
        return None if self._run.repeats_writes and entry.run != self._run.run.id else entry

    def sent_formerly(
        self, sql: Sql, keys: Iterable[str], own: Iterable[Write | None]
    ) -> tuple[Write, str] | None:
        """A write of one of these records by a step that is gone, and why that is a doubt.

        It is none if this step's `own` entries are newer: then a person has had their say.
        """
        found, after = None, min((entry.run if entry else 0 for entry in own), default=0)
        for identity, step in self.former_identities(keys):
            write = self.carrier(sql, self.entry(sql, identity))
            if write and write.run > after:
                after = write.run
                found = write, f"Step {step} sent it, and may be this step under its old name"
        return found

    async def doubt_about(
        self, subjects: Iterable[str], own: Collection[str]
    ) -> overlap.Doubt | None:
        """A sync's unsettled write of one of these records, under an identity not in `own`."""
        run = self._run
        if not run.in_a_sync:
            return None
        async with self._reading:
            if self._doubts is None:
                # A step that is gone may be this one under its old name.
                others = {step.id for step in run.definition.pipeline.steps} - {self._step}
                self._doubts = await run.store.read(overlap.doubts, run.ledger, others)
        found = map(self._doubts.get, subjects) if self._doubts else ()
        return next((doubt for doubt in found if doubt and doubt.identity not in own), None)

    def noted(self, write: Write) -> None:
        """A record may come again within one run, as when it changes between two pages."""
        in_doubt = write.state is WriteState.UNKNOWN and not write.idempotent
        if in_doubt and write.subject and self._doubts is not None:
            self._doubts[write.subject] = overlap.Doubt(
                write.identity, self._run.run.id, write.item
            )

    async def note_met(self, at_least: int = _MET_AT_ONCE) -> None:
        """Pruning keeps the entries of a sync whose records are still being read."""
        run = self._run
        if len(self._met) >= at_least:
            met, self._met = self._met, []
            if not run.dry_run:
                await run.store.write(ledger.mark_met, run.ledger, run.run.id, met)

    def _under(self, name: str, key: str) -> str:
        return digest(self._run.run.name, self._run.run.environment, name, key)
