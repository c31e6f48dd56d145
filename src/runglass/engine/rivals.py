"""A retry sends records that were read some time ago. A later run may have sent them since."""

import asyncio
import time
from collections.abc import Callable, Iterable

from runglass.engine.context import RunContext
from runglass.engine.failures import Finding
from runglass.model.operations import WriteState
from runglass.store import overlap, runs
from runglass.store.sql import Sql

_PATIENCE_SECONDS = 60.0
_POLL_SECONDS = 0.02


async def refuse_if_overtaken(
    run: RunContext, step: str, records: Callable[[], Iterable[tuple[str, str]]]
) -> None:
    """Call this once the write's intent is stored: then, of two retries that are about to send
    one record, at least one sees the other. The newer gives way, and the older waits for that."""
    details = run.run.details
    if "read_by" not in details or run.repeats_writes or details.get("despite_later_runs"):
        return
    steps = {definition.id for definition in run.definition.pipeline.steps}

    def may_give_way(rival: overlap.Rival) -> bool:
        return rival.state is WriteState.INTENDED and rival.run > run.run.id

    def strongest(sql: Sql) -> overlap.Rival | None:
        if pruned := overlap.forgotten_rival(sql, run.run, details.get("despite_pruned", 0)):
            return pruned
        found = None
        for rival in overlap.rivals(sql, records(), run.run.read_by, runs.lineage(sql, run.run)):
            if rival.competes_with(step, steps):
                found = rival
                if not may_give_way(rival):
                    break
        return found

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while rival := await run.store.read(strongest):
        if not may_give_way(rival) or time.monotonic() > deadline:
            raise Finding(f"{rival}, so this is not sent", "overtaken", not_applied=True)
        await asyncio.sleep(_POLL_SECONDS)
