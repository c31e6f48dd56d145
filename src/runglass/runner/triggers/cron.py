"""Schedules. A slot that can't run at its time is recorded as skipped, and never made up."""

from collections import deque
from collections.abc import Iterator
from itertools import islice, takewhile

from runglass.engine.digests import digest
from runglass.formats import words
from runglass.model import times
from runglass.model.schedules import cron_slots, resume_from
from runglass.model.status import Trigger
from runglass.runner.launch import prepare
from runglass.runner.triggers.base import Armed, Surroundings
from runglass.store import definitions, marks, queue, runs
from runglass.store.sql import Sql

MAX_RECORDED_MISSES = 20
MAX_LATENESS_MS = 5 * times.MINUTE

_PREFIX = "cron"
_COUNTED_SLOTS = 1000
# Another runner may be about to fire a slot that passed just before this one started.
_HANDOVER_MS = 10 * times.SECOND


class Schedules:
    def __init__(self, around: Surroundings, started_at: int) -> None:
        self._around = around
        self._started_at = self._ticked_at = started_at
        self._next_slots: dict[str, int] = {}
        # In a shared store, a schedule that is unknown here may be that of a host which is down.
        self._must_sweep = not around.store.shared

    async def tick(self, now: int) -> None:
        around, in_use = self._around, set()
        if now < self._ticked_at:
            self._started_at = min(self._started_at, now)
            self._next_slots = dict.fromkeys(self._next_slots, 0)
        self._ticked_at = now
        for armed in around.triggers("cron"):
            with around.isolated(f"The schedule of {armed.name}"):
                trigger = armed.trigger
                given = digest(repr(trigger.input.source))[:8] if trigger.input else ""
                mark = armed.mark(_PREFIX, trigger.cron, trigger.timezone, given)
                in_use.add(mark)
                if now >= self._next_slots.get(mark, 0):
                    await self._catch_up(armed, mark, now)
        may_be_stale = self._must_sweep or in_use != self._next_slots.keys()
        if may_be_stale and not (around.catalog.problems or await around.lacking("pipelines")):
            # A schedule that was removed and comes back has missed nothing.
            await around.store.write(marks.forget_others, f"{_PREFIX}/", in_use)
            self._next_slots = {m: slot for m, slot in self._next_slots.items() if m in in_use}
            self._must_sweep = False

    async def _catch_up(self, armed: Armed, mark: str, now: int) -> None:
        store, trigger = self._around.store, armed.trigger
        assert trigger.cron is not None
        seen = await store.read(marks.get, mark)
        since, is_reset = resume_from(seen, now)
        passed = _passed(trigger.cron, trigger.timezone, since, now)
        slots = deque(enumerate(passed), maxlen=MAX_RECORDED_MISSES)

        def record(sql: Sql) -> None:
            if marks.advance(sql, mark, seen, now) and armed.name not in definitions.paused(sql):
                for earlier, slot in slots:
                    # A clock that was set back passes a slot again.
                    if runs.by_uuid(sql, uuid := digest(mark, str(slot))):
                        continue
                    unlisted = earlier if slot == slots[0][1] else 0
                    reason = self._reason_to_skip(sql, armed, slot, now, unlisted)
                    launch = armed.launch(
                        Trigger.CRON, reason or f"Due on schedule ({trigger.cron})"
                    )
                    launch.time, launch.skipped = slot, bool(reason)
                    launch.uuid = uuid
                    if self._is_missed(slot, now):
                        launch.details["missed"] = True
                        launch.uuid = digest(uuid, "missed")
                    prepare(store.home, launch)(sql)

        if slots or is_reset:
            await store.commit(record)
        upcoming = cron_slots(trigger.cron, trigger.timezone, max(now, since))
        self._next_slots[mark] = next(upcoming, now + times.DAY)

    def _is_missed(self, slot: int, now: int) -> bool:
        return slot < self._started_at - _HANDOVER_MS or now - slot > MAX_LATENESS_MS

    def _reason_to_skip(
        self, sql: Sql, armed: Armed, slot: int, now: int, unlisted: int
    ) -> str | None:
        if self._is_missed(slot, now):
            others = f", like {words.count(unlisted, 'earlier slot')}" if unlisted else ""
            if unlisted + MAX_RECORDED_MISSES >= _COUNTED_SLOTS:
                others += " or more"
            if slot < self._started_at:
                return f"Missed: no runner was up{others}"
            return f"Missed: the clock jumped, or the runner was held up{others}"
        if active := queue.active_run(sql, armed.name, armed.environment):
            return f"Run {active} was still active"
        return None


def _passed(cron: str, timezone: str | None, since: int, now: int) -> Iterator[int]:
    """A long stretch is thinned out: listing a month of seconds would hold everything up."""
    while True:
        following = islice(cron_slots(cron, timezone, since), _COUNTED_SLOTS)
        yield from (slots := list(takewhile(lambda slot: slot <= now, following)))
        if len(slots) < _COUNTED_SLOTS:
            return
        since = (slots[-1] + now) // 2
