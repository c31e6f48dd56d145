"""Choices made in the explorer. They are kept for the user, as several people may share a home."""

from contextlib import suppress
from typing import Literal

from runglass.config.home import user_state
from runglass.model.errors import InputError

Preference = Literal["theme", "times"]


def get(what: Preference) -> str:
    """Empty until a choice is made."""
    with suppress(OSError, UnicodeError):
        return (user_state() / what).read_text("utf-8").strip()
    return ""


def keep(what: Preference, choice: str) -> None:
    path = user_state() / what
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{choice}\n", "utf-8", "replace")
    except OSError as error:
        raise InputError(f"Cannot remember the choice in {path}: {error.strerror}") from None
