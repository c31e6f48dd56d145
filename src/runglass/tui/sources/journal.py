"""A run's journal in a private temporary file, so that only the events in view are held."""

import asyncio
import json
import os
import tempfile
from array import array
from collections.abc import Sequence

import msgspec

from runglass.model.errors import RunglassError
from runglass.tui.sources.base import Paged

_SHOWN_CHARACTERS = 2000


class _Reply(msgspec.Struct):
    status: int


class Event(msgspec.Struct):
    """What a row shows of any kind of event. Bodies are passed over."""

    event: str
    time: str
    step: str | None = None
    n: int | None = None
    name: str = ""
    type: str = ""
    host: str | None = None
    status: str = ""
    level: str = ""
    message: str = ""
    label: str = ""
    media_type: str = ""
    item: str = ""
    outcome: str = ""
    state: str = ""
    method: str = ""
    url: str = ""
    response: _Reply | None = None
    failed: bool = False
    items_in: int = 0
    items_out: int = 0
    items_failed: int = 0
    error: str | None = None
    detail: str | None = None
    note: str | None = None


class Journal(Paged[Event]):
    def __init__(self) -> None:
        super().__init__(self._events)
        self.step_starts: list[int] = []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets = array("q", [0])

    def add(self, lines: bytes) -> None:
        try:
            self._file.write(lines)
            self._file.flush()
        except OSError as error:
            raise RunglassError(f"Cannot hold the rest of the journal: {error.strerror}") from None
        for line in lines.splitlines(keepends=True):
            if line.startswith(b'{"event":"step_started"'):
                self.step_starts.append(self.count)
            self._offsets.append(self._offsets[-1] + len(line))
            self.count += 1

    def size_of(self, index: int) -> int:
        return self._offsets[index + 1] - self._offsets[index]

    def line(self, index: int, most: int | None = None) -> bytes:
        size = self.size_of(index)
        return os.pread(self._file.fileno(), min(size, most or size), self._offsets[index])

    def close(self) -> None:
        self._file.close()

    async def _events(self, start: int, limit: int) -> Sequence[Event]:
        indexes = range(start, min(self.count, start + limit))
        return await asyncio.to_thread(lambda: [self._event(index) for index in indexes])

    def _event(self, index: int) -> Event:
        # msgspec refuses the lone surrogates that stand for a header's bytes outside UTF-8.
        event = msgspec.convert(json.loads(self.line(index)), Event)
        event.message = event.message[:_SHOWN_CHARACTERS]
        return event
