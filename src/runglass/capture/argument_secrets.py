"""Secrets on a command line, where a value may stand apart from any name."""

import re
from collections.abc import Iterator, Sequence

from runglass.model.transactions import from_wire, to_wire
from runglass.record import program_options
from runglass.record.masking import Masker, merged_finds
from runglass.record.recognition import Found
from runglass.record.secret_names import is_ordinary_value, is_secret_name

_MIN_DECLARED = 6


def mask(argv: Sequence[str], masker: Masker) -> list[list[Found]]:
    """The secrets in each argument. The masker learns them, since `set -x` prints them again."""
    words = [to_wire(word) for word in argv]
    found = [masker.find(word) for word in words]
    for index, secret in _given_as_options(words):
        value = from_wire(words[index][secret.start : secret.end])
        if not is_ordinary_value(value) and not re.fullmatch(r"\$\{?\w+\}?", value):
            found[index].append(secret)
            if len(value) >= _MIN_DECLARED:
                masker.declare(secret.name, value)
    return [merged_finds(secrets) for secrets in found]


def _given_as_options(words: list[bytes]) -> Iterator[tuple[int, Found]]:
    for index, word in enumerate(words):
        option, equals, value = word.partition(b"=")
        name = from_wire(option).lstrip("-")
        if re.fullmatch(r"[\w.-]+", name) and is_secret_name(name):
            if equals:
                yield index, Found(len(word) - len(value), len(word), name)
            elif word[:1] == b"-" and index + 1 < len(words) and words[index + 1][:2] != b"--":
                yield index + 1, Found(0, len(words[index + 1]), name)
    line = b"\0".join(words)
    for start, end in program_options.passwords(line):
        offset = line.rfind(b"\0", 0, start) + 1
        yield line.count(b"\0", 0, start), Found(start - offset, end - offset, "password")
