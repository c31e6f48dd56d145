"""Whether a file with a new size or time holds anything that its pipeline has not had."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runglass.model import times

Handled = dict[str, tuple[str, str, int]]
"""By file: the stamp of its size and time, a digest of its content, and when it was handled."""


@dataclass(slots=True)
class Sorted:
    all: Handled = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    same: list[str] = field(default_factory=list)
    """Copied, touched or uploaded again. Those that another host has handled are in neither."""


def sort_out(
    start: Path, stamps: Mapping[str, str], lists: Mapping[str, Handled], host: str
) -> Sorted:
    """Blocks. `lists` has what each host has handled."""
    found = Sorted()
    for key, stamp in stamps.items():
        known = [listed[key] for listed in lists.values() if key in listed]
        if entry := next((entry for entry in known if entry[0] == stamp), None):
            found.all[key] = entry
            continue
        found.all[key] = stamp, (content := _digest(start / key)), times.now()
        latest = max(known, key=lambda entry: entry[2])[1] if known else None
        # A host that is down still lists a file that has left, and come again, since.
        has_stayed = host not in lists or key in lists[host]
        is_same = content and has_stayed and content == latest
        (found.same if is_same else found.changed).append(key)
    return found


def _digest(path: Path) -> str:
    """Nothing for an empty file, which signals by its time, or one that its run can't read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32] if file.peek(1) else ""
    except OSError:
        return ""
