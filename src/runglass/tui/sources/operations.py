"""The operations that match a filter. The list grows at its end as older runs are counted."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, takewhile

from runglass.model.filters import Filter, Term
from runglass.model.operations import ListedOperation
from runglass.model.status import ACTIVE
from runglass.store import all_operations, history
from runglass.store.all_operations import Share
from runglass.store.database import Store
from runglass.store.history import Position
from runglass.store.sql import Sql
from runglass.tui.sources.base import Paged

_FIRST_RUNS, _MOST_RUNS = 64, 8192
_FIELDS = len(Share._fields)
_GOING_ON = Filter(terms=(Term("status", (*ACTIVE,)),))


class Operations(Paged[ListedOperation]):
    def __init__(self, store: Store, wanted: Filter) -> None:
        super().__init__(self._read)
        self.wanted = wanted
        self.counted = False
        self._store = store
        self._shares = array("q")
        """Field after field, which takes a fifth of the memory of a list."""
        self._starts = array("q", [0])
        """The place of each share's first operation, and then of the end."""
        self._settled: Position | None = None
        """Runs up to here had ended when they were counted."""

    async def count_on(self) -> None:
        if self._settled is None:
            self._settled = await self._store.read(_settled)
        held = len(self._starts) - 1
        limit = min(_MOST_RUNS, _FIRST_RUNS + held)
        oldest = next(self._between(held - 1, held)).position if held else None
        more = await self._store.scan(all_operations.shares, self.wanted, limit, older_than=oldest)
        self._shares.extend(chain.from_iterable(more))
        self._starts.extend(accumulate((s.operations for s in more), initial=self._starts.pop()))
        self.count, self.counted = self._starts[-1], len(more) < limit

    async def refresh(self, cursor: Callable[[], int]) -> int | None:
        """Count the runs that may have changed. Returns how far the operation under the cursor
        has moved down the list, or None if nothing changed."""
        was, settled = self._settled or history.BEFORE_ALL, await self._store.read(_settled)
        fresh = await self._store.scan(all_operations.shares, self.wanted, 2**62, newer_than=was)
        stale = list(
            takewhile(lambda share: share.position > was, self._between(0, len(self._starts)))
        )
        self._settled = settled
        if fresh == stale:
            return None
        # A run's new operations come above its others, so all from the cursor's run up count.
        above = bisect_right(self._starts, cursor())
        moved = sum(share.operations for share in fresh) - self._starts[len(stale)]
        if 0 < above <= len(stale):
            upper = (share for share in fresh if share.position >= stale[above - 1].position)
            moved = sum(share.operations for share in upper) - self._starts[above]
        self._shares[: len(stale) * _FIELDS] = array("q", chain.from_iterable(fresh))
        counts = self._shares[Share._fields.index("operations") :: _FIELDS]
        self._starts = array("q", accumulate(counts, initial=0))
        self.count = self._starts[-1]
        self._pages.clear()
        return moved

    def _between(self, first: int, stop: int) -> Iterator[Share]:
        for at in range(first * _FIELDS, min(stop * _FIELDS, len(self._shares)), _FIELDS):
            yield Share(*self._shares[at : at + _FIELDS])

    async def _read(self, start: int, limit: int) -> Sequence[ListedOperation]:
        starts = self._starts
        first = bisect_right(starts, start) - 1
        some = list(self._between(first, bisect_right(starts, start + limit - 1)))
        page = await self._store.read(
            all_operations.of_shares, self.wanted, some, start - starts[first], limit
        )
        return page if starts is self._starts else await self._read(start, limit)


def _settled(sql: Sql) -> Position:
    if oldest := history.positions(sql, _GOING_ON, 1, newer_than=history.BEFORE_ALL):
        return oldest[0][0], oldest[0][1] - 1
    return next(iter(history.positions(sql, Filter(), 1)), history.BEFORE_ALL)
