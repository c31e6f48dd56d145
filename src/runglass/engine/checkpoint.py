"""How far an incremental sync may move its cursor."""

from collections.abc import Iterable
from typing import Any

from runglass.engine.items import Item, Rank, rank


class CursorLimit:
    def __init__(self) -> None:
        self._first_unfinished: Rank | None = None
        self._blocked = False

    def hold_at(self, item: Item) -> None:
        """This item was not dealt with, so the next run must read it again."""
        ranks = [rank(cursor) for cursor in item.cursors]
        if self._first_unfinished:
            ranks.append(self._first_unfinished)
        self._first_unfinished = min(ranks, default=None)

    def block(self) -> None:
        """Some records were never read, and nobody knows their place."""
        self._blocked = True

    def furthest(self, read: Iterable[Item], saved: Any) -> Any:
        """The new cursor, or None if it stays. It stops strictly before an unfinished item, so
        it is right whether the source reads "after" it or "from" it."""
        best, best_rank = None, None if saved is None else rank(saved)
        for item in () if self._blocked else read:
            for cursor in item.cursors:
                position = rank(cursor)
                held = self._first_unfinished is not None and position >= self._first_unfinished
                if not held and (best_rank is None or position > best_rank):
                    best, best_rank = cursor, position
        return best
