"""Recorded text made safe for a terminal. Everything that is shown passes through here."""

import re

TAB_WIDTH = 8

COLOUR_CODE = re.compile(r"\x1b\[([0-9;:]*)m")
# A string sequence that is never ended does not match, so the text after it stays visible.
_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]+[0-~]|[78=>DEHMc])"
)
_OTHER_ESCAPE = re.compile(rf"(?!\x1b\[[0-9;:]*m){_ESCAPE.pattern}")
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def plain(text: str) -> str:
    """One safe line: escape codes are dropped, and other control characters made visible."""
    if text.isprintable():
        return text
    return plain_block(text).replace("\n", "␊").expandtabs(TAB_WIDTH)


def plain_block(text: str) -> str:
    """As `plain`, keeping line ends and tabs."""
    return _UNSAFE.sub(_visible, strip_colour(text).replace("\r\n", "\n"))


def strip_colour(text: str) -> str:
    """The text without its colour codes, or any other escape code."""
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def keep_only_colour(text: str) -> str:
    return _OTHER_ESCAPE.sub("", text) if "\x1b" in text else text


def settle(line: str) -> str:
    """The last state of a line that redraws itself, with its colours and no other escape code.

    States are never overlaid: the tail of an earlier one could be half of a secret.
    """
    if "\x1b" not in line and "\r" not in line and "\b" not in line:
        return line
    # Going to the first column is how some programs spell a carriage return.
    for first_column in ("\x1b[G", "\x1b[0G", "\x1b[1G"):
        line = line.replace(first_column, "\r")
    line = keep_only_colour(line)
    if "\r" in line:
        line = _last_state(line.split("\r"))
    return _rub_out(line) if "\b" in line else line


def _last_state(states: list[str]) -> str:
    tail = ""
    while len(states) > 1 and not strip_colour(states[-1]).strip():
        tail = tail or _colours_in_force(states[-1])
        states.pop()
    last = states.pop()
    return _colours_in_force("".join(states)) + last + tail


def _colours_in_force(text: str) -> str:
    codes: dict[str, None] = {}
    for code in COLOUR_CODE.finditer(text):
        if not code[1].strip("0"):
            codes.clear()
        codes.pop(code[0], None)
        codes[code[0]] = None
    return "".join(codes)


def _rub_out(line: str) -> str:
    kept: list[str] = []
    colours = [""]
    """The codes before each kept character, and after the last."""
    for code, character in re.findall(r"(?s)(\x1b\[[0-9;:]*m)|(.)", line):
        if code:
            colours[-1] += code
        elif character != "\b":
            kept.append(character)
            colours.append("")
        elif kept:
            kept.pop()
            colours[-2:] = [_colours_in_force(colours[-2] + colours[-1])]
    return "".join(map(str.__add__, colours, [*kept, ""]))


def _visible(match: re.Match[str]) -> str:
    point = ord(match[0])
    if point < 0x20:
        return chr(0x2400 + point)
    if point == 0x7F:
        return "␡"
    if 0xDC80 <= point <= 0xDCFF:
        return f"\\x{point - 0xDC00:02x}"  # a byte that was not UTF-8
    return f"\\u{point:04x}"
