"""Where `secrets.NAME` comes from: the process's environment, else the home's secrets file."""

import io
import os
from collections.abc import Iterable
from pathlib import Path

from dotenv.parser import parse_stream

from runglass.config.home import Home
from runglass.config.validation import read_text
from runglass.model.errors import InputError


def secrets_file(home: Home, environment: str) -> Path:
    return home.secrets / f"{environment}.env"


def available_secrets(home: Home, environment: str, names: Iterable[str]) -> dict[str, str]:
    """All of the file's secrets, and those of `names` that the process's environment has."""
    path = secrets_file(home, environment)
    found: dict[str, str] = {}
    for entry in parse_stream(io.StringIO(read_text(path) if path.exists() else "", newline=None)):
        if entry.error:
            # The line itself may hold a secret, so it is not quoted.
            raise InputError(f"{path}:{entry.original.line}: this is not NAME=value")
        if entry.key and entry.value:
            found[entry.key] = entry.value
    return found | {name: os.environ[name] for name in names if os.environ.get(name)}


def required_secrets(home: Home, environment: str, names: Iterable[str]) -> dict[str, str]:
    names = sorted(names)
    found = available_secrets(home, environment, names)
    if missing := [name for name in names if name not in found]:
        raise InputError(
            f"The secret {' and '.join(missing)} is not set",
            f"Add it to {secrets_file(home, environment)}, or to the runner's environment.",
        )
    return found
