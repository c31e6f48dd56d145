"""Runs that a rule expects on a schedule, and the message when one never came."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise, takewhile

from runglass.config.notifications import NotifyRule, SettingsRule
from runglass.config.settings import Settings
from runglass.model import times
from runglass.model.schedules import cron_slots, resume_from
from runglass.notify import messages
from runglass.notify.addressing import addressed
from runglass.notify.expansion import fingerprint
from runglass.store import definitions, marks, notifications, streaks
from runglass.store.database import Store
from runglass.store.sql import Sql

_EXPECTED = "notify/expect/"
_CHECKED_SLOTS = 20


@dataclass(slots=True, frozen=True)
class _Expectation:
    name: str
    rule: NotifyRule

    def covers(self, name: str, environment: str) -> bool:
        named = isinstance(self.rule, SettingsRule) or name == self.name
        return named and self.rule.covers(name, environment)


class Expectations:
    """Each slot needs a run that was triggered after the deadline before, and by its own."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._deadlines: dict[str, int] = {}
        self._ticked_at = 0

    async def tick(
        self, now: int, settings: Settings, of_pipelines: Iterable[tuple[str, NotifyRule]]
    ) -> None:
        if now < self._ticked_at:
            self._deadlines = dict.fromkeys(self._deadlines, 0)
        self._ticked_at = now
        of_settings = [(n, rule) for rule in settings.notifications.rules for n in rule.pipeline]
        expected = {}
        for name, rule in (*of_pipelines, *of_settings):
            if rule.expect:
                if isinstance(rule, SettingsRule):
                    rule = rule.model_copy(update={"pipeline": [name]})
                expected[f"{_EXPECTED}{name}/{fingerprint(rule)}"] = _Expectation(name, rule)
        for mark, expectation in expected.items():
            if now >= self._deadlines.get(mark, 0):
                self._deadlines[mark] = await self._check(now, settings, mark, expectation)
        if expected.keys() != self._deadlines.keys():
            await self._store.write(marks.forget_others, _EXPECTED, set(expected))
            self._deadlines = {mark: self._deadlines[mark] for mark in expected}

    async def _check(self, now: int, settings: Settings, mark: str, wanted: _Expectation) -> int:
        """Returns when to look again."""
        store, rule = self._store, wanted.rule
        seen = await store.read(marks.get, mark)
        since, is_reset = resume_from(seen, now)
        passed = deque(
            takewhile(lambda slot: slot[1] <= now, _slots(rule, since)), maxlen=_CHECKED_SLOTS
        )
        missed = await store.read(_missed, wanted.name, wanted.covers, since, list(passed))
        drafts = []
        if missed:
            where = f" in {rule.environment}" if rule.environment else ""
            lines = [f"A run{where} was expected at {messages.utc(missed[-1])} ({rule.expect})."]
            if len(missed) > 1:
                lines.append(f"So was one at {messages.utc(missed[-2])}.")
            lines.append("None was recorded.")
            message = messages.about_absence(store.home, now, wanted.name, lines)
            drafts = await addressed(store.home, settings, [(message, rule.label, rule.group)])
        checked = passed[-1][1] if passed else since

        def record(sql: Sql) -> None:
            if marks.advance(sql, mark, seen, checked):
                notifications.add(sql, drafts)

        if passed or is_reset:
            await store.write(record)
        return next((deadline for _, deadline in _slots(rule, checked)), now + times.DAY)


def _slots(rule: NotifyRule, after: int) -> Iterable[tuple[int, int]]:
    """Each with its deadline, which comes well before the next slot."""
    for slot, following in pairwise(cron_slots(rule.expect or "", rule.timezone, after)):
        yield slot, slot + min(rule.grace, (following - slot) // 2)


def _missed(
    sql: Sql,
    name: str,
    covers: Callable[[str, str], bool],
    since: int,
    slots: list[tuple[int, int]],
) -> list[int]:
    if name in definitions.paused(sql):
        return []
    labels = streaks.labels_where(sql, covers)
    return [
        slot
        for (_, opened), (slot, deadline) in pairwise([(0, since), *slots])
        if not streaks.ran_between(sql, labels, opened, deadline)
    ]
