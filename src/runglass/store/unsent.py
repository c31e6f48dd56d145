"""The last batches of a recorded job that ended while a shared store was out of reach.

They wait in a file, masked and sealed, as they would have been sent. Batches carry sequence
numbers, so any number of processes may deliver the same file.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import msgspec

from runglass.config.home import create_once
from runglass.config.store_address import StoreAddress
from runglass.model.errors import StoreBusyError, StoreDamagedError, StoreError
from runglass.model.events import Event
from runglass.store.compression import compress, decompress
from runglass.store.database import Store
from runglass.store.writer import PackedBatch, apply_all

DAMAGED = ".damaged"

_EVENTS: dict[str, Any] = {kind.__name__: list[kind] for kind in get_args(Event)}  # type: ignore[valid-type]
_Kept = list[tuple[PackedBatch, dict[str, msgspec.Raw]]]
"""Each batch with its small events apart, under the names of their types."""


def keep(address: StoreAddress, batches: list[PackedBatch]) -> Path:
    """One run's. Raises OSError."""
    kept = [
        (
            replace(batch, small_events={}),
            {kind.__name__: events for kind, events in batch.small_events.items()},
        )
        for batch in batches
    ]
    address.home.unsent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = address.home.unsent / f"{batches[0].run}.{address.digest}"
    create_once(path, compress(msgspec.msgpack.encode(kept)), 0o600)
    return path


def is_for(address: StoreAddress, path: Path) -> bool:
    return path.suffix == f".{address.digest}"


async def deliver(store: Store, paths: list[Path]) -> None:
    """Never raises: a file that can't be stored now waits, and one that never can is renamed."""
    for path in (path for path in paths if is_for(store.address, path)):
        try:
            await store.commit(apply_all, _read(path))
            path.unlink()
        except StoreBusyError:
            return
        except Exception as error:
            if isinstance(error, StoreDamagedError) or not isinstance(error, StoreError | OSError):
                with suppress(OSError):
                    path.rename(f"{path}{DAMAGED}")


def _read(path: Path) -> list[PackedBatch]:
    kept = msgspec.msgpack.decode(decompress(path.read_bytes()), type=_Kept)
    for batch, small_events in kept:
        batch.small_events = defaultdict(list)
        for name, packed in small_events.items():
            for event in msgspec.msgpack.decode(packed, type=_EVENTS[name]):
                batch.small_events[type(event)].append(event)
    return [batch for batch, _ in kept]
