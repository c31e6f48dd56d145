"""Seeing and placing the cursor of an incremental sync."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from runglass.config.catalog import Catalog
from runglass.config.settings import load_settings
from runglass.engine.checkpoint import has_kind, is_empty, kind_of, shown
from runglass.formats import jsonvalues
from runglass.model.errors import InputError, RunglassError
from runglass.model.runs import SYNC_LEDGER
from runglass.record.home_secrets import home_masker
from runglass.record.sealing import is_sealed, seal_position
from runglass.runner import moving
from runglass.store import cursors, ledger, queue
from runglass.store.database import Store
from runglass.store.sql import Sql

CAUTION = (
    "Writes that the ledger knows are skipped. A record is sent again if pruning has removed its"
    " entry, or if it has changed since. Records before the cursor are not read."
)


@dataclass(slots=True, frozen=True)
class Sync:
    name: str
    environment: str
    start: Any
    """None if it has none, or only a run can work it out."""

    @property
    def ledger(self) -> str:
        return f"{SYNC_LEDGER}{self.name}/{self.environment}"


@dataclass(slots=True, frozen=True)
class Cursor:
    value: Any = None
    sealed: bool = False

    def __str__(self) -> str:
        if self.sealed:
            return "sealed, as it holds a secret"
        return "at its start" if self.value is None else f"at {shown(self.value)}"


def find_sync(store: Store, name: str, environment: str | None) -> Sync:
    pipeline = Catalog(store.home).find(name).pipeline
    chosen = pipeline.environment(environment, load_settings(store.home).environment)
    for step in pipeline.steps:
        if step.checkpoint:
            start = step.checkpoint.start
            return Sync(pipeline.name, chosen, None if start.names else start.source)
    raise InputError(f"{pipeline.name} has no checkpoint, and so no cursor")


async def current(store: Store, sync: Sync) -> Cursor:
    return _cursor(await store.read(ledger.cursor, sync.ledger))


async def place(store: Store, sync: Sync, typed: str | None) -> tuple[Cursor, Cursor]:
    """None puts it back to the start. Returns where it was, and where it is."""
    store.require_writable()
    await moving.refuse_if_left_behind(store)
    position = None if typed is None else jsonvalues.dumps(_value(typed, sync.start)).decode()
    if position and home_masker(store.home).find(position.encode()):
        position = seal_position(store.home, position, "cursor", (sync.name, sync.environment))

    def unless_active(sql: Sql) -> str | None:
        if active := queue.active_run(sql, sync.name, sync.environment):
            raise RunglassError(
                f"Run {active} of {sync.name} has not ended", "Wait for it, or stop it."
            )
        before = ledger.cursor(sql, sync.ledger)
        cursors.place_by_hand(sql, sync.ledger, position)
        return before

    return _cursor(await store.commit(unless_active)), _cursor(position)


def _value(typed: str, start: Any) -> Any:
    value: Any = typed
    with suppress(InputError):
        value = jsonvalues.loads(typed)
    if is_empty(value) or isinstance(value, dict | list | bool):
        raise InputError("A cursor is a number, a time or some text", "--reset clears it.")
    if has_kind(start) and kind_of(value) != kind_of(start):
        raise InputError(
            f"{shown(value)} is {kind_of(value)}, but start, {shown(start)}, is {kind_of(start)}"
        )
    return value


def _cursor(stored: str | None) -> Cursor:
    if stored is None:
        return Cursor()
    return Cursor(sealed=True) if is_sealed(stored) else Cursor(jsonvalues.loads(stored))
