"""A program in a real pty, timed by what it sends to the terminal."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path

COLUMNS, ROWS = 120, 40
UP, DOWN, PAGE_UP, PAGE_DOWN, ESCAPE, ENTER = "\x1b[A", "\x1b[B", "\x1b[5~", "\x1b[6~", "\x1b", "\r"

_CODES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\([0B])")


def visible(output):
    return _CODES.sub(b"", output).decode(errors="replace")


class Terminal:
    def __init__(self, *command, env=None):
        self._pty, inner = os.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        looks = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        self._since = time.perf_counter()
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=inner,
            stdout=inner,
            stderr=inner,
            env=os.environ | looks | (env or {}),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
        )
        os.close(inner)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._pty)

    def send(self, keys=""):
        """Type, and start the clock."""
        self._since = time.perf_counter()
        os.write(self._pty, keys.encode())
        return self

    def until(self, text, patience=120):
        """Seconds from the launch, or from the last keys, until `text` is drawn."""
        return self.milestones(text, patience=patience)[0]

    def milestones(self, *texts, patience=30):
        """The same for each of several texts. An empty one stands for any output."""
        moments, recent, self.seen = {}, b"", ""
        while len(moments) < len(set(texts)):
            if not (more := self._read(self._since + patience - time.perf_counter())):
                missing = set(texts) - set(moments)
                raise TimeoutError(f"{missing} never came after {self.seen[-400:]!r}")
            now, recent = time.perf_counter(), recent[-2000:] + more
            self.seen = visible(recent)
            moments = {text: now - self._since for text in texts if text in self.seen} | moments
        return tuple(moments[text] for text in texts)

    def text(self, quiet):
        """What is drawn until it falls quiet."""
        return visible(b"".join(iter(lambda: self._read(quiet), b"")))

    def settle(self, quiet=0.4, at_most=5.0):
        """The bytes sent until it falls quiet, and the seconds until the last of them."""
        sent, last, began = 0, self._since, time.perf_counter()
        while time.perf_counter() - began < at_most and (more := self._read(quiet)):
            sent, last = sent + len(more), time.perf_counter()
        return sent, last - self._since

    def peak_mib(self):
        return memory_mib(self.process.pid, "VmHWM")

    def cpu_seconds(self):
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def _read(self, seconds):
        ready = seconds > 0 and select.select([self._pty], [], [], seconds)[0]
        with suppress(OSError):
            return os.read(self._pty, 1 << 20) if ready else b""
        return b""


def memory_mib(process_id, field="VmRSS"):
    return (
        int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process_id}/status").read_text())[1])
        / 1024
    )
