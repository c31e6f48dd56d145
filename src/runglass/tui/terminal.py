"""Fewer bytes to the terminal. Textual spells out every colour of every segment."""

import re
from functools import lru_cache

from textual.drivers.linux_driver import LinuxDriver

_SEGMENT = re.compile(r"\x1b\[([0-9;]+)m([^\x1b]*)\x1b\[0m")
_RUN = re.compile(r"(?:\x1b\[[0-9;]+m[^\x1b]*\x1b\[0m){2,}")


class FrugalDriver(LinuxDriver):
    def write(self, data: str) -> None:
        super().write(without_repeats(data))


def without_repeats(output: str) -> str:
    """The same picture, with only the colours that change between neighbouring segments."""
    return _RUN.sub(_shortened, output)


def _shortened(run: re.Match[str]) -> str:
    parts: list[str] = []
    attributes = ink = paper = ""
    for codes, text in _SEGMENT.findall(run[0]):
        new_attributes, new_ink, new_paper = _parsed(codes)
        if not parts or new_attributes != attributes or not (new_ink and new_paper):
            change = f"0;{codes}" if parts else codes
        else:
            if not attributes and not text.strip(" "):
                new_ink = ink  # A space shows none.
            pairs = ((ink, new_ink), (paper, new_paper))
            change = ";".join(new for old, new in pairs if new != old)
        attributes, ink, paper = new_attributes, new_ink, new_paper
        parts.append(f"\x1b[{change}m{text}" if change else text)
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
