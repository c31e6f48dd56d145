"""Reads a child's output and its hook's events on one thread, which keeps them in order."""

import marshal
import os
import select
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from runglass.capture.hook import scope
from runglass.capture.receiver import Receiver

_STARTUP = str(Path(__file__).with_name("hook") / "startup")
_READ_BYTES = 256 * 1024
_TRICKLE_BYTES = 4000
_GATHER_MS = 2
_LINGER_SECONDS = 0.15
_SENDER_PATIENCE_SECONDS = 5.0
_MAX_SOCKET_FOLDER = 60


class Stream:
    """The reading end of a child's output."""

    def __init__(self, descriptor: int, consume: Callable[[bytes], None]) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self.consume = consume
        self.open = True
        self.wake: Callable[[], None] = lambda: None
        """Has the watcher look again at `paused` and `refused`."""
        self.paused = False
        """Whoever takes the output is behind, so the child must wait."""
        self.refused = False
        """Nobody takes the output any more, and the child must find that out."""

    def close(self) -> None:
        if self.open:
            self.open = False
            os.close(self.descriptor)


class Watcher:
    def __init__(self, receiver: Receiver) -> None:
        self.folder: Path | None = None
        """Private to this user, and removed at the end."""
        self._receiver = receiver
        self._streams: list[Stream] = []
        self._listener: socket.socket | None = None
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._ending = False
        self._thread = threading.Thread(target=self._watch, name="runglass watcher", daemon=True)
        try:
            self._listen()
        except OSError as error:
            receiver.warn(f"HTTP calls are not recorded: {error}")

    def environment(self, environ: Mapping[str, str], stdout: int | None) -> dict[str, str]:
        """`environ` with what makes a Python child load the hook. `stdout` is what it prints to."""
        if not self._listener:
            return dict(environ)
        paths = [_STARTUP, *filter(None, [environ.get("PYTHONPATH")])]
        return {
            **environ,
            "PYTHONPATH": os.pathsep.join(paths),
            scope.CHANNEL_VARIABLE: self._listener.getsockname(),
            scope.OUTPUT_VARIABLE: "" if stdout is None else str(os.fstat(stdout).st_ino),
        }

    def start(self, streams: list[Stream]) -> None:
        self._streams = streams
        for stream in streams:
            stream.wake = self._wake
        self._thread.start()

    def close(self) -> None:
        """Read what the child left. A stream still open is held by a background process."""
        self._ending = True
        self._wake()
        if self._thread.ident:
            self._thread.join()
        for connection in filter(None, (self._listener, self._woken, self._waker)):
            connection.close()
        if self.folder:
            with suppress(OSError):
                for path in self.folder.iterdir():
                    path.unlink()
                self.folder.rmdir()
        self._receiver.close()

    def _listen(self) -> None:
        parent = os.environ.get("TMPDIR", "")
        if not (parent[:1] == "/" and len(parent) <= _MAX_SOCKET_FOLDER and Path(parent).is_dir()):
            parent = "/tmp"
        folder = Path(parent, f"runglass-{scope.new_key()}")
        folder.mkdir(mode=0o700)
        self.folder = folder
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(folder / "events"))
        listener.listen(4096)
        listener.setblocking(False)
        self._listener = listener

    def _wake(self) -> None:
        with suppress(OSError):
            self._waker.send(b"!")

    def _watch(self) -> None:
        while not self._ending:
            self._turn(None)
        self._catch_up()
        # A filter such as `tee` prints its last lines just after the child has ended.
        deadline = time.monotonic() + _LINGER_SECONDS
        while any(s.open for s in self._streams) and (left := deadline - time.monotonic()) > 0:
            self._turn(left * 1000)
        deadline = time.monotonic() + _SENDER_PATIENCE_SECONDS
        while self._receive() and time.monotonic() < deadline:
            pass

    def _turn(self, timeout_ms: float | None) -> None:
        for stream in self._streams:
            if stream.refused:
                stream.close()
        wanted = [stream for stream in self._streams if stream.open and not stream.paused]
        ready = self._poll(wanted, timeout_ms)
        sizes = [self._read(stream) for stream in wanted if stream.descriptor in ready]
        if self._woken.fileno() in ready:
            self._woken.recv(4096)
        if self._listener and self._listener.fileno() in ready:
            self._receive()
        elif sizes and 0 < max(sizes) < _TRICKLE_BYTES:
            # A program that flushes every line is read far more cheaply a few lines at a time.
            self._poll([], _GATHER_MS)

    def _poll(self, streams: list[Stream], timeout_ms: float | None) -> list[int]:
        poller = select.poll()
        for source in (self._woken, self._listener, *(stream.descriptor for stream in streams)):
            if source is not None:
                poller.register(source, select.POLLIN)
        return [descriptor for descriptor, _ in poller.poll(timeout_ms)]

    def _read(self, stream: Stream) -> int:
        try:
            data = os.read(stream.descriptor, _READ_BYTES)
        except BlockingIOError:
            return 0
        except OSError:
            data = b""  # How a terminal says that its other end is closed.
        if not data:
            stream.close()
            return 0
        try:
            stream.consume(data)
        except Exception as error:
            self._receiver.warn(f"Some output was not recorded: {type(error).__name__}: {error}")
        return len(data)

    def _catch_up(self, streams: list[Stream] | None = None) -> None:
        """Read all that has been printed, which is no more than a pipe or terminal holds."""
        for stream in self._streams if streams is None else streams:
            room = _READ_BYTES
            while stream.open and room > 0 and (size := self._read(stream)):
                room -= size

    def _receive(self) -> bool:
        if not self._listener:
            return False
        try:
            connection, _ = self._listener.accept()
        except OSError:
            return False
        try:
            with connection:
                connection.settimeout(_SENDER_PATIENCE_SECONDS)
                event = marshal.loads(b"".join(iter(lambda: connection.recv(_READ_BYTES), b"")))
                if event["kind"] != "calling":
                    self._catch_up([stream for stream in self._streams if not stream.paused])
        except (OSError, EOFError, ValueError, TypeError, KeyError):
            self._receiver.warn("An event from the job was cut short, and is not recorded")
        else:
            self._receiver(event)
        return True
