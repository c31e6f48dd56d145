"""Masking where no pipeline declares the secrets: a command, an import, a note, a runner's log."""

import os
import re
from contextlib import suppress
from pathlib import Path

from runglass.config.home import Home
from runglass.model.errors import InputError
from runglass.record.masking import Masker

_NAMED = re.compile(rb"""\bsecrets(?:\.|\[\s*['"]+)(\w+)""")


def declare_files(masker: Masker, home: Home) -> Masker:
    """The secrets of all of the home's environments."""
    for path in _files(home):
        from runglass.config.secrets import legible_secrets

        # Those who share a home may not be allowed to read its secrets.
        with suppress(InputError):
            for name, value in legible_secrets(path).items():
                masker.declare(name, value)
    return masker


def _files(home: Home) -> list[Path]:
    try:
        # Reading a named pipe would hold the job up.
        return [path for path in home.secrets.iterdir() if path.suffix == ".env" and path.is_file()]
    except (OSError, ValueError):
        return []


def home_masker(home: Home) -> Masker:
    """It also knows the variables that the pipelines and settings use, even in an invalid file."""
    masker = declare_files(Masker(), home)
    for path in (home.settings, *home.pipeline_files()):
        with suppress(OSError):
            for name in map(bytes.decode, _NAMED.findall(path.read_bytes())):
                masker.declare(name, os.environ.get(name, ""))
    return masker
