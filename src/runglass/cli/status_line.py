"""One line at the foot of a terminal that says that slow work goes on."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

QUIET_SECONDS = 1.0

_lock = threading.RLock()
_drawn = False


def draw(text: str) -> None:
    """`text` must be safe for a terminal."""
    global _drawn
    with _lock, suppress(OSError):
        room = (os.get_terminal_size(2).columns or 80) - 1
        # A line that wrapped could not be taken back. Of a long one, the end is what changes.
        shown = text[-(room if text.isascii() else room // 2) :]
        os.write(2, f"\r{shown}\x1b[K".encode(sys.stderr.encoding, errors="replace"))
        _drawn = True


@contextmanager
def cleared() -> Iterator[None]:
    """Around all other output. So the line also stays away while a pager holds that up."""
    global _drawn
    with _lock:
        if _drawn:
            _drawn = False
            with suppress(OSError):
                os.write(2, b"\r\x1b[K")
        yield


def is_available() -> bool:
    return os.isatty(2) and os.environ.get("TERM") != "dumb"


@contextmanager
def ticking(activity: str) -> Iterator[None]:
    """For work whose length is not known: it shows the seconds so far."""
    if not is_available():
        yield
        return
    began, ended = time.monotonic(), threading.Event()

    def tick() -> None:
        while not ended.wait(QUIET_SECONDS):
            with _lock:
                if not ended.is_set():
                    draw(f"{activity}: {time.monotonic() - began:.0f} s")

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        with cleared():
            ended.set()
