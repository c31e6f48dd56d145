"""Reading the small text files that people write."""

import re
from pathlib import Path
from typing import Any

from runglass.config.home import MAX_FILE_BYTES
from runglass.formats.slips import line_of, slip_in
from runglass.model.errors import InputError

MAX_KEY_PARTS = 64
_USUAL_BYTES = 8192

# The parser's time and memory grow with the square of a dotted key's length.
_LONG_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+)"""
    f"{{{MAX_KEY_PARTS}}}"
)
_FAULT = re.compile(r"(.*) \(at line (\d+), column (\d+)\)", re.DOTALL)
_BARE_VALUE = re.compile(r"""=\s*[^\s"'\[{]""")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            # Making room for the largest file costs more than reading a usual one.
            if len(data := file.read(_USUAL_BYTES)) == _USUAL_BYTES:
                data += file.read(MAX_FILE_BYTES + 1 - _USUAL_BYTES)
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 1024} KiB")
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text", "Save the file as UTF-8.") from None


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    import tomllib  # Not for a job that only reads its secrets.

    if long_key := _LONG_KEY.search(text):
        number = text.count("\n", 0, long_key.start()) + 1
        raise InputError(f"{path}:{number}: a key has more than {MAX_KEY_PARTS} parts")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if not (fault := _FAULT.fullmatch(str(error))):
            raise InputError(f"{path}: {error}") from None
        reason, line, column = fault.groups()
        hint = _hint(line_of(text, int(line)), reason)
        raise InputError(f"{path}:{line}:{column}: {reason}", hint) from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    except ValueError:
        raise InputError(f"{path}: a number has too many digits") from None


def _hint(line: str, reason: str) -> str | None:
    if slip := slip_in(line):
        return slip
    if "\\" in line:
        return "Put text that has a backslash between single quotes."
    if _BARE_VALUE.search(line) and reason.startswith(("Invalid value", "Expected newline")):
        return 'Put quotes around text, like "30d", and write true and false in lower case.'
    return 'Write it like name = "value".' if "=" not in line and ":" in line else None
