"""A run's log as it is written."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from runglass.model.errors import StoreUnreachableError
from runglass.model.logs import LogLine
from runglass.model.runs import Run
from runglass.store import liveness, logs, runs
from runglass.store.database import Store
from runglass.store.logs import LogQuery

_PAGE_LINES = 8192


async def log_pages(
    store: Store, run: Run, query: LogQuery, start: int = 0
) -> AsyncGenerator[list[LogLine]]:
    """The matching lines that `run` had when it was read, a page at a time."""
    for first in range(start, run.log_lines, _PAGE_LINES):
        stop = min(first + _PAGE_LINES, run.log_lines)
        if query == LogQuery():
            yield await store.read(logs.read, run.id, first, stop - first)
        elif found := await store.read(logs.matches, run.id, query, first, stop):
            yield await store.read(logs.pick, run.id, found)


async def states(store: Store, run_id: int) -> AsyncGenerator[Run]:
    """The run now and whenever it may have changed, until it is no longer active."""
    looked_at = time.monotonic()
    async with aclosing(store.changes(heartbeat=0.5)) as changes:
        async for changed in changes:
            try:
                # A store that other jobs keep busy is never quiet.
                if not changed or time.monotonic() - looked_at > 1:
                    looked_at = time.monotonic()
                    await liveness.fail_lost_runs(store)
                run = await store.read(runs.get, run_id)
            except StoreUnreachableError:
                continue
            yield run
            if not run.active:
                return
