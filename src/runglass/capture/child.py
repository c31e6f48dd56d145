"""The command under `exec`: started as a shell would start it, and sent our signals."""

import errno
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from signal import Signals
from typing import NoReturn

from runglass.capture.processes import signal_family

STOP_GRACE_SECONDS = 10.0

_PASSED_ON = {
    Signals[f"SIG{name}"] for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM")
}
_AWAITED = _PASSED_ON | {Signals.SIGCHLD, Signals.SIGWINCH}
# The terminal sends these to its whole foreground group, and so to the child already.
_TYPED = {Signals.SIGINT, Signals.SIGQUIT}
_BY_SHELL = ("/bin/sh", "-c", 'exec "$0" "$@"')
_IGNORED_BY_PYTHON = (Signals.SIGPIPE, Signals.SIGXFSZ)


class Child:
    """Make it before any thread is started, so that signals are left for `wait` to take."""

    def __init__(self) -> None:
        self.stop_requested = False
        self.interruption: int | None = None
        """The last signal that asked for an end."""
        self.cpu_ms = 0
        self._pid: int | None = None
        self._missed: set[int] = set()
        """Signals that came before the child existed."""
        self._lock = threading.Lock()
        signal.signal(Signals.SIGCHLD, lambda *_: None)
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)

    def start(
        self, argv: Sequence[str], env: Mapping[str, str], outputs: Mapping[int, int]
    ) -> None:
        """`outputs` maps the child's descriptors to ours. Raises OSError."""
        actions = [(os.POSIX_SPAWN_DUP2, ours, theirs) for theirs, ours in outputs.items()]

        def spawn(*words: str) -> int:
            if not words[0]:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
            return os.posix_spawnp(
                words[0],
                words,
                env,
                file_actions=actions,
                setsigmask=self._mask,
                setsigdef=_IGNORED_BY_PYTHON,
            )

        self._missed = set(signal.sigpending())
        try:
            self._pid = spawn(*argv)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # A script without a #! line, which a shell would run itself.
            self._pid = spawn(*_BY_SHELL, *argv)

    def wait(self, on_resize: Callable[[], None]) -> int:
        """The exit code, or minus the signal that ended it."""
        while True:
            number, from_terminal = _next_signal()
            with self._lock:
                assert self._pid
                if number in (Signals.SIGINT, Signals.SIGTERM):
                    self.interruption = number
                if number == Signals.SIGCHLD:
                    ended, status, usage = os.wait4(self._pid, os.WNOHANG)
                    if ended:
                        self._pid = None
                        self.cpu_ms = round((usage.ru_utime + usage.ru_stime) * 1000)
                        return os.waitstatus_to_exitcode(status)
                elif number in self._missed or not (number in _TYPED and from_terminal):
                    self._missed.discard(number)
                    if number == Signals.SIGWINCH:
                        on_resize()
                    with suppress(OSError):
                        os.kill(self._pid, number)

    def stop(self) -> None:
        """Ask it and its descendants to end, and kill them if it has not ended in time."""
        self.stop_requested = True
        self._signal_family(Signals.SIGTERM)
        self._signal_family(Signals.SIGCONT)
        timer = threading.Timer(STOP_GRACE_SECONDS, self._signal_family, [Signals.SIGKILL])
        timer.daemon = True
        timer.start()

    def release_signals(self) -> None:
        """From here on a signal ends this process. Those meant for the child are dropped."""
        for number in _PASSED_ON:
            was_ignored = signal.signal(number, signal.SIG_IGN) == signal.SIG_IGN
            # A hang-up comes from the shell and again from the kernel, and must not lose the end.
            if not was_ignored and number != Signals.SIGHUP:
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def _signal_family(self, number: Signals) -> None:
        with self._lock:
            if self._pid:
                signal_family(self._pid, number)


def _next_signal() -> tuple[int, bool]:
    """Its number, and whether the terminal sent it rather than a process."""
    if sys.platform == "linux":
        info = signal.sigwaitinfo(_AWAITED)
        return info.si_signo, info.si_code > 0
    number = signal.sigwait(_AWAITED)
    return number, any(os.isatty(fd) and os.tcgetpgrp(fd) == os.getpgrp() for fd in (0, 2))


def given_environment() -> dict[str, str]:
    """Ours as it was given. In cron's plain locale Python adds LC_CTYPE, which changes tools."""
    environment = dict(os.environ)
    with suppress(OSError):
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
        environment.pop("LC_CTYPE", None)
        for entry in entries:
            if entry.startswith(b"LC_CTYPE="):
                environment["LC_CTYPE"] = os.fsdecode(entry.partition(b"=")[2])
    return environment


def become(argv: Sequence[str]) -> NoReturn:
    """Run the command in place of this process, when there is nowhere to record it."""
    for number in _IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    os.execve("/bin/sh", [*_BY_SHELL, *argv], given_environment())


def end_like(returncode: int) -> NoReturn:
    """Exit with the child's code, or die of the same signal."""
    if returncode < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError, ValueError):
            signal.signal(-returncode, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [-returncode])
        os.kill(os.getpid(), -returncode)
    os._exit(returncode if returncode >= 0 else 128 - returncode)
