"""Where `secrets.NAME` comes from: the process's environment, else the home's secrets file."""

import io
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from dotenv.parser import parse_stream

from runglass.config.files import read_text
from runglass.config.home import Home, inside
from runglass.formats.slips import slip_in
from runglass.model.errors import InputError

_CURLY_QUOTED = re.compile(r"[^=#]*+=\s*+[\u201c\u2018\u201e].*[\u201d\u2019\u201c]\s*$")
"""The quotes would become part of the secret, and the other system would only say 401."""


def secrets_file(home: Home, environment: str) -> Path:
    return inside(home.secrets, f"{environment}.env")


def available_secrets(home: Home, environment: str, names: Iterable[str]) -> dict[str, str]:
    """All of the file's secrets, and those of `names` that the process's environment has."""
    path = secrets_file(home, environment)
    # The name may come from the store, and must not lead to a file that its writers made.
    readable = "/" not in environment and os.path.exists(path)  # noqa: PTH110
    readable = readable and not are_withheld(home, environment)
    found = _checked_values(read_text(path), path) if readable else {}
    return found | {name: os.environ[name] for name in names if os.environ.get(name)}


def legible_secrets(path: Path) -> dict[str, str]:
    """For masking, where one bad line must not leave the other secrets in the open."""
    return _values(read_text(path))


@lru_cache(maxsize=16)
def _values(text: str) -> dict[str, str]:
    entries = parse_stream(io.StringIO(text))
    return {entry.key: entry.value for entry in entries if entry.key and entry.value}


@lru_cache(maxsize=8)
def _checked_values(text: str, path: Path) -> dict[str, str]:
    for entry in parse_stream(io.StringIO(text)):
        if entry.error or _CURLY_QUOTED.match(entry.original.string):
            # The line itself may hold a secret, so it is not quoted.
            written = entry.original.string
            number = entry.original.line + written[: -len(written.lstrip())].count("\n")
            hint = slip_in(written) or "Put a value with quotes or line ends between quotes."
            raise InputError(f"{path}:{number}: this is not NAME=value", hint)
    return _values(text)


def are_withheld(home: Home, environment: str) -> bool:
    """Whether the home keeps its secrets from this user."""
    try:
        secrets_file(home, environment).open("rb").close()
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)
    return False


def required_secrets(home: Home, environment: str, names: Iterable[str]) -> dict[str, str]:
    names = sorted(names)
    found = available_secrets(home, environment, names)
    if missing := [name for name in names if name not in found]:
        if are_withheld(home, environment):
            raise InputError(
                f"This needs the secret {' and '.join(missing)}, and you may not read"
                f" {secrets_file(home, environment)}",
                "Have the home's owner run `runglass serve`, which then runs what you ask for.",
            )
        raise InputError(
            f"The secret {' and '.join(missing)} is not set",
            f"Add it to {secrets_file(home, environment)}, or to the runner's environment.",
        )
    return found
