"""A command as it is stored: a run's first payload, masked, sealed and signed by its user."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath

from runglass.config import keys
from runglass.config.home import Home
from runglass.model.masks import Spelling
from runglass.model.payloads import Payload
from runglass.model.runs import Run
from runglass.model.transactions import from_wire, to_wire
from runglass.record.masking import Masker, Redaction, _merged
from runglass.record.recognition import Found
from runglass.record.recording import Recording
from runglass.record.sealing import seal
from runglass.record.secret_names import is_ordinary_value, is_secret_name, is_secret_variable

LABEL = "command"
VARIABLES = "variables"

_INTERPRETER = re.compile(r"(?:python|pypy|ruby|perl|php)[\d.]*|(?:ba|da|z|k)?sh|node|Rscript")
_VALUE = rb"""(?:'(?P<single>[^'\0]+)|"(?P<double>[^"\0]+)|(?P<bare>[^\s'"\0;|&]+))"""
# NUL stands between arguments, and a space between the words of a script that is one argument.
_USER = rb"(?:-[A-Za-z]*?[uU]|--user|--proxy-user|--auth|-a)"
_OWN_PASSWORD_OPTION = (
    rb"(?:(?:mysql|mariadb)\w*(?=[\0 ])[^;|&]*?[\0 ]-p"
    rb"|(?:sshpass|(?:docker|podman)[\0 ]login|mongo\w*)(?=[\0 ])[^;|&]*?[\0 ]-p[\0 ]?"
    rb"|redis-cli[^;|&]*?[\0 ]-a[\0 ]|(?:sqlcmd|bcp)[^;|&]*?[\0 ]-P[\0 ]?|[\0 =]pass:)"
)
_PASSWORDS = (
    rb"\0" + _USER + rb"[\0=]?[^:\0 ]*:(?!//)(?P<whole>[^\0]+)",
    rb" " + _USER + rb"""[ =]*(['"])[^:\0'"]*:(?!//)(?P<quoted>(?:(?!\1)[^\0])+)""",
    rb" " + _USER + rb"""[ =]*[^:\0\s'"]*:(?!//)""" + _VALUE,
    _OWN_PASSWORD_OPTION + rb"(?:(?<=\0)(?P<whole>[^\0]+)|" + _VALUE + rb")",
)
_MIN_DECLARED = 6


def default_name(argv: Sequence[str]) -> str:
    """The program, or the script or module that an interpreter is given."""
    program = PurePath(argv[0]).name
    if _INTERPRETER.fullmatch(program):
        for word in argv[1:]:
            if re.fullmatch(r"-[A-Za-z]*[ceEprXW]|--eval|--print", word):
                break
            if not word.startswith("-"):
                return PurePath(word).name or program
    return program or "command"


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
    return [_merged(secrets) for secrets in found]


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
    for pattern in _PASSWORDS if b"-" in line else ():
        for match in re.finditer(pattern, line):
            start, end = match.span(match.lastgroup or 0)
            offset = line.rfind(b"\0", 0, start) + 1
            yield line.count(b"\0", 0, start), Found(start - offset, end - offset, "password")


def as_payload(
    home: Home,
    recording: Recording,
    argv: Sequence[str],
    secrets: list[list[Found]],
    cwd: str,
    environ: Mapping[str, str],
    proxy: bool,
) -> Payload:
    """Variables with secret names are kept by name only; the others are sealed as one value."""
    data, found = b'{"argv": [', []

    def add_string(text: str, inside: list[Found], after: bytes) -> None:
        nonlocal data
        raw = to_wire(text)
        for secret in inside:
            start, end = (len(_json(from_wire(raw[:at]))) - 1 for at in secret[:2])
            found.append(Found(len(data) + start, len(data) + end, secret.name, Spelling.OTHER))
        data += _json(text) + after

    for index, word in enumerate(argv):
        add_string(word, secrets[index], b", " if index + 1 < len(argv) else b'], "cwd": ')
    add_string(cwd, recording.masker.find(to_wire(cwd)), b", ")
    withheld = sorted(name for name, value in environ.items() if is_secret_variable(name, value))
    data += b'"proxy": %s, "secret_variables": %s, "variables": ' % (_json(proxy), _json(withheld))
    variables = _json({name: value for name, value in environ.items() if name not in withheld})
    found.append(Found(len(data), len(data) + len(variables), VARIABLES, quoted=True))

    redaction = Redaction()
    payload = Payload(redaction.apply("body", data + variables + b"}", found), label=LABEL)
    payload.masks, payload.sealed = redaction.masks, seal(home, redaction.originals)
    with suppress(OSError, ValueError):
        payload.origin = keys.sign(home.path, _signed_part(recording.uuid, payload))
    return payload


def is_mine(home: Home, run: Run, payload: Payload) -> bool:
    return keys.signed_by_me(home.path, _signed_part(run.uuid, payload), payload.origin)


def _signed_part(uuid: str, payload: Payload) -> bytes:
    # The masks too: moving one would splice a sealed value into another place.
    places = [(each.place, each.start, each.end) for each in payload.masks]
    return _json([LABEL, uuid, payload.data.hex(), places, (payload.sealed or b"").hex()])


def _json(value: object) -> bytes:
    return to_wire(json.dumps(value, ensure_ascii=False))
