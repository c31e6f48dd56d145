"""A plain log file is one run."""

from typing import IO

from runglass.capture.importers.source import Source
from runglass.capture.importers.staging import Imported, Naming, Staging
from runglass.formats.loglines import LineReader
from runglass.model.events import RunFinished, RunStarted
from runglass.model.logs import LogLine
from runglass.model.status import Status
from runglass.store.database import Store

MAX_LINE_BYTES = 64 * 1000**2

_LINES_AT_ONCE = 4096
_BYTES_AT_ONCE = 2 * 1024 * 1024


async def read(store: Store, source: Source, naming: Naming, spool: IO[bytes]) -> list[Imported]:
    staging = Staging(store, spool, source.uuid)
    if existing := await staging.existing():
        return [existing]
    reader = LineReader()
    started = ended = time = _first_time(source)
    staging.emit(naming.queued(source.name, started, format="log"))
    staging.emit(RunStarted(started))
    lines: list[LogLine] = []
    size = 0
    for _, data in source.lines(MAX_LINE_BYTES):
        # A line that gives no time is taken to have followed the one above at once.
        line = reader.read(_text(data), time)
        time = line.time
        ended = max(ended, time)
        lines.append(line)
        size += len(data)
        if len(lines) == _LINES_AT_ONCE or size >= _BYTES_AT_ONCE:
            staging.log_lines(lines)
            await staging.set_aside()
            lines, size = [], 0
    staging.log_lines(lines)
    # Only an exit code could say that the job failed, and a log has none.
    status = Status.SUCCESS if reader.last_error is None else Status.WARNINGS
    staging.emit(RunFinished(status, ended, reader.last_error))
    return [await staging.save()]


def _first_time(source: Source) -> int:
    """The first time near the top of the file, else when the file was last changed."""
    reader = LineReader()
    found = (reader.read(_text(data), source.modified).time for data in source.head.split(b"\n"))
    return next((time for time in found if time != source.modified), source.modified)


def _text(data: bytes) -> str:
    return data.rstrip(b"\r\n").decode(errors="replace")
