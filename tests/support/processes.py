"""Real runglass processes on one home, for tests that kill them or cut them off."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import threading
from contextlib import suppress
from pathlib import Path

from tests.support.cli import RUNGLASS
from tests.support.waiting import until

PATIENCE = 150
# Makes the pty on stdin the controlling terminal of a new session, as sshd does.
_LOGIN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


class Process:
    """What it prints, on either stream, collects in `said`."""

    def __init__(self, argv, *, terminal=False, env=None):
        self.said, self._connected = "", True
        self._ours, theirs = os.openpty() if terminal else os.pipe()
        if terminal:
            fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 30, 120, 0, 0))
            argv = [RUNGLASS[0], "-Sc", _LOGIN, *argv]
        self.popen = subprocess.Popen(
            list(map(str, argv)),
            stdin=theirs if terminal else subprocess.DEVNULL,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm-256color"} | (env or {}),
        )
        os.close(theirs)
        self.pid = self.popen.pid
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        poll = select.poll()
        poll.register(self._ours, select.POLLIN)
        with suppress(OSError):
            while self._connected:
                if poll.poll(50):
                    if not (data := os.read(self._ours, 1 << 16)):
                        break
                    self.said += data.decode(errors="replace")

    @property
    def alive(self):
        return self.popen.poll() is None

    @property
    def url(self):
        found = re.search(r"Listening on (\S+)\r?\n", self.said)
        return found and found[1]

    async def says(self, words):
        await until(lambda: words in self.said or not self._reader.is_alive(), PATIENCE)
        assert words in self.said, self.said[-3000:]

    async def ends(self):
        await until(lambda: not self.alive, PATIENCE)
        self._reader.join(1)
        return self.popen.returncode

    def types(self, keys):
        os.write(self._ours, keys.encode())

    def hang_up(self):
        if self._connected:
            self._connected = False
            self._reader.join()
            os.close(self._ours)

    def kill(self):
        self.popen.kill()
        self.popen.wait()
        self.hang_up()


class Fleet:
    """The `fleet` fixture. It ends what a test started, and what those started in turn."""

    def __init__(self, home):
        self.home, self.started = home, []

    def spawn(self, *argv, **options):
        self.started.append(Process(argv, **options))
        return self.started[-1]

    def start(self, *arguments, **options):
        return self.spawn(*RUNGLASS, *arguments, **options)

    async def serve(self, **options):
        service = self.start("serve", "--listen", "0", **options)
        await service.says("Listening on")
        await until(lambda: service.url)
        return service

    async def explorer(self, showing="History", **options):
        explorer = self.start(terminal=True, **options)
        await explorer.says(showing)
        return explorer

    def background(self, module="runglass"):
        """The arguments, by process id, of the workers and helpers of this test's own home."""
        found = {}
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                argv = os.fsdecode(path.read_bytes()).split("\0")[:-1]
                if str(self.home.path) in argv[4:] and argv[3].startswith(module):
                    found[int(path.parent.name)] = argv
        return found

    def tracebacks(self):
        return [process.said[-3000:] for process in self.started if "Traceback" in process.said]

    def close(self):
        for process in self.started:
            process.kill()
        for process_id in self.background():
            send(process_id, signal.SIGKILL)


def send(process_id, number):
    with suppress(ProcessLookupError):
        os.kill(process_id, number)


def waiting_for(path):
    """A command that ends once the file exists, or its folder is gone."""
    script = 'echo began; while [ ! -e "$0" ] && [ -d "${0%/*}" ]; do sleep 0.1; done; echo ended'
    return ["sh", "-c", script, str(path)]
