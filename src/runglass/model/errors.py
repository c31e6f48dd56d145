"""Errors meant for people. Each front end translates `RunglassError` once."""

from collections.abc import Iterable


class RunglassError(Exception):
    """Something that was asked for could not be done."""

    exit_code = 1

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message.rstrip('.')}. {self.hint}" if self.hint else self.message


class InputError(RunglassError):
    """Bad usage, or a bad file or value."""

    exit_code = 2


class NotFoundError(InputError):
    """No such run, pipeline, payload or call."""


class StoreError(RunglassError):
    """The store could not be read or written."""


class StoreFullError(StoreError):
    """Its disk has no room. Trying again later may work."""

    def __init__(self, place: object) -> None:
        hint = "Free a few megabytes there, and `runglass prune` can then free more."
        super().__init__(f"The disk that holds {place} is full", hint)


class StoreDamagedError(StoreError):
    """What was read from it is not what was written."""

    def __init__(self, sign: object, store: object = None) -> None:
        hint = "`runglass doctor --repair` saves all that can still be read."
        super().__init__(f"The store {f'{store} ' if store else ''}is damaged: {sign}", hint)


class StoreBusyError(StoreError):
    """Another process kept the store locked. Trying again later may work."""


class StoreUnreachableError(StoreBusyError):
    """The database server is down, or the network to it is."""


class StoreRefusedError(StoreUnreachableError):
    """A connection was turned away, as for a wrong password. Someone may yet put that right."""


class StoreCrowdedError(StoreRefusedError):
    """The database server has no connection to spare."""


def install_hint(extra: str) -> str:
    """For this very installation, which is seldom the one that a bare `pip` would change."""
    import shlex
    import sys
    from importlib.util import find_spec

    python = shlex.quote(sys.executable)
    pip = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    return f"Install it with: {pip} 'runglass[{extra}]'"


def suggest(word: str, choices: Iterable[str]) -> str | None:
    """A hint for a mistyped word: the nearest choice, else the list of choices."""
    from difflib import get_close_matches

    names = list(choices)
    folded = {name.casefold(): name for name in names}
    if nearest := get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]}?"
    return f"Choose from {', '.join(names)}." if 0 < len(names) <= 16 else None
