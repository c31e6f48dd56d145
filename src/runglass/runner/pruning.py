"""Applying the retention settings, in transactions so short that recording hardly notices."""

import asyncio
import shutil
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from runglass.config.home import touch_flag
from runglass.config.retention import Retention
from runglass.formats import words
from runglass.model import times
from runglass.model.errors import RunglassError
from runglass.notify import wake
from runglass.runner import retention_clock
from runglass.runner.triggers.base import Surroundings
from runglass.store import ageing, needed, pruning, search_index, shared_keys, upkeep
from runglass.store.database import Store
from runglass.store.sql import Sql

_TRANSACTION_SECONDS = 0.03
_CRAMPED_BYTES, _CRAMPED_SECONDS = 64 * 10**6, 0.001
# Longer than a waiting writer's longest pause between tries, so that each gets a turn.
_PAUSE_SECONDS = 0.015


async def preview(store: Store, retention: Retention, *, trust_clock: bool = False) -> ageing.Plan:
    clock = await store.read(retention_clock.read, times.now(), trusted=trust_clock)
    return await _plan(store, retention, clock)


async def _plan(store: Store, retention: Retention, clock: retention_clock.Reading) -> ageing.Plan:
    plan = await store.scan(ageing.plan, retention, clock.believed)
    plan.held_back = clock.seen - clock.believed if retention.model_fields_set else 0
    return plan


async def prune(
    store: Store, retention: Retention, now: int | None = None, *, trust_clock: bool = False
) -> ageing.Plan:
    """Returns what was done."""
    if await store.read(shared_keys.is_guest):
        raise RunglassError(
            "This host lacks the store's secret.key, so its [retention] does not count",
            "Prune from a runner. That deletes the runs of every host.",
        )
    clock = await store.write(retention_clock.advance, now or times.now(), trusted=trust_clock)
    with suppress(OSError):
        touch_flag(wake.pruned_flag(store.home))
    plan = await _plan(store, retention, clock)
    await store.write(upkeep.overwrite_deleted)
    delete_run = partial(pruning.delete_run, tables=await store.read(pruning.tables_of_runs))
    plan.runs = await _each_run(store, plan.runs, delete_run)
    plan.records = await _each_run(store, plan.records, pruning.expire_record)
    plan.contents = await _each_run(store, plan.contents, pruning.expire_contents)
    plan.operations = await _each_run(store, plan.operations, pruning.expire_operations)
    before = clock.believed - retention.notifications
    await _until_done(store, lambda sql: pruning.delete_notifications(sql, before))
    if plan.runs:
        await store.write(pruning.delete_revisions, await store.scan(pruning.unused_revisions))
    if plan.runs or plan.records or plan.contents or plan.operations:
        await _until_done(store, lambda sql: not search_index.shrink(sql))
    await _until_done(store, upkeep.vacuum_some)
    await store.alone("settle", upkeep.settle)
    return plan


def described(plan: ageing.Plan) -> list[str]:
    """What goes, as phrases to follow "delete"."""
    budget = f" ({plan.for_size:,} for the size budget)" if plan.for_size else ""
    parts = {
        f"{words.count(len(plan.runs), 'run')}{budget}": plan.runs,
        f"all but the operations of {words.count(len(plan.records), 'run')}": plan.records,
        f"the bodies and payloads of {words.count(len(plan.contents), 'run')}": plan.contents,
        f"the operations of {words.count(len(plan.operations), 'run')}": plan.operations,
        words.count(plan.notifications, "notification"): plan.notifications,
    }
    return [phrase for phrase, any_ in parts.items() if any_]


class Pruner:
    """Prunes when `serve` starts, when the retention settings change, and each hour."""

    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._applied: Retention | None = None
        self._pruned_at = 0

    async def tick(self, now: int) -> None:
        retention = self._around.settings.retention
        is_due = abs(now - self._pruned_at) >= wake.PRUNE_EVERY_SECONDS * times.SECOND
        if retention != self._applied or is_due:
            self._applied, self._pruned_at = retention, now
            work = asyncio.create_task(prune(self._around.store, retention, now))
            try:
                # Someone who sees that an age was too short can still save what is left.
                while not work.done() and self._around.settings.retention == retention:
                    await asyncio.wait([work], timeout=0.5)
            finally:
                work.cancel()
            if work.done():
                self._report(work.result())

    def _report(self, plan: ageing.Plan) -> None:
        if phrases := described(plan):
            self._around.report(f"Pruned {', '.join(phrases)}")
        if plan.held_back:
            self._around.report(retention_clock.doubt(plan.held_back))


async def _each_run(store: Store, ids: list[int], work: Callable[[Sql, int], bool]) -> list[int]:
    """Returns the runs that it dealt with: not one that a person has retried meanwhile."""
    waiting, done = deque(ids), []

    def turn(sql: Sql) -> bool:
        if not needed.is_still_idle(sql, waiting[0]):
            waiting.popleft()
        elif work(sql, waiting[0]):
            done.append(waiting.popleft())
        return not waiting

    if waiting:
        await _until_done(store, turn)
    return done


async def _until_done(store: Store, turn: Callable[[Sql], bool]) -> None:
    def transaction(sql: Sql, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not (done := turn(sql)) and time.monotonic() < deadline:
            pass
        return done

    while True:
        # Deleting takes room in the log before it gives any back.
        if is_cramped := shutil.disk_usage(store.home.store).free < _CRAMPED_BYTES:
            await store.alone("settle", upkeep.settle)
        if await store.write(transaction, _CRAMPED_SECONDS if is_cramped else _TRANSACTION_SECONDS):
            return
        await asyncio.sleep(_PAUSE_SECONDS)
