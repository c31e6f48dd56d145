"""The recorded facts of a run that went wrong, read once for all that is said about it."""

import re
from dataclasses import dataclass

from runglass.formats import calls, words
from runglass.formats.display import strip_colour
from runglass.model.errors import NotFoundError
from runglass.model.runs import Run
from runglass.model.status import Level, Status
from runglass.model.transactions import Transaction
from runglass.store import logs, transactions
from runglass.store.sql import Sql

_QUOTED_BYTES = 64 * 1024
_LINES_BEFORE = 120
_LINES_AFTER = 80
_ADDRESS = re.compile(r"\b(?:\d{1,3}(?:\.\d{1,3}){3}|localhost):\d{2,5}\b")


@dataclass(slots=True)
class Failure:
    run: Run
    call: Transaction | None
    said: str | None
    """The other system's own words."""
    line: int | None
    nearby: dict[int, str]
    """The messages around that line, by index."""

    @property
    def host(self) -> str:
        if self.call:
            return words.host(self.call.request.url) or "the other system"
        named = _ADDRESS.search((self.run.error or "")[:1000])
        return named[0] if named else "the other system"

    def line_with(self, text: str) -> int | None:
        return next((index for index in reversed(self.nearby) if text in self.nearby[index]), None)


def failure_of(sql: Sql, run: Run) -> Failure:
    try:
        n = run.failed_call
        call = transactions.get(sql, run.id, n, _QUOTED_BYTES) if n else None
    except NotFoundError:
        call = None
    line = failure_line(sql, run)
    start = max(0, (run.log_lines if line is None else line) - _LINES_BEFORE)
    lines = logs.read(sql, run.id, start, _LINES_BEFORE + _LINES_AFTER)
    nearby = {index: strip_colour(it.message[:500]) for index, it in enumerate(lines, start)}
    if line is None and run.error:
        # A command's error quotes its last words, whatever their level.
        quoted = (at for at in reversed(nearby) if run.error.endswith(f": {nearby[at].strip()}"))
        line = next(quoted, None)
    return Failure(run, call, calls.remote_words(call) if call else None, line, nearby)


def failure_line(sql: Sql, run: Run) -> int | None:
    """The last error about the call that failed, else the last error of all."""
    level = Level.ERROR if run.status is Status.FAILED else Level.WARNING
    for call in dict.fromkeys((run.failed_call, None)):
        about = logs.LogQuery(call=call, level=level, first_lines_only=True)
        if (line := logs.find(sql, run.id, about, run.log_lines, backwards=True)) is not None:
            return line
    return None
