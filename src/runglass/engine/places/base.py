"""What every place can do. Paths use `/`, and are relative to the place's own starting point."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import IO

from runglass.engine.failures import StepError
from runglass.model.transactions import Headers

BLOCK_BYTES = 1024 * 1024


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
    def explain(self, error: Exception) -> StepError | None:
        """What a library's error means, or None if it is not one that this place expects."""


def hidden_beside(path: str, suffix: str) -> str:
    """A name in the same folder that no pattern like `*.csv` matches."""
    folder, slash, name = path.rpartition("/")
    return f"{folder}{slash}.{name}.{suffix}"


def missing_extra(name: str) -> StepError:
    message = f"The {name} step needs an extra: install runglass with [{name}]"
    return StepError(message, "code", fatal=True, not_applied=True)
