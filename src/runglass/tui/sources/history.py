"""A window on the filtered history. Runs come and go, so it is anchored on a run, not a number."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date

from runglass.model import times
from runglass.model.filters import Filter, Term
from runglass.model.runs import Run
from runglass.model.status import Status
from runglass.store import history
from runglass.store.database import Store
from runglass.store.history import Position
from runglass.store.sql import Sql
from runglass.tui.sources.base import Source

_SPARE_RUNS = 40


@dataclass(slots=True)
class _Window:
    place: int
    newer: list[Run]
    older: list[Run]
    count: int
    total: int
    fingerprint: object


class History(Source[Run]):
    def __init__(self, store: Store, wanted: Filter) -> None:
        self.wanted = wanted
        self.runs: list[Run] = []
        self.total = 0
        """How many runs there are without the filter."""
        self.totals: dict[date, dict[Status, int]] = {}
        self.shifted: Callable[[int], None] = lambda _: None
        """Told how far the runs in view have moved down the list."""
        self._store = store
        self._first = 0
        self._reach = 2 * _SPARE_RUNS
        self._fingerprint: object = None
        self._counted: dict[date, object] = {}

    def get(self, index: int) -> Run | None:
        offset = index - self._first
        return self.runs[offset] if 0 <= offset < len(self.runs) else None

    def holds(self, start: int, stop: int) -> bool:
        return start >= stop or self._first <= start < stop <= self._first + len(self.runs)

    async def load(self, start: int, stop: int) -> None:
        self._reach = (stop - start) // 2 + _SPARE_RUNS * 2
        place, anchor = (start + stop) // 2, None
        if start == 0:
            place, self._reach = 0, max(self._reach, stop)
        elif stop >= self.count:
            place, anchor, self._reach = self.count, history.BEFORE_ALL, stop - start + _SPARE_RUNS
        elif run := self.get(place):
            anchor = run.position
        else:
            anchor = await self._store.read(history.position_at, self.wanted, place)
        if start == 0 and (top := self.get(0)):
            anchor = top.position
        self._show(await self._store.read(self._read, anchor, place), place)

    async def refresh(self, place: int) -> None:
        """Read the runs around `place` again, and find where that run is now."""
        runs, run = self.runs, self.get(place)
        if runs and run is None:
            return
        window = await self._store.scan(self._read, run.position if run else None, place)
        if self.runs is runs:
            self._show(window, place)

    async def seek(self, position: Position) -> int:
        """The place of the run at a position, or of the next older one."""
        for place, run in enumerate(self.runs, self._first):
            if run.position == position:
                return place
        window = await self._store.scan(self._read, position, None)
        self._show(window, window.place)
        return window.place

    async def nearest(
        self, position: Position | None, *, newer: bool, statuses: Iterable[Status] = ()
    ) -> Run | None:
        """The next run on one side of a position. Without one, the search starts at an end."""
        terms = (Term("status", values),) if (values := tuple(statuses)) else ()
        found = await self._store.scan(
            history.page,
            replace(self.wanted, terms=self.wanted.terms + terms),
            1,
            newer_than=(position or history.BEFORE_ALL) if newer else None,
            older_than=None if newer else position,
        )
        return found[0] if found else None

    def uncounted_days(self) -> list[date]:
        days = dict.fromkeys(times.local_day(run.queued_at) for run in self.runs)
        return [day for day in days if self._counted.get(day) != self._fingerprint]

    async def count_days(self) -> None:
        """Apart from the rows, which should not wait for a day of 100,000 runs to be counted."""
        while days := self.uncounted_days():
            fingerprint = self._fingerprint
            self.totals |= await self._store.scan(self._totals, days)
            self._counted |= dict.fromkeys(days, fingerprint)
            if fingerprint != self._fingerprint:
                return

    def _totals(self, sql: Sql, days: list[date]) -> dict[date, dict[Status, int]]:
        return {day: history.totals(sql, self.wanted, *times.day_bounds(day)) for day in days}

    def _read(self, sql: Sql, anchor: Position | None, place: int | None) -> _Window:
        reach = self._reach
        newer, older = history.around(sql, self.wanted, anchor, reach)
        fingerprint: object = history.fingerprint(sql)
        count = None
        if any(term.key == "is" for term in self.wanted.terms):
            # Resolving a run changes what matches, and no status.
            fingerprint = fingerprint, (count := history.count(sql, self.wanted))
        unchanged = fingerprint == self._fingerprint
        if count is None:
            count = self.count if unchanged else history.count(sql, self.wanted)
        if len(newer) < reach:
            place = len(newer)
        elif len(older) < reach:
            place = count - len(older)
        elif place is None or not unchanged:
            place = history.count(sql, self.wanted, newer_than=anchor)
        return _Window(place, newer, older, count, history.count(sql, Filter()), fingerprint)

    def _show(self, window: _Window, expected: int) -> None:
        self.runs, self._first = window.newer + window.older, window.place - len(window.newer)
        self.count, self.total, self._fingerprint = window.count, window.total, window.fingerprint
        self.shifted(window.place - expected)
