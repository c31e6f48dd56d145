"""Turns the lines that a program printed into log lines, keeping stack traces together."""

import re
from enum import Enum, auto

from runglass.formats import log_layouts
from runglass.formats.display import settle, strip_colour
from runglass.model.logs import LogLine
from runglass.model.status import Level

_TRACEBACK = "Traceback (most recent call last):"
_PYTHON_FRAME = re.compile(r'\s*File "[^"]+", line \d+')
_GROUP_EXCEPTION = re.compile(r" +\| ([\w.]+: .*)")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_THROWN = re.compile(
    r'(?:Exception in thread "[^"]*" |Uncaught |Unhandled exception\. )?'
    r"((?:[\w$]++\.)*+[\w$]*(?:Exception|Error)(?: \[\w+\])?(?:: .*|$))"
)
_PANIC = re.compile(r"panic: |fatal error: |thread '[^']*'(?: \(\d+\))? panicked at ")
_GO_FRAME = re.compile(r"goroutine \d+ \[|created by |\[signal |exit status \d|\S[^\s(]*+\(.*\)$")
_PASTED_HEADER = re.compile(r"\[?\d{4}-\d\d-\d\d[T\s][\d:.,+Z\]-]++\s++(?:\[?[A-Z]++\]?\s)?")
"""A line that was copied from a web page has no-break spaces around its time and level."""
_NEARBY_LINES = 5
# Looking up an enum's member is slow for something done at every line.
_INFO, _ERROR = Level.INFO, Level.ERROR


class _Inside(Enum):
    TRACEBACK = auto()
    """Python's frames. Its exception comes after them."""
    STACK = auto()
    """What follows an exception's line."""
    PANIC = auto()


class LineReader:
    """Reads the lines of one stream, in order.

    With `live`, each line is taken to have been written at about the `now` that comes with it.
    """

    def __init__(self, *, live: bool = False) -> None:
        self._live = live
        self._inside: _Inside | None = None
        self._head = LogLine(0, Level.INFO, "")
        self._head_time: int | None = None
        self._count = 0
        self.last_error: str | None = None
        """The last exception or error. An exception outranks the errors just after it."""
        self._error_at = 0
        self._thrown_at = -_NEARBY_LINES

    @property
    def lines_since_error(self) -> int:
        return self._count - self._error_at

    def read(self, text: str, now: int) -> LogLine:
        """`text` is one line without its newline. A line that gives no time gets `now`."""
        self._count += 1
        bare = text
        if not text.isprintable():
            text = settle(text)
            if "\u00a0" in text and (pasted := _PASTED_HEADER.match(text)):
                text = pasted[0].replace("\u00a0", " ") + text[pasted.end() :]
            bare = strip_colour(text)
        if (self._inside or self._head.level > _INFO) and self._continues(bare):
            return LogLine(self._head_time or now, self._head.level, text, continued=True)
        time, level, message = log_layouts.parse(bare, now, self._live)
        self._inside = None
        if bare.endswith(_TRACEBACK) or (
            level is not _INFO
            and ("rror" in bare or "xception" in bare or "panic" in bare or "File " in bare)
        ):
            level = self._begin_trace(message, level)
        if level is _ERROR and self._count - self._thrown_at >= _NEARBY_LINES:
            self._note_error(message)
        if len(bare) != len(text) and bare[:1] != "{":
            message = text
        self._head_time = time
        self._head = LogLine(time or now, _INFO if level is None else level, message)
        return self._head

    def _begin_trace(self, message: str, level: Level | None) -> Level | None:
        if message.endswith(_TRACEBACK) or _PYTHON_FRAME.match(message):
            self._inside = _Inside.TRACEBACK
        elif _PANIC.match(message):
            self._inside = _Inside.PANIC
            self._note_exception(message)
        elif thrown := _THROWN.match(message):
            self._inside = _Inside.STACK
            if level is None or level is Level.ERROR:
                self._note_exception(thrown[1])
        else:
            return level
        return Level.ERROR if level is None else level

    def _continues(self, line: str) -> bool:
        indented = line[:1] in (" ", "\t")
        if self._inside is _Inside.TRACEBACK:
            return self._continues_traceback(line, indented)
        if line.endswith(_TRACEBACK) or _PYTHON_FRAME.match(line):
            # After a mere warning, a traceback is more likely a crash than a part of it.
            if self._inside is None and self._head.level is not Level.ERROR:
                return False
            if not (indented or line == _TRACEBACK):
                return False
            self._inside = _Inside.TRACEBACK
        elif line.startswith("Caused by: "):
            self._inside = _Inside.STACK
            self._note_exception(line.removeprefix("Caused by: "))
        elif self._inside is None and (thrown := _THROWN.match(line)) and "." in line.split(":")[0]:
            # Java's loggers print the exception on the line after the message.
            if thrown.start(1):
                return False
            self._inside = _Inside.STACK
            self._note_exception(line)
        elif self._inside is _Inside.PANIC:
            return indented or not line or bool(_GO_FRAME.match(line))
        elif not indented:
            return self._inside is not None and (line in ("", "}") or line.startswith(_CHAINED))
        return True

    def _continues_traceback(self, line: str, indented: bool) -> bool:
        if indented or line.startswith('File "'):
            if grouped := _GROUP_EXCEPTION.match(line):
                self._note_exception(grouped[1])
            return True
        if not re.match(r"[A-Za-z_][\w.<>]*(?:: |:?$)", line):
            return False
        self._inside = _Inside.STACK
        self._note_exception(line)
        return True

    def _note_exception(self, line: str) -> None:
        self.last_error = line
        self._error_at = self._thrown_at = self._count

    def _note_error(self, message: str) -> None:
        if "\n" in message:
            # A record with its traceback inside: the exception is the last line.
            lines = message.split("\n")
            message = lines[-1] if _TRACEBACK in message else message
        self.last_error, self._error_at = message, self._count
