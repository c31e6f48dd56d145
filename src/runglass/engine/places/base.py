"""What every place can do. Paths use `/`, and are relative to the place's own starting point."""

import os
import secrets
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import IO

from runglass.engine.digests import digest
from runglass.engine.failures import StepError
from runglass.model.errors import install_hint
from runglass.model.transactions import Headers

BLOCK_BYTES = 1024 * 1024
_MAX_NAME_BYTES = 255


@dataclass(slots=True, frozen=True)
class Entry:
    path: str
    size: int
    modified: int


class Place(ABC):
    protocol: str
    headers: Headers = []
    """What an equivalent command needs to know, beyond the URL."""

    @abstractmethod
    def url(self, path: str) -> str: ...

    def absolute(self, path: str) -> str:
        return path

    async def connect(self) -> None:  # noqa: B027
        """Called before each call; does nothing while connected."""

    async def close(self) -> None:  # noqa: B027
        """Also called after a lost connection, so that the next call makes a new one."""

    @abstractmethod
    async def list(self, folder: str, *, deep: bool) -> list[Entry]:
        """The files under `folder`, which is empty or ends in `/`."""

    @abstractmethod
    async def download(self, path: str, target: IO[bytes]) -> None: ...

    @abstractmethod
    async def upload(self, path: str, source: IO[bytes]) -> None:
        """Make any missing folders. Nobody may see half of the file under its name."""

    @abstractmethod
    async def rename(self, path: str, new_path: str) -> None: ...

    @abstractmethod
    async def remove(self, path: str) -> None: ...

    @abstractmethod
    def explain(self, error: Exception) -> StepError | None:
        """What a library's error means, or None if it is not one that this place expects."""


def hidden_beside(path: str, suffix: str) -> str:
    """A name in the same folder that no pattern like `*.csv` matches."""
    folder, slash, name = path.rpartition("/")
    hidden = f".{name}.{suffix}"
    if len(os.fsencode(hidden)) > _MAX_NAME_BYTES:
        # The end of a name holds the suffixes by which a staged file is found again.
        hidden = f".{digest(name)}{name[-40:]}.{suffix}"
    return folder + slash + hidden


def draft_beside(path: str) -> str:
    """Unlike a process id, it is never the same for two machines that share a folder."""
    return hidden_beside(path, f"{secrets.token_hex(4)}.part")


def missing_extra(name: str) -> StepError:
    message = f"The {name} step needs an extra. {install_hint(name)}"
    return StepError(message, "code", fatal=True, not_applied=True)
