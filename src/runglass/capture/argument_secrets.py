"""Secrets on a command line, where a value may stand apart from any name."""

import re
from collections.abc import Iterator, Sequence

from runglass.model.transactions import from_wire, to_wire
from runglass.record.masking import Masker, Redaction, merged_finds
from runglass.record.recognition import Found
from runglass.record.secret_names import is_ordinary_value, is_secret_name

_VALUE = rb"""(?:'(?P<single>[^'\0]+)|"(?P<double>[^"\0]+)|(?P<bare>[^\s'"\0;|&]+))"""
# NUL stands between arguments, and a space between the words of a script that is one argument.
_USER = rb"(?:-[A-Za-z]*?[uU]|--user|--proxy-user|--auth|-a)"
_OWN_PASSWORD_OPTION = (
    rb"(?:(?:mysql|mariadb)\w*(?=[\0 ])[^;|&]*?[\0 ]-p"
    rb"|(?:sshpass|(?:docker|podman)[\0 ]login|mongo\w*)(?=[\0 ])[^;|&]*?[\0 ]-p[\0 ]?"
    rb"|redis-cli[^;|&]*?[\0 ]-a[\0 ]|(?:sqlcmd|bcp)[^;|&]*?[\0 ]-P[\0 ]?|[\0 =]pass:)"
)
_HTTP_CLIENT = rb"\b(?:curl|https?|xh)[\0 ]"
_USER_PASSWORDS = (
    rb"\0" + _USER + rb"[\0=]?[^:\0 ]*:(?!//)(?P<whole>[^\0]+)",
    rb" " + _USER + rb"""[ =]*(['"])[^:\0'"]*:(?!//)(?P<quoted>(?:(?!\1)[^\0])+)""",
    rb" " + _USER + rb"""[ =]*[^:\0\s'"]*:(?!//)""" + _VALUE,
)
_OWN_PASSWORD = _OWN_PASSWORD_OPTION + rb"(?:(?<=\0)(?P<whole>[^\0]+)|" + _VALUE + rb")"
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


def mask_echoed(line: str) -> str:
    """Masks a command that was printed: by `set -x`, or as the list in Python's error about it."""
    before, bracket, rest = line.encode(errors="backslashreplace").partition(b"Command '['")
    listed, closing, after = rest.partition(b"']")
    words = listed.split(b"', '") if bracket else [before]
    found: dict[int, list[Found]] = {}
    for index, secret in _given_as_options(words) if bracket else _by_program(words):
        found.setdefault(index, []).append(secret)
    for index, secrets in found.items():
        words[index] = Redaction().apply("", words[index], merged_finds(secrets))
    masked = b"', '".join(words)
    return from_wire(before + bracket + masked + closing + after if bracket else masked)


def _given_as_options(words: list[bytes]) -> Iterator[tuple[int, Found]]:
    for index, word in enumerate(words):
        option, equals, value = word.partition(b"=")
        name = from_wire(option).lstrip("-")
        if re.fullmatch(r"[\w.-]+", name) and is_secret_name(name):
            if equals:
                yield index, Found(len(word) - len(value), len(word), name)
            elif word[:1] == b"-" and index + 1 < len(words) and words[index + 1][:2] != b"--":
                yield index + 1, Found(0, len(words[index + 1]), name)
    yield from _by_program(words)


def _by_program(words: list[bytes]) -> Iterator[tuple[int, Found]]:
    """Passwords after options that only their own program gives that meaning."""
    line = b"\0".join(words)
    patterns = _USER_PASSWORDS if re.search(_HTTP_CLIENT, line) else ()
    for pattern in (*patterns, _OWN_PASSWORD) if b"-" in line else ():
        for match in re.finditer(pattern, line):
            start, end = match.span(match.lastgroup or 0)
            offset = line.rfind(b"\0", 0, start) + 1
            yield line.count(b"\0", 0, start), Found(start - offset, end - offset, "password")
