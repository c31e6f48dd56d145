"""The one setting that a recorded job needs."""

import os
import zlib
from contextlib import suppress

from runglass.capture import losses
from runglass.config.home import Home
from runglass.model.errors import RunglassError
from runglass.model.runs import DEFAULT_ENVIRONMENT


def environment(home: Home) -> str:
    try:
        if home.settings.exists():
            return _from_settings(home)
    except (RunglassError, OSError) as error:
        losses.say(
            f"The settings were ignored, and notifications wait until they are mended. {error}"
        )
    return DEFAULT_ENVIRONMENT


def _from_settings(home: Home) -> str:
    """Validating them doubles a job's start-up, so it is done once for each edit."""
    # Not in store/: the environment picks the secrets that a retry gets.
    memo, checksum = (
        home.own_folder / ".environment",
        f"{zlib.crc32(home.settings_unparsed()):08x}",
    )
    with suppress(OSError, ValueError):
        name, _, checked = memo.read_text(encoding="utf-8").rpartition(" ")
        if checked == checksum:
            return name
    from runglass.config.settings import load_settings

    name = load_settings(home).environment
    with suppress(OSError):
        memo.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = memo.with_suffix(f".{os.urandom(8).hex()}")
        draft.write_text(f"{name} {checksum}", encoding="utf-8")
        draft.replace(memo)
    return name
