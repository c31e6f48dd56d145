"""A HAR file is one run, with a transaction for each entry and a step for each page."""

from typing import IO

from runglass.capture.importers import documents, har_entries
from runglass.capture.importers.har_format import Entry, Har, Log
from runglass.capture.importers.har_writers import Writer
from runglass.capture.importers.source import Source
from runglass.capture.importers.staging import Imported, Naming, Staging, category_of
from runglass.formats import calls
from runglass.model.errors import InputError
from runglass.model.events import RunFinished, RunStarted
from runglass.model.logs import LogLine
from runglass.model.runs import Step
from runglass.model.status import Level, Status
from runglass.model.transactions import Transaction
from runglass.store.database import Store


async def read(store: Store, source: Source, naming: Naming, spool: IO[bytes]) -> list[Imported]:
    log = documents.decode(source.whole(), Har).log
    exported = any(entry.extras for entry in log.entries)
    staging = Staging(store, spool, source.uuid, exported=exported)
    if existing := await staging.existing():
        return [existing]
    order = [(_start(entry, index), index) for index, entry in enumerate(log.entries)]
    started = ended = min(order)[0] if order else source.modified
    if not exported:
        order.sort()
    staging.emit(naming.queued(source.name, started, format="har"))
    staging.emit(RunStarted(started))
    pages, failures, writer = _Pages(log), _Failures(), Writer(log)
    for done, (start, index) in enumerate(order):
        call = _transaction(log.entries[index], start, index, writer)
        end = start + int(call.duration_ms or 0)
        ended = max(ended, end)
        pages.place(call, log.entries[index].pageref, end)
        n = staging.transaction(call, logged=False)
        level = Level.ERROR if call.failed else Level.WARNING if call.error else Level.INFO
        staging.log_lines([LogLine(start, level, calls.log_message(call), call.step, n)])
        failures.note(call)
        if staging.full:
            await staging.set_aside()
            source.progress(done / len(order))
    for step in pages.steps.values():
        staging.emit(step)
    staging.emit(failures.ending(len(order), ended))
    return [await staging.save()]


def _start(entry: Entry, index: int) -> int:
    try:
        return documents.moment(entry.started_date_time)
    except InputError as error:
        raise documents.within(f"log.entries[{index}].startedDateTime", error) from None


def _transaction(entry: Entry, start: int, index: int, writer: Writer) -> Transaction:
    try:
        return har_entries.transaction(entry, start, writer)
    except InputError as error:
        raise documents.within(f"log.entries[{index}]", error) from None


class _Pages:
    def __init__(self, log: Log) -> None:
        self.steps: dict[str | int | None, Step] = {}
        self._titles = {page.id: page.title for page in log.pages or ()}
        self._several = len({entry.pageref for entry in log.entries}) > 1

    def place(self, call: Transaction, page: str | int | None, end: int) -> None:
        if not self._several:
            return
        if page not in self.steps:
            name = self._titles.get(page) or str(page or "outside any page")
            number = len(self.steps) + 1
            self.steps[page] = Step(
                number, name, "http", Status.SUCCESS, started_at=call.started_at
            )
        step = self.steps[page]
        call.step, step.finished_at = step.number, max(step.finished_at or 0, end)
        step.items_in += 1
        if call.failed:
            step.status = Status.WARNINGS
            step.items_failed += 1


class _Failures:
    def __init__(self) -> None:
        self._count = 0
        self._first: Transaction | None = None

    def note(self, call: Transaction) -> None:
        self._count += call.failed
        if call.failed and not self._first:
            self._first = call

    def ending(self, total: int, time: int) -> RunFinished:
        if not (call := self._first):
            return RunFinished(Status.SUCCESS, time)
        error = calls.outcome(call)
        if self._count > 1:
            error = f"{self._count:,} of {total:,} calls failed, first {error}"
        return RunFinished(
            Status.WARNINGS, time, error, category_of(call), call.step or None, call.n
        )
