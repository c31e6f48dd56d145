"""The bytes that a program prints, as log lines. Only whole lines are recorded, so a secret that
arrives in two reads is still one secret."""

import codecs

from runglass.capture.receiver import Receiver
from runglass.formats import words
from runglass.formats.loglines import LineReader
from runglass.model.status import Level

_MAX_LINE = 1024 * 1024
_RECENT_LINES = 25


class Printed:
    """One stream of a child's output."""

    def __init__(self, receiver: Receiver) -> None:
        self.last_line = ""
        self._receiver = receiver
        self._reader = LineReader(live=True)
        self._decode = codecs.getincrementaldecoder("utf-8-sig")("replace").decode
        self._partial: list[str] = []
        self._partial_length = 0
        self._binary_bytes = 0
        self._left_off = 0

    @property
    def error(self) -> str | None:
        """The last error, unless the program went on long after it."""
        error = self._reader.last_error
        recent = self._reader.lines_since_error < _RECENT_LINES
        return error if recent else None

    def feed(self, data: bytes) -> None:
        text = self._decode(data)
        if (self._binary_bytes or "\0" in text) and text.count("\ufffd") * 20 > len(text):
            self._binary_bytes += len(data)
            return
        *lines, rest = text.split("\n")
        if lines:
            if not self._left_off:
                self._partial.append(lines[0])
            lines[0] = "".join(self._partial)
            self._partial, self._partial_length = [], 0
            if self._left_off:
                self._record([lines.pop(0)])
            self._record(lines)
        if rest:
            self._hold(rest)

    def close(self) -> None:
        if self._partial:
            self._record(["".join(self._partial) + self._decode(b"", True)])
            self._partial = []
        if self._binary_bytes:
            self._note(f"{words.size(self._binary_bytes)} of binary output passed unrecorded")

    def _hold(self, text: str) -> None:
        if self._partial_length > _MAX_LINE and not self._left_off:
            # A progress bar may redraw one line for hours. Its last states are enough.
            held = "".join(self._partial)
            recent = held[held.rfind("\r", 0, _MAX_LINE - 64 * 1024) + 1 :]
            self._partial, self._partial_length = [recent], len(recent)
        if self._partial_length > _MAX_LINE:
            self._left_off += len(text)
        else:
            self._partial.append(text)
            self._partial_length += len(text)

    def _record(self, texts: list[str]) -> None:
        recording, read = self._receiver.recording, self._reader.read
        now = recording.clock()
        lines = [read(text, now) for text in texts]
        if step := self._receiver.printing_step:
            for line in lines:
                line.step = step
        self.last_line = next((x.message for x in lines[::-1] if x.message.strip()), self.last_line)
        recording.log_lines(lines)
        if self._left_off:
            self._left_off = 0
            self._note(f"A line was longer than {words.size(_MAX_LINE)}; the rest is not recorded")

    def _note(self, message: str) -> None:
        self._receiver.recording.log(Level.INFO, message, self._receiver.printing_step)
