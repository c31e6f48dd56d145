"""Fewer bytes to the terminal than Textual's own driver sends, and a quicker Esc."""

import codecs
import errno
import os
import signal
from select import select
from typing import Any

from textual._ansi_sequences import SYNC_END, SYNC_START
from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver

from runglass.tui.picture import Picture

_IDLE_SECONDS = 0.1


class FrugalDriver(LinuxDriver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._picture = Picture()
        self._last = ""

    def write(self, data: str) -> None:
        """A whole screen is sent whole, which mends what a resize or another program has spoilt."""
        if data not in (SYNC_START, SYNC_END):
            # Textual often paints a screen twice over.
            is_new, self._last = data != self._last, data
            rows = data.count("\n") + 1
            is_screen = data.startswith("\x1b[1;1H") and rows >= self._app.size.height
            data = self._picture.shortened(data, whole=is_new and is_screen)
        if data:
            super().write(data)

    def run_input_thread(self) -> None:
        """Textual's own loop sleeps through the end of the wait that tells Esc from an arrow."""
        parser, decode = XTermParser(), codecs.getincrementaldecoder("utf-8")("replace").decode
        typed = ""
        while not self.exit_event.is_set():
            patience = ESCAPE_DELAY if typed.endswith("\x1b") else _IDLE_SECONDS
            is_ready = select([self.fileno], [], [], patience)[0]
            data = _read(self.fileno) if is_ready else b""
            if is_ready and not data:
                # The terminal is gone, and where SIGHUP is ignored nothing else says so.
                os._exit(128 + signal.SIGHUP)
            typed = decode(data)
            for message in (*(parser.feed(typed) if typed else ()), *parser.tick()):
                self.process_message(message)


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 4096)
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        return b""
