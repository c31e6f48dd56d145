"""What editors, chats and web pages do to a file, named so that an error can say it."""

import re

_SLIPS = {
    re.compile(r"^\s*```"): "Remove the ``` lines around it.",
    re.compile("[\u00a0\u2007\u202f]"): "That line has a no-break space: type a plain one.",
    re.compile("[\u200b\u2060\ufeff]"): "That line has an invisible character: type it again.",
    re.compile("[“”‘’„]"): "That line has curly quotes: type straight ones.",
}
_PACKED = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}


def slip_in(line: str) -> str | None:
    """A hint for a line that a parser refused, if its likely cause is hard to see."""
    return next((hint for slip, hint in _SLIPS.items() if slip.search(line)), None)


def line_of(text: str, number: int) -> str:
    """Counted from 1. Empty past the end."""
    return "".join(text.split("\n", number)[number - 1 : number])


def packing_of(start: bytes) -> str | None:
    """What a file is, if it holds text only after some other program has opened it."""
    return next((name for magic, name in _PACKED.items() if start.startswith(magic)), None)
