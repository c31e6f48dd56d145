"""Fewer bytes to the terminal than Textual's own driver sends, and a quicker Esc."""

import codecs
import os
import re
from functools import lru_cache
from select import select

from textual._ansi_sequences import SYNC_END, SYNC_START
from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver

_IDLE_SECONDS = 0.1
# A new line before a move to a given place does nothing, so it is left out.
_SEGMENT = re.compile(r"(?:\n?(\x1b\[\d+;\d+H))?\x1b\[([0-9;]+)m([^\x1b]*)\x1b\[0m")
_RUN = re.compile(f"(?:{_SEGMENT.pattern}){{2,}}")


class FrugalDriver(LinuxDriver):
    _last = ""

    def write(self, data: str) -> None:
        """Textual often paints a screen twice over. A frame ends by placing the cursor."""
        if data == self._last and data.endswith("H"):
            return
        if data not in (SYNC_START, SYNC_END):
            self._last = data
        super().write(without_repeats(data))

    def run_input_thread(self) -> None:
        """Textual's own loop sleeps through the end of the wait that tells Esc from an arrow."""
        parser, decode = XTermParser(), codecs.getincrementaldecoder("utf-8")("replace").decode
        typed = ""
        while not self.exit_event.is_set():
            patience = ESCAPE_DELAY if typed.endswith("\x1b") else _IDLE_SECONDS
            is_ready = select([self.fileno], [], [], patience)[0]
            typed = decode(os.read(self.fileno, 4096)) if is_ready else ""
            for message in (*(parser.feed(typed) if typed else ()), *parser.tick()):
                self.process_message(message)


def without_repeats(output: str) -> str:
    """The same picture, with only the colours that change from one segment to the next."""
    return _RUN.sub(_shortened, output)


def _shortened(run: re.Match[str]) -> str:
    parts: list[str] = []
    attributes = ink = paper = ""
    for move, codes, text in _SEGMENT.findall(run[0]):
        new_attributes, new_ink, new_paper = _parsed(codes)
        if not parts or new_attributes != attributes or not (new_ink and new_paper):
            change = f"0;{codes}" if parts else codes
        else:
            if not attributes and not text.strip(" "):
                new_ink = ink  # A space shows none.
            pairs = ((ink, new_ink), (paper, new_paper))
            change = ";".join(new for old, new in pairs if new != old)
        attributes, ink, paper = new_attributes, new_ink, new_paper
        parts.append(f"{move}\x1b[{change}m{text}" if change else move + text)
    return "".join(parts) + "\x1b[0m"


@lru_cache(maxsize=1024)
def _parsed(codes: str) -> tuple[str, str, str]:
    """The attributes, the foreground and the background."""
    attributes, colours = [], {"3": "", "4": ""}
    for code in re.findall(r"[34]8;5;\d+|[34]8;2;\d+;\d+;\d+|\d+", codes):
        if re.match(r"(?:[349]|10)\d(?:;|$)", code):
            colours["3" if code[0] in "39" else "4"] = code
        else:
            attributes.append(code)
    return ";".join(attributes), colours["3"], colours["4"]
