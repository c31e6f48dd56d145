"""A plain log file is one run."""

import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import IO

from runglass.capture.importers.source import Source
from runglass.capture.importers.staging import Imported, Naming, Staging
from runglass.formats import jsonvalues
from runglass.formats.loglines import LineReader
from runglass.model.events import RunFinished, RunStarted
from runglass.model.logs import LogLine
from runglass.model.status import Status
from runglass.store.database import Store

MAX_LINE_BYTES = 64 * 1000**2

_ARRAY_OF_RECORDS = re.compile(rb'\[\s*\{\s*"')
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
    for data in _records(source):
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


def _records(source: Source) -> Iterator[bytes]:
    """Its lines, or the members of an array of JSON records, as cloud consoles export."""
    if _ARRAY_OF_RECORDS.match(source.head):
        for record in jsonvalues.loads(source.whole()):
            yield jsonvalues.dumps(record)
    elif b"\n" not in source.head:
        for _, data in source.lines(MAX_LINE_BYTES):
            yield from data.splitlines()
    else:
        yield from map(itemgetter(1), source.lines(MAX_LINE_BYTES))


def _first_time(source: Source) -> int:
    """The first time near the top of the file, else when the file was last changed."""
    reader = LineReader()
    top = islice(_records(source), _LINES_AT_ONCE)
    found = (reader.read(_text(data), source.modified).time for data in top)
    return next((time for time in found if time != source.modified), source.modified)


def _text(data: bytes) -> str:
    return data.rstrip(b"\r\n").strip(b"\0").decode(errors="replace")
