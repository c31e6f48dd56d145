"""An imported run on its way to the store, which takes all of it or none."""

import asyncio
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from runglass.capture.blame import NOT_LET_IN
from runglass.capture.importers.masked import masker_for
from runglass.model.events import RunQueued
from runglass.model.runs import DEFAULT_ENVIRONMENT, Revision, Run
from runglass.model.status import Category, Kind, Trigger
from runglass.model.transactions import Transaction
from runglass.record.recording import Recording
from runglass.store import imports, runs, writer
from runglass.store.database import Store

_BATCH_BYTES = 2 * 1024 * 1024


@dataclass(slots=True, frozen=True)
class Naming:
    """What the person chose, in place of what the file says."""

    name: str | None = None
    environment: str | None = None

    def queued(
        self, name: str, time: int, environment: str | None = None, **details: Any
    ) -> RunQueued:
        return RunQueued(
            self.name or name,
            Trigger.IMPORT,
            time,
            Kind.IMPORT,
            environment=self.environment or environment or DEFAULT_ENVIRONMENT,
            details={**details, "imported": True},
        )


@dataclass(slots=True, frozen=True)
class Imported:
    run: Run
    changed: bool
    """False if the store already held all of it."""


class Staging(Recording):
    """Masked batches wait in `spool`: memory stays small, and the store is locked only briefly."""

    def __init__(
        self, store: Store, spool: IO[bytes], uuid: str, *, exported: bool = False
    ) -> None:
        super().__init__(store.home, masker_for(store.home, exported=exported), uuid=uuid)
        self._store = store
        self._spool = spool
        self._spooled = 0

    async def existing(self) -> Imported | None:
        run = await self._store.read(runs.by_uuid, self.uuid)
        return Imported(run, changed=False) if run else None

    @property
    def full(self) -> bool:
        return self.pending_bytes >= _BATCH_BYTES

    async def set_aside(self) -> None:
        pickle.dump(self.take(), self._spool)
        self._spooled += 1
        await asyncio.sleep(0)  # Lets Ctrl+C through.

    async def save(
        self, totals: imports.Totals | None = None, definition: Revision | None = None
    ) -> Imported:
        batches = self._batches(self.take())
        added = await self._store.write(imports.add, self.uuid, batches, totals, definition)
        return Imported(*added)

    def _batches(self, last: writer.PackedBatch) -> Iterator[writer.PackedBatch]:
        self._spool.seek(0)
        for _ in range(self._spooled):
            yield pickle.load(self._spool)
        yield last


def category_of(failed: Transaction) -> Category:
    refused = failed.response and failed.response.status in NOT_LET_IN
    return Category.AUTHENTICATION if refused else Category.EXTERNAL
