"""A real program on a real terminal."""

import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager, suppress

from tests.support.cli import RUNGLASS

_TAKE_TERMINAL = ["sh", "-c", 'exec "$@" <"$(tty)"', "sh"]


class Terminal:
    def __init__(self, descriptor):
        self._descriptor, self.shown = descriptor, b""

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def shows(self, text=None):
        """Reads until `text` appears, or with none until the program ends."""
        with suppress(OSError):
            while text is None or text.encode() not in self.shown:
                assert select.select([self._descriptor], [], [], 60)[0], self.shown
                if not (piece := os.read(self._descriptor, 65536)):
                    break
                self.shown += piece
        assert (text or "").encode() in self.shown
        return self.shown.decode()


@contextmanager
def on_terminal(argv, columns=80, **variables):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, columns))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    variables = os.environ | {"TERM": "xterm"} | variables
    with subprocess.Popen(
        [*_TAKE_TERMINAL, *argv], env=variables, start_new_session=True, **streams
    ) as process:
        os.close(theirs)
        try:
            yield Terminal(ours)
        finally:
            process.kill()
            os.close(ours)


def shown_by(*arguments, **options):
    with on_terminal([*RUNGLASS, *arguments], **options) as terminal:
        return terminal.shows()
