"""When this user last looked at a home's dashboard. It is kept outside the home, which several
people may share, or only read."""

from contextlib import suppress
from pathlib import Path

import msgspec

from runglass.config.home import Home, user_state
from runglass.model.stats import Look


def last(home: Home) -> Look | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_file(home).read_bytes(), type=Look)
    return None


def remember(home: Home, look: Look) -> None:
    """A user who has nowhere to keep it still gets the dashboard."""
    with suppress(OSError):
        _file(home).parent.mkdir(parents=True, exist_ok=True)
        _file(home).write_bytes(msgspec.json.encode(look))


def _file(home: Home) -> Path:
    return user_state() / "looks" / home.digest
