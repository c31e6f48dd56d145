"""File patterns: `*` and `?` within a name, `[a-z]`, and `**` for any folders."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from runglass.engine.placement import folder_before_wildcards
from runglass.engine.places.base import Entry
from runglass.model import times


@dataclass(slots=True, frozen=True)
class Pattern:
    folder: str
    """The fixed start: empty, or ending in `/`."""
    parts: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        folder = folder_before_wildcards(text)
        return cls(folder, tuple((text[len(folder) :] or "*").split("/")))

    @property
    def deep(self) -> bool:
        return len(self.parts) > 1 or "**" in self.parts

    def describe(self, entries: Iterable[Entry]) -> list[dict[str, Any]]:
        """The matching files as items, in order of name."""
        return [
            {"name": name, "path": e.path, "size": e.size, "modified": times.iso(e.modified)}
            for e in sorted(entries, key=lambda entry: entry.path)
            if _matches((name := e.path.removeprefix(self.folder)).split("/"), self.parts)
        ]


def _matches(names: Sequence[str], parts: Sequence[str]) -> bool:
    if not names or not parts:
        return not names and not parts
    # As in a shell, a wildcard skips hidden names, which is what unfinished uploads have.
    visible = not names[0].startswith(".") or parts[0].startswith(".")
    if parts[0] == "**":
        deeper = visible and (_matches(names[1:], parts) or len(names) == len(parts) == 1)
        return deeper or _matches(names, parts[1:])
    return visible and fnmatchcase(names[0], parts[0]) and _matches(names[1:], parts[1:])
