"""A command as it is stored: a run's first payload, masked, sealed and signed by its user."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath

from runglass.config import keys
from runglass.config.home import Home
from runglass.model.errors import RunglassError
from runglass.model.masks import Spelling
from runglass.model.payloads import Payload
from runglass.model.runs import Run
from runglass.model.transactions import from_wire, to_wire
from runglass.record.masking import Redaction
from runglass.record.recognition import Found
from runglass.record.sealing import Owner, seal_bytes, unseal_payload
from runglass.record.secret_names import is_secret_variable

LABEL = "command"
VARIABLES = "variables"

_INTERPRETER = re.compile(r"(?:python|pypy|ruby|perl|php)[\d.]*|(?:ba|da|z|k)?sh|node|Rscript")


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


def as_payload(
    home: Home,
    uuid: str,
    environment: str,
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
    add_string(cwd, [], b", ")
    withheld = sorted(name for name, value in environ.items() if is_secret_variable(name, value))
    data += b'"proxy": %s, "secret_variables": %s, "variables": ' % (_json(proxy), _json(withheld))
    variables = _json({name: value for name, value in environ.items() if name not in withheld})
    found.append(Found(len(data), len(data) + len(variables), VARIABLES, quoted=True))

    redaction = Redaction()
    payload = Payload(redaction.apply("body", data + variables + b"}", found), label=LABEL)
    payload.masks = redaction.masks
    owner = _owner(environment)
    payload.sealed = seal_bytes(home, payload.data, payload.masks, redaction.originals, owner)
    with suppress(OSError, RunglassError):
        payload.origin = keys.sign(home, _signed_part(uuid, payload))
    return payload


def is_mine(home: Home, run: Run, payload: Payload) -> bool:
    return keys.signed_by_me(home, _signed_part(run.uuid, payload), payload.origin)


def unsealed(home: Home, run: Run, payload: Payload) -> bytes:
    return unseal_payload(home, payload, _owner(run.environment))


def _owner(environment: str) -> Owner:
    """No pipeline has this name. The environment picks the secrets that a retry gets."""
    return "", environment


def _signed_part(uuid: str, payload: Payload) -> bytes:
    # The masks too: moving one would splice a sealed value into another place.
    places = [(each.place, each.start, each.end) for each in payload.masks]
    return _json([LABEL, uuid, payload.data.hex(), places, (payload.sealed or b"").hex()])


def _json(value: object) -> bytes:
    return to_wire(json.dumps(value, ensure_ascii=False))
