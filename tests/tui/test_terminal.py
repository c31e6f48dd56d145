"""The installed explorer in a real terminal."""

import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress

import pytest

from runglass.actions.commands import curl_for
from runglass.model.errors import NotFoundError
from runglass.tui.launch import explore
from tests.support.waiting import until
from tests.tui.samples import add_failed_sync

SCRIPT = """
import sys
from runglass.config.home import Home
from runglass.tui.launch import explore
explore(Home.locate(), None)
heavy = ("pydantic", "httpx2", "jinja2", "genson", "runglass.tui.screens.run.screen")
print("imported:", [name for name in heavy if name in sys.modules])
"""


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.output = descriptor, b""

    async def answers(self, keys, expected):
        os.write(self.descriptor, keys.encode())
        self.output = b""

        def seen():
            with suppress(OSError):
                self.output += os.read(self.descriptor, 1 << 20)
            return expected.encode() in self.output

        await until(seen)


@contextmanager
def explorer_in_a_terminal(script=SCRIPT, columns=80, rows=24, env=None):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
    os.set_blocking(ours, False)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = env or os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "NO_COLOR": ""}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **streams) as process:
        try:
            yield Terminal(ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


async def test_the_plain_view_prints_the_copy_exactly_and_the_history_stays_light(store):
    command = await curl_for(store, await add_failed_sync(store))
    with explorer_in_a_terminal() as terminal:
        await terminal.answers("", "order-sync")
        await terminal.answers("ec", "\x1b]52;c;")
        await terminal.answers("V", "Any key goes back.")
        assert command.text.replace("\n", "\r\n").encode() in terminal.output
        await terminal.answers(" ", "order-sync")
        await terminal.answers("q", "imported: []")


def test_a_bad_reference_is_refused_before_the_terminal_is_touched(home, capfd):
    with pytest.raises(NotFoundError, match="no run 7"):
        explore(home, "7")
    assert capfd.readouterr() == ("", "")
