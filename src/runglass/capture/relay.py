"""Passes a child's output on unchanged, while a copy is recorded."""

import errno
import os
import select
import signal
import termios
import threading
from collections import deque
from contextlib import suppress

from runglass.capture.printed import Printed
from runglass.capture.receiver import Receiver
from runglass.capture.watcher import Stream

_BACKLOG_BYTES = 256 * 1024


class Relay:
    """Stands between the child and one of our own descriptors.

    Writing has its own thread, so that a slow reader holds up only what it would have.
    """

    def __init__(self, targets: list[int], receiver: Receiver) -> None:
        self.targets = targets
        self.printed = Printed(receiver)
        self.failure: OSError | None = None
        """Why output was lost, which the child would otherwise have been told."""
        self._out = targets[0]
        self._terminal = os.isatty(self._out)
        reading, self.childs_end = self._open_terminal() if self._terminal else os.pipe()
        self.stream = Stream(reading, self._take)
        self.resize()
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._changed = threading.Condition()
        self._writer = threading.Thread(target=self._write_backlog, daemon=True)

    def start(self) -> None:
        os.close(self.childs_end)
        self._writer.start()

    def resize(self) -> None:
        if self._terminal and self.stream.open:
            with suppress(termios.error):
                termios.tcsetwinsize(self.stream.descriptor, termios.tcgetwinsize(self._out))

    def finish(self) -> None:
        """Wait until all is written. What background processes print later still gets out."""
        self._queue(b"")
        self._writer.join()
        if self.stream.open and not self.stream.refused:
            os.set_blocking(self.stream.descriptor, True)
            actions = [
                (os.POSIX_SPAWN_DUP2, self.stream.descriptor, 0),
                (os.POSIX_SPAWN_DUP2, self._out, 1),
                (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
            ]
            with suppress(OSError):
                os.posix_spawn(
                    "/bin/cat",
                    ["cat"],
                    {},
                    file_actions=actions,
                    # Out of reach of Ctrl+C. Some builds of Python can't offer `setsid` here.
                    setpgroup=0,
                    setsigmask=(),
                    setsigdef=[signal.SIGPIPE],
                )
        self.stream.close()

    def _open_terminal(self) -> tuple[int, int]:
        try:
            ours, childs = os.openpty()
        except OSError:
            return os.pipe()
        # The real terminal turns line ends into CR LF; twice would change the bytes.
        attributes = termios.tcgetattr(childs)
        attributes[1] &= ~termios.OPOST
        termios.tcsetattr(childs, termios.TCSANOW, attributes)
        return ours, childs

    def _take(self, data: bytes) -> None:
        self._queue(data)
        self.printed.feed(data)

    def _queue(self, data: bytes) -> None:
        with self._changed:
            self._backlog.append(data)
            self._backlog_bytes += len(data)
            self.stream.paused = self._backlog_bytes > _BACKLOG_BYTES
            self._changed.notify()

    def _write_backlog(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog)
                data = self._backlog.popleft()
            if not data:
                return
            self._write(memoryview(data))
            with self._changed:
                self._backlog_bytes -= len(data)
                if self.stream.paused and self._backlog_bytes <= _BACKLOG_BYTES:
                    self.stream.paused = False
                    self.stream.wake()

    def _write(self, data: memoryview) -> None:
        while data and not self.stream.refused:
            try:
                data = data[os.write(self._out, data) :]
            except BlockingIOError:
                select.select([], [self._out], [])
            except OSError as error:
                if error.errno in (errno.EPIPE, errno.ECONNRESET):
                    self.stream.refused = True
                    self.stream.wake()
                elif not self._terminal:
                    self.failure = error
                return


def hold_closed_descriptors() -> list[int]:
    """Returns the open ones of stdout and stderr. A closed one stays closed for the child, and
    is kept from becoming one of our own files."""
    closed = []
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        closed.append(descriptor)
    os.close(descriptor)
    return [descriptor for descriptor in (1, 2) if descriptor not in closed]


def relays_for(descriptors: list[int], receiver: Receiver) -> list[Relay]:
    """Two that lead to the same place share a relay, which keeps the order of their bytes."""
    if len(descriptors) == 2 and os.path.sameopenfile(1, 2) and not _is_discarded(1):
        return [Relay(descriptors, receiver)]
    return [Relay([descriptor], receiver) for descriptor in descriptors]


def _is_discarded(descriptor: int) -> bool:
    return os.path.samestat(os.fstat(descriptor), os.stat(os.devnull))  # noqa: PTH116
