"""A run's log lines: all of them, or those that match, up to a chosen line."""

import time
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from runglass.model.logs import LogLine
from runglass.store import logs
from runglass.store.database import Store
from runglass.store.logs import LogQuery
from runglass.tui.sources.base import Paged

Entry = tuple[int, LogLine]
"""A line, with its index in the whole log."""

_FIRST_LINES, _MOST_LINES = 100_000, 900_000
_SCAN_SECONDS = 0.02


class Log(Paged[Entry]):
    def __init__(self, store: Store, run_id: int, query: LogQuery) -> None:
        super().__init__(self._read)
        self.query = query
        self.scanned = 0
        self._store, self._run_id = store, run_id
        self._stretch = _FIRST_LINES
        self._matches = None if query == LogQuery() else array("q")

    def place_of(self, line: int) -> int:
        """Where that line is in this list, or the next one that is in it."""
        return line if self._matches is None else bisect_left(self._matches, line)

    def end_at(self, stop: int) -> None:
        self.count = self.place_of(stop)

    def is_behind(self, stop: int) -> bool:
        return self._matches is not None and self.scanned < stop

    async def scan_on(self, stop: int) -> None:
        """Filter the next stretch of lines, which is longer if the last was quickly done."""
        began, stop = time.monotonic(), min(stop, self.scanned + self._stretch)
        found = await self._store.scan(logs.matches, self._run_id, self.query, self.scanned, stop)
        if self._matches is not None:
            self._matches.extend(found)
        self.scanned = stop
        is_quick = time.monotonic() - began < _SCAN_SECONDS / 3
        self._stretch = min(_MOST_LINES, 3 * self._stretch) if is_quick else _FIRST_LINES

    async def find(self, query: LogQuery, place: int, backwards: bool) -> int | None:
        """The nearest place from `place` on whose line also matches `query`."""
        query = replace(query, level=max(query.level, self.query.level))
        while 0 <= place < self.count:
            line = await self._store.scan(
                logs.find, self._run_id, query, self.line_at(place), backwards=backwards
            )
            if line is None:
                break
            place = self.place_of(line)
            if place < self.count and self.line_at(place) == line:
                return place
            place -= backwards
        return None

    def line_at(self, place: int) -> int:
        return place if self._matches is None else self._matches[place]

    async def _read(self, start: int, limit: int) -> Sequence[Entry]:
        if self._matches is None:
            lines = await self._store.read(logs.read, self._run_id, start, limit)
            return list(enumerate(lines, start))
        indexes = self._matches[start : start + limit]
        lines = await self._store.read(logs.pick, self._run_id, indexes)
        return list(zip(indexes, lines, strict=False))
