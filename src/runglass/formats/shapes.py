"""The fields of JSON values and their types, and how two such shapes differ."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from itertools import islice
from typing import Any

from runglass.formats.jsonvalues import Number

Path = tuple[str | None, ...]
"""Keys from the top, with None for the members of a list."""

_MAX_DEPTH = 12
_MAX_MEMBERS = 200
_MAX_PAIRED = 12
_ANY_KEY = "*"
_ID_AS_KEY = re.compile(r"^\d|\d.*\d.*\d|\w@\w")
_OBJECT, _NULL = "an object", "null"
_TYPES = {dict: _OBJECT, list: "a list", str: "text", bool: "true or false", type(None): _NULL}
_TYPES |= dict.fromkeys((int, float, Number), "a number")


class Shape:
    """Counts the types seen at each path, for at most `budget` values."""

    def __init__(self, budget: int) -> None:
        self.types: dict[Path, Counter[str]] = {}
        self.budget = budget
        self.whole = True

    def add(self, value: Any, path: Path = ()) -> None:
        self.budget -= 1
        self.note(_TYPES[type(value)], path)
        if len(path) >= _MAX_DEPTH:
            return
        if isinstance(value, dict):
            # An object is counted whole, or its later fields would seem to have vanished.
            members = islice(value.items(), None if self.budget > 0 else _MAX_MEMBERS)
            for key, member in members:
                self.add(member, (*path, _ANY_KEY if _ID_AS_KEY.search(key[:80]) else key))
        elif isinstance(value, list):
            for place, member in enumerate(value):
                if place and (place >= _MAX_MEMBERS or self.budget <= 0):
                    self.whole = False
                    break
                self.add(member, (*path, None))

    def note(self, kind: str, path: Path = ()) -> None:
        if path not in self.types:
            self.types[path] = Counter()
        self.types[path][kind] += 1

    def objects(self, path: Path) -> int:
        return self.types[path][_OBJECT] if path in self.types else 0


class Difference(StrEnum):
    RENAMED = "renamed"
    VANISHED = "vanished"
    RETYPED = "retyped"
    THINNED = "thinned"
    APPEARED = "appeared"


@dataclass(slots=True, frozen=True)
class FieldChange:
    kind: Difference
    name: str
    """The field's own key, as it was before."""
    text: str


def differences(before: Shape, after: Shape) -> Iterator[FieldChange]:
    """A field counts as gone or new only where both sides had an object to hold it."""
    gone = [path for path in _lacking(before, after) if _is_always(before, path)]
    new = list(_lacking(after, before))
    for place, path in enumerate(gone):
        if place < _MAX_PAIRED and (heir := _heir(path, before, after, gone, new)):
            new.remove(heir)
            text = f"{_spelled(path)} is gone and {heir[-1]} is new: it may have been renamed"
            yield FieldChange(Difference.RENAMED, _name(path), text)
        else:
            yield FieldChange(Difference.VANISHED, _name(path), f"{_spelled(path)} is gone")
    for path, now in after.types.items():
        if (then := before.types.get(path)) is None:
            continue
        if (odd := [kind for kind in now if kind not in then]) and set(then) != {_NULL}:
            count = sum(now[kind] for kind in odd)
            share = f" in {count:,} of {now.total():,}" if count < now.total() else ""
            text = f"{_spelled(path)} was {' or '.join(then)} and is now {' or '.join(odd)}{share}"
            yield FieldChange(Difference.RETYPED, _name(path), text)
        elif _is_field(path) and _is_always(before, path) and not _is_always(after, path):
            held = after.objects(path[:-1])
            text = f"{_spelled(path)} is missing from {held - now.total():,} of {held:,}"
            yield FieldChange(Difference.THINNED, _name(path), text)
    for path in new:
        yield FieldChange(Difference.APPEARED, _name(path), f"{_spelled(path)} is new")


def _lacking(having: Shape, lacking: Shape) -> Iterator[Path]:
    for path in having.types:
        if _is_field(path) and path not in lacking.types and lacking.objects(path[:-1]):
            yield path


def _is_field(path: Path) -> bool:
    return bool(path) and path[-1] not in (None, _ANY_KEY)


def _is_always(shape: Shape, path: Path) -> bool:
    return shape.types[path].total() >= shape.objects(path[:-1])


def _heir(
    path: Path, before: Shape, after: Shape, gone: list[Path], new: list[Path]
) -> Path | None:
    """The new field that took this one's place: the only candidate, or one with a like name."""

    def likeness(other: Path) -> float:
        return SequenceMatcher(None, _name(path).lower(), _name(other).lower()).ratio()

    def is_beside(other: Path, shape: Shape) -> bool:
        return other[:-1] == path[:-1] and bool(shape.types[other] & before.types[path])

    heirs = [other for other in new if is_beside(other, after)][:_MAX_MEMBERS]
    if len(heirs) == 1 == sum(is_beside(other, before) for other in gone):
        return heirs[0]
    best = max(heirs, key=likeness, default=None)
    return best if best and likeness(best) >= 0.6 else None


def _name(path: Path) -> str:
    return next((key[:80] for key in reversed(path) if key is not None), "")


def _spelled(path: Path) -> str:
    keys = ("[]" if key is None else f".{key[:80]}" for key in path)
    return "".join(keys).removeprefix(".") or "the content"
