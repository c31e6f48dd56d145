"""Sources of items for a list. Only the items near the view are held."""

from array import array
from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby
from typing import Generic, TypeVar

T = TypeVar("T")

PAGE_ITEMS = 128
_MAX_PAGES = 16
_SEARCH_ITEMS = 1024


class Source(Generic[T]):
    count = 0

    def get(self, index: int) -> T | None:
        """None if the item is not held."""
        raise NotImplementedError

    def holds(self, start: int, stop: int) -> bool:
        return True

    async def load(self, start: int, stop: int) -> None:
        """Make sure that these items are held."""

    async def read(self, start: int, limit: int) -> Sequence[T | None]:
        """Items, without disturbing what is held."""
        return [self.get(index) for index in range(start, min(self.count, start + limit))]

    async def search(self, test: Callable[[T], bool], start: int, backwards: bool) -> int | None:
        """The nearest item from `start` on that passes a test."""
        while 0 <= start < self.count:
            first = max(0, start - _SEARCH_ITEMS + 1) if backwards else start
            items = await self.read(first, start - first + 1 if backwards else _SEARCH_ITEMS)
            if hits := [n for n, item in enumerate(items, first) if item and test(item)]:
                return hits[-1] if backwards else hits[0]
            start = first - 1 if backwards else start + _SEARCH_ITEMS
        return None


class Held(Source[T]):
    """Items that are all in memory."""

    def __init__(self, items: Sequence[T] = ()) -> None:
        self.items = items
        self.count = len(items)

    def get(self, index: int) -> T | None:
        return self.items[index] if 0 <= index < self.count else None


class Paged(Source[T]):
    """Items that never change their place. Raise `count` as more are recorded."""

    def __init__(self, fetch: Callable[[int, int], Awaitable[Sequence[T]]], count: int = 0) -> None:
        self.count = count
        self._fetch = fetch
        self._pages: dict[int, Sequence[T]] = {}

    def get(self, index: int) -> T | None:
        number, offset = divmod(index, PAGE_ITEMS)
        page = self._pages.get(number, ())
        return page[offset] if offset < len(page) and index < self.count else None

    def holds(self, start: int, stop: int) -> bool:
        return not self._missing(start, stop)

    async def load(self, start: int, stop: int) -> None:
        for number in self._missing(start, stop):
            self._pages[number] = await self._fetch(number * PAGE_ITEMS, PAGE_ITEMS)
        middle = (start + stop) // 2 // PAGE_ITEMS
        for far in sorted(self._pages, key=lambda number: abs(number - middle))[_MAX_PAGES:]:
            del self._pages[far]

    async def read(self, start: int, limit: int) -> Sequence[T]:
        return await self._fetch(start, min(limit, self.count - start))

    def _missing(self, start: int, stop: int) -> list[int]:
        return [
            number
            for number in range(start // PAGE_ITEMS, -(-stop // PAGE_ITEMS))
            if len(self._pages.get(number, ())) < min(PAGE_ITEMS, stop - number * PAGE_ITEMS)
        ]


class Kept(Paged[T]):
    """The items of another source that pass a test, as far as `scan_on` has looked."""

    def __init__(self, whole: Paged[T], test: Callable[[T], bool]) -> None:
        super().__init__(self._pick)
        self.whole = whole
        self.indexes = array("q")
        self.scanned = 0
        self._test = test

    async def scan_on(self) -> None:
        start = self.scanned
        stop = min(self.whole.count, start + _SEARCH_ITEMS)
        items = await self.whole.read(start, stop - start)
        self.indexes.extend(n for n, item in enumerate(items, start) if self._test(item))
        self.scanned, self.count = stop, len(self.indexes)

    async def _pick(self, start: int, limit: int) -> Sequence[T]:
        items: list[T] = []
        for _, near in groupby(self.indexes[start : start + limit], lambda n: n // PAGE_ITEMS):
            wanted = list(near)
            page = await self.whole.read(wanted[0], wanted[-1] - wanted[0] + 1)
            items += [page[n - wanted[0]] for n in wanted if n - wanted[0] < len(page)]
        return items
