"""Ending a child together with the processes that it started."""

import os
import signal
from contextlib import suppress
from pathlib import Path


def family(pid: int) -> list[int]:
    """A process and its descendants, parents first. They share our process group."""
    children: dict[int, list[int]] = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            parent = int((path / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(path.name))
    members = [pid]
    for member in members:
        members += children.pop(member, [])
    return members


def signal_family(pid: int, number: signal.Signals) -> None:
    for member in family(pid):
        with suppress(OSError):
            os.kill(member, number)
