"""Events that nothing announces: a retry that was not made, a filling disk."""

import shutil

from runglass.formats import words
from runglass.model import times
from runglass.model.notifications import Event
from runglass.store import marks, outbox
from runglass.store.database import Store
from runglass.store.sql import Sql

RETRY_PATIENCE_MS = times.MINUTE

_LOW_DISK = "notify/low disk"


async def overdue_retries(store: Store, now: int) -> None:
    """Whatever holds a retry up, the failure behind it must be told."""
    reason = (
        "Its scheduled retry is overdue: it is held, the pipeline is paused, or no runner is up."
    )
    for run_id in await store.read(outbox.overdue_retries, now - RETRY_PATIENCE_MS):
        await store.write(outbox.give_up, run_id, reason)


async def low_disk(store: Store, threshold: int) -> None:
    """Said once, and again only after there has been room to spare."""
    free = shutil.disk_usage(store.home.store).free
    said = await store.read(marks.get, _LOW_DISK)
    note = f"{words.size(free)} is free at {store.home.store}. `runglass doctor` says what to do."

    def record(sql: Sql) -> None:
        if marks.advance(sql, _LOW_DISK, None, free):
            outbox.add(sql, Event.DISK_NEARLY_FULL, note=note)

    if free < threshold and not said:
        await store.write(record)
    elif free > threshold * 1.2 and said:
        await store.write(marks.forget_others, _LOW_DISK, set())
