"""Masking for text that belongs to no one environment: an import, a note, the runner's log."""

import os
import re
from contextlib import suppress

from runglass.config.home import Home
from runglass.model.errors import InputError
from runglass.record.masking import Masker

_NAMED = re.compile(rb"""\bsecrets(?:\.|\[\s*['"]+)(\w+)""")


def declare_files(masker: Masker, home: Home) -> Masker:
    """The secrets of all of the home's environments."""
    for path in home.secrets.glob("*.env"):
        from runglass.config.secrets import available_secrets

        # Those who share a home may not be allowed to read its secrets.
        with suppress(InputError, OSError):
            for name, value in available_secrets(home, path.stem, ()).items():
                masker.declare(name, value)
    return masker


def home_masker(home: Home) -> Masker:
    """It also knows the variables that the pipelines and settings use, even in an invalid file."""
    masker = declare_files(Masker(), home)
    for path in (home.settings, *home.pipeline_files()):
        with suppress(OSError):
            for name in map(bytes.decode, _NAMED.findall(path.read_bytes())):
                masker.declare(name, os.environ.get(name, ""))
    return masker
