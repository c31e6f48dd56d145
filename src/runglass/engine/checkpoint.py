"""Which cursor values an incremental sync accepts, and how far it may move its cursor."""

from collections.abc import Iterable
from typing import Any

from runglass.engine.failures import StepError
from runglass.engine.items import Item, Rank, rank
from runglass.formats import jsonvalues

_KINDS = ("a number", "a time", "text")


def kind_of(cursor: Any) -> str:
    """Only cursors of one kind have an order."""
    return _KINDS[rank(cursor)[0]]


def is_empty(cursor: Any) -> bool:
    return cursor is None or (isinstance(cursor, str) and not cursor.strip())


def has_kind(start: Any) -> bool:
    """0 is a common way to ask for everything, whatever the cursors are."""
    return not is_empty(start) and str(start) != "0"


def shown(cursor: Any) -> str:
    return jsonvalues.dumps(cursor).decode()


def check_saved(saved: Any, start: Any, command: str) -> None:
    """From an odd cursor a source may give nothing, and then no record would show it up."""
    if saved is not None and is_empty(saved):
        raise StepError(f"The saved cursor is empty. Set it: {command} --set VALUE", "expression")
    if saved is not None and has_kind(start) and kind_of(saved) != kind_of(start):
        raise StepError(
            f"The saved cursor {shown(saved)} is {kind_of(saved)}, but start, {shown(start)},"
            f" is {kind_of(start)}. Change start, or the cursor: {command} --set VALUE",
            "expression",
        )


class CursorLimit:
    def __init__(self) -> None:
        self._first_unfinished: Rank | None = None
        self._blocked = False
        self._end: Rank | None = None
        self._model: tuple[str, str, str] | None = None
        """The kind that every cursor must have, what says so, and what to do if that is wrong."""

    def expect(self, saved: Any, start: Any, command: str) -> None:
        if saved is not None:
            # If `start` agrees with it, the record is the odd one.
            remedy = f". If the saved one is wrong: {command} --set VALUE" * (not has_kind(start))
            self._model = kind_of(saved), f"the saved cursor, {shown(saved)},", remedy
        elif has_kind(start):
            self._model = kind_of(start), f"start, {shown(start)},", ""

    def end_at(self, cursor: Any) -> None:
        """Take no record beyond this, and so leave the saved cursor alone."""
        self._end = rank(cursor)
        self.block()

    def admits(self, cursor: Any, source: object) -> bool:
        """Whether a record is this run's to deal with. Raises if its cursor has no place."""
        position = self._ranked(cursor, f"The cursor {source} gave")
        return self._end is None or position <= self._end

    def _ranked(self, cursor: Any, gave: str) -> Rank:
        if is_empty(cursor) or isinstance(cursor, dict | list | bool):
            message = f"{gave} {shown(cursor)}, and must give a number, a time or some text"
            raise StepError(message, "expression")
        position = rank(cursor)
        kind = _KINDS[position[0]]
        self._model = self._model or (kind, f"an earlier record's, {shown(cursor)},", "")
        expected, model, remedy = self._model
        if kind != expected:
            message = f"{gave} {shown(cursor)}, which is {kind}, but {model} is {expected}{remedy}"
            raise StepError(message, "expression")
        return position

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
                position = self._ranked(cursor, "A record has the cursor")
                held = self._first_unfinished is not None and position >= self._first_unfinished
                if not held and (best_rank is None or position > best_rank):
                    best, best_rank = cursor, position
        return best
