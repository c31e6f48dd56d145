"""Files on the runner's own machine."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from runglass.engine.failures import StepError
from runglass.engine.places.base import BLOCK_BYTES, Entry, Place, draft_beside


class LocalPlace(Place):
    protocol = "file"

    def __init__(self, start: Path) -> None:
        self._start = start

    def url(self, path: str) -> str:
        return (self._start / path).as_uri()

    def absolute(self, path: str) -> str:
        return str(self._start / path)

    async def list(self, folder: str, *, deep: bool) -> list[Entry]:
        return await asyncio.to_thread(lambda: [*self._entries(folder, deep)])

    async def download(self, path: str, target: IO[bytes]) -> None:
        with (self._start / path).open("rb") as source:
            await asyncio.to_thread(shutil.copyfileobj, source, target, BLOCK_BYTES)

    async def upload(self, path: str, source: IO[bytes]) -> None:
        await asyncio.to_thread(self._write, path, source)

    async def rename(self, path: str, new_path: str) -> None:
        await asyncio.to_thread(_replace, self._start / path, self._start / new_path)

    async def remove(self, path: str) -> None:
        (self._start / path).unlink(missing_ok=True)

    def explain(self, error: Exception) -> StepError | None:
        if not isinstance(error, OSError):
            return None
        kind = "not_found" if isinstance(error, FileNotFoundError) else "denied"
        return StepError(str(error.strerror).lower(), kind, not_applied=True)

    def _entries(self, folder: str, deep: bool) -> Iterator[Entry]:
        with os.scandir(self._start / folder) as found:
            for entry in found:
                with suppress(FileNotFoundError):
                    if deep and entry.is_dir(follow_symlinks=False):
                        yield from self._entries(f"{folder}{entry.name}/", deep)
                    elif entry.is_file():
                        status = entry.stat()
                        yield Entry(
                            folder + entry.name, status.st_size, status.st_mtime_ns // 10**6
                        )

    def _write(self, path: str, source: IO[bytes]) -> None:
        draft = self._start / draft_beside(path)
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as target:
                shutil.copyfileobj(source, target, BLOCK_BYTES)
                target.flush()
                os.fsync(target.fileno())
            _replace(draft, self._start / path)
        finally:
            draft.unlink(missing_ok=True)


def _replace(draft: Path, final: Path) -> None:
    """The ledger is about to call it done, so the new name must outlast a power cut."""
    draft.replace(final)
    with suppress(OSError):  # The file is in place, and some file systems can't sync a folder.
        folder = os.open(final.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
