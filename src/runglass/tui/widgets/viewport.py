"""Where a list is scrolled to. Items may be several rows high, and are laid out only when seen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from runglass.tui.drawing.spans import Line

_MAX_LAID_OUT = 400

Place = tuple[int, int]
"""An item's index, and a row within it."""


@dataclass(slots=True)
class Block:
    rows: list[Line]
    headings: int = 0
    """How many of the first rows are headings, on which the cursor never rests."""


class Viewport:
    """The cursor is always in view: scrolling takes it along."""

    def __init__(self, lay_out: Callable[[int], Block | None], count: Callable[[], int]) -> None:
        self.top: Place = (0, 0)
        self.cursor: Place = (0, 0)
        self.height = 0
        self.covered = 0
        """Rows at the top that a pinned heading hides."""
        self.overlaid = 0
        """Rows at the bottom that a notice hides."""
        self._lay_out = lay_out
        self._count = count
        self._blocks: dict[int, Block] = {}

    def forget(self) -> None:
        self._blocks.clear()

    def block(self, index: int) -> Block:
        if index not in self._blocks:
            if (block := self._lay_out(index)) is None:
                return Block([[]])
            if len(self._blocks) >= _MAX_LAID_OUT:
                del self._blocks[next(iter(self._blocks))]
            self._blocks[index] = block
        return self._blocks[index]

    def is_tall(self, index: int) -> bool:
        """The cursor goes through a tall item row by row."""
        return len(self.block(index).rows) > max(3, self.height // 2)

    def places(self) -> Iterator[Place]:
        index, row = self.top
        for _ in range(self.height):
            if index >= self._count():
                return
            yield index, row
            index, row = (index, row + 1) if row < self._last_row(index) else (index + 1, 0)

    def walk(self, place: Place, rows: int) -> Place:
        index, row = place[0], place[1] + rows
        while row < 0 < index:
            index -= 1
            row += self._last_row(index) + 1
        while row > self._last_row(index) and index < self._count() - 1:
            row -= self._last_row(index) + 1
            index += 1
        return index, max(0, min(row, self._last_row(index)))

    def step(self, direction: int) -> None:
        index, row = self.cursor
        inside = self.block(index).headings <= row + direction <= self._last_row(index)
        if inside and self.is_tall(index):
            self.cursor = index, row + direction
        elif 0 <= (index := index + direction) < self._count():
            self.cursor = index, 0 if direction > 0 else self._last_row(index)

    def page(self, direction: int) -> None:
        rows = direction * max(1, self.height - 1 - self.covered)
        self.top, self.cursor = self.walk(self.top, rows), self.walk(self.cursor, rows)

    def scroll(self, rows: int) -> None:
        before, self.top = self.top, min(self.walk(self.top, rows), self._last_top())
        if self.top == before:
            self.cursor = self.walk(self.cursor, rows)
            return
        resting = [place for place in self.places() if self._shows(self._resting(place))]
        if resting and not self._shows(self.cursor):
            self.cursor = resting[0] if rows > 0 else resting[-1]

    def reveal(self) -> None:
        """Scroll half a page at the edge, so that most moves redraw only two rows."""
        self.top, self.cursor = self._clamped(self.top), self._resting(self.cursor)
        if not self._shows(self.cursor):
            self.top = self.walk(self.cursor, -((self.height - 1 + self.covered) // 2))
        self.top = min(self.top, self._last_top())
        if self.overlaid:
            clear = self.walk(self._end_of(self.cursor), 1 + self.overlaid - self.height)
            self.top = max(self.top, min(clear, self.walk(self.cursor, -self.covered)))

    def shift(self, places: int) -> None:
        """Stay on the same items, which have moved this far down the list."""
        self.top = max(0, self.top[0] + places), self.top[1]
        self.cursor = max(0, self.cursor[0] + places), self.cursor[1]

    def _shows(self, place: Place) -> bool:
        return self.walk(self.top, self.covered) <= place <= self._end_of(place) <= self._bottom()

    def _end_of(self, place: Place) -> Place:
        """The last row that a cursor at this place selects."""
        return place if self.is_tall(place[0]) else (place[0], self._last_row(place[0]))

    def _bottom(self) -> Place:
        return self.walk(self.top, self.height - 1)

    def _last_top(self) -> Place:
        bottom, last = self._bottom(), self._count() - 1
        return self.walk(bottom, 1 - self.height) if bottom[0] >= last else (last, 0)

    def _resting(self, place: Place) -> Place:
        index, row = self._clamped(place)
        first = self.block(index).headings
        return index, max(first, row) if self.is_tall(index) else first

    def _clamped(self, place: Place) -> Place:
        index = max(0, min(place[0], self._count() - 1))
        return index, min(place[1], self._last_row(index))

    def _last_row(self, index: int) -> int:
        return len(self.block(index).rows) - 1
