"""Sharing signals out among runs, and adding each run's share to the store whole."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Iterator

from runglass.capture.importers.masked import masker_for
from runglass.capture.importers.otlp import engines
from runglass.capture.importers.otlp.growth import Delivery, grow
from runglass.capture.importers.otlp.signals import NANOSECONDS, Signals
from runglass.capture.importers.source import Progress
from runglass.capture.importers.staging import Imported, Naming
from runglass.model import times
from runglass.model.runs import Run
from runglass.record.recording import Recording
from runglass.store import traces
from runglass.store.database import Store

_RUNS_AT_ONCE = 64
_PARTS_IN_A_TURN = 20_000
"""Under a second of the write lock, so that jobs which are being recorded get their turns."""
_PAUSE_SECONDS = 0.11
"""Longer than SQLite sleeps between two tries for the lock."""


async def merge(
    store: Store, signals: Signals, naming: Naming, *, live: bool, progress: Progress | None = None
) -> list[Imported]:
    """With `live`, more of each trace may follow, and the end of one is announced."""
    deliveries = await _deliveries(store, signals, live)
    wanted = {uuid: delivery.mentioned() for uuid, delivery in deliveries.items()}
    masker = masker_for(store.home)

    def growths_of(some: list[str]) -> list[traces.Growth]:
        found = []
        for uuid in some:
            recording = Recording(store.home, masker, uuid=uuid, continuing=stored[uuid].run)
            found.append(grow(recording, stored[uuid], deliveries[uuid], naming, live=live))
        return [growth for growth in found if growth]

    # Masking is done outside the write lock, and done again if another writer got in between.
    grown: list[Run] = []
    while True:
        stored = await store.read(traces.stored, wanted)
        growths: list[traces.Growth] = []
        uuids = list(wanted)
        for start in range(0, len(uuids), _RUNS_AT_ONCE):
            growths += await asyncio.to_thread(growths_of, uuids[start : start + _RUNS_AT_ONCE])
            if progress:
                progress(start / len(uuids))
        saved = await _save(store, growths)
        grown += saved
        for run in saved:
            del wanted[run.uuid]
        if len(saved) == len(growths):
            break
    unchanged = [known for uuid in wanted if (known := stored[uuid].run)]
    return [*(Imported(run, True) for run in grown), *(Imported(run, False) for run in unchanged)]


async def _save(store: Store, growths: list[traces.Growth]) -> list[Run]:
    """Stops short at a run that another writer has changed."""
    saved: list[Run] = []
    for turn in _turns(growths):
        if saved:
            await asyncio.sleep(_PAUSE_SECONDS)
        if (grown := await store.commit(traces.grow, turn)) is None:
            break
        saved += grown
    return saved


def _turns(growths: list[traces.Growth]) -> Iterator[list[traces.Growth]]:
    start = parts = 0
    for end, growth in enumerate(growths, 1):
        parts += len(growth.parts)
        if parts >= _PARTS_IN_A_TURN or end == len(growths):
            yield growths[start:end]
            start, parts = end, 0


async def _deliveries(store: Store, signals: Signals, live: bool) -> dict[str, Delivery]:
    deliveries: dict[str, Delivery] = defaultdict(Delivery)
    for span in signals.spans:
        deliveries[_uuid("trace", span.trace)].spans.setdefault(span.id, span)
    named = {_uuid("trace", record.trace) for record in signals.records if record.trace}
    # Sent live, a record comes before its span. In a file, the span may never come.
    traced = named if live else {*deliveries, *await store.read(traces.existing, named)}
    first_records: dict[str, str] = {}
    for record in signals.records:
        if (uuid := _uuid("trace", record.trace)) not in traced:
            service = engines.service(record.resource)
            if live:
                day = record.time // NANOSECONDS // times.DAY
                uuid = _uuid("service", service, engines.environment(record.resource), str(day))
            else:
                # A file that has grown since it was imported still begins the same way.
                uuid = _uuid("file", service, first_records.setdefault(service, record.id))
        deliveries[uuid].records.setdefault(record.id, record)
    return deliveries


def _uuid(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
