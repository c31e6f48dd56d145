"""A journal becomes the run that it was exported from, cut off from all that could execute it."""

from functools import lru_cache
from typing import IO, Any

import msgspec

from runglass.capture.importers import documents, masked
from runglass.capture.importers import journal_format as lines
from runglass.capture.importers.source import Source
from runglass.capture.importers.staging import Imported, Naming, Staging
from runglass.model.errors import InputError
from runglass.model.events import Attempting, RunFinished, RunQueued, RunStarted
from runglass.model.logs import LogLine
from runglass.model.operations import Operation, Write
from runglass.model.payloads import Payload
from runglass.model.runs import Revision, Step
from runglass.model.status import ACTIVE, Level, Status, Trigger
from runglass.model.transactions import Body, Request, Response, Transaction
from runglass.store import runs
from runglass.store.database import Store
from runglass.store.imports import Totals

MAX_LINE_BYTES = 1000**3

_PROTOCOLS = ("http", "s3", "sftp", "file")
_LEVELS = {level.word: level for level in Level}
_decode_event = msgspec.json.Decoder(lines.Event).decode
_moment = lru_cache(maxsize=16)(documents.moment)


async def read(store: Store, source: Source, naming: Naming, spool: IO[bytes]) -> list[Imported]:
    numbered = (line for line in source.lines(MAX_LINE_BYTES) if not line[1].isspace())
    number, data = next(numbered, (1, b""))
    try:
        header = _header(data)
        # A later journal of a run that was still going is another run, and must not be skipped.
        uuid = header.uuid if header.finished else source.uuid
        staging = Staging(store, spool, uuid, exported=True)
        original = await store.read(runs.by_uuid, header.uuid)
        if existing := Imported(original, changed=False) if original else await staging.existing():
            return [existing]
        staging.emit(_queued(header, uuid, naming))
        reader = _Reader(staging)
        for number, data in numbered:  # noqa: B007
            if reader.totals:
                raise InputError("There is more after the run's end", "A journal holds one run.")
            reader.read(_event(data))
            if staging.full:
                await staging.set_aside()
    except InputError as error:
        message = error.message.replace("at line 1, column", "at column")
        raise InputError(f"Line {number}: {message}", error.hint) from None
    except UnicodeEncodeError:
        raise InputError(f"Line {number}: A value holds half of a character") from None
    if reader.totals is None:
        raise InputError(f"The journal is cut short after line {number}", "Export it again.")
    return [await staging.save(reader.totals, reader.definition)]


def _header(data: bytes) -> lines.Header:
    version = documents.decode(data, lines.Version).version
    if version != lines.VERSION:
        raise InputError(
            f"This journal has format version {version}, and this runglass reads {lines.VERSION}",
            "Upgrade runglass.",
        )
    return documents.decode(data, lines.Header)


def _event(data: bytes) -> Any:
    try:
        return _decode_event(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        shape: Any = lines.Event
        return documents.decode(data.rstrip(), shape)


def _queued(header: lines.Header, uuid: str, naming: Naming) -> RunQueued:
    origin = msgspec.to_builtins(header.origin)
    # A trace is never known to be whole, so its copy has another uuid. Exports give the trace's.
    trace = (
        {"trace": header.uuid} if header.trigger is Trigger.IMPORT and uuid != header.uuid else {}
    )
    return RunQueued(
        naming.name or header.name,
        header.trigger,
        _moment(header.time),
        header.kind,
        header.group,
        naming.environment or header.environment,
        header.priority,
        from_step=header.from_step,
        # A ledger of its own keeps its writes, and shares them with no pipeline here.
        ledger=f"imported:{uuid}",
        details={flag: True for flag in header.flags if flag in lines.FLAGS}
        | {"imported": True, "format": "journal", "origin": origin, **trace},
    )


class _Reader:
    def __init__(self, staging: Staging) -> None:
        self.totals: Totals | None = None
        """Set by the last line."""
        self.definition: Revision | None = None
        self._staging = staging
        self._calls = self._highest_call = self._writes = 0

    def read(self, line: lines.Event) -> None:
        staging, time = self._staging, _moment(line.time)
        match line:
            case lines.Logged():
                level, call = _LEVELS[line.level], self._mention(line.call)
                logged = LogLine(time, level, line.message, line.step_number, call, line.continued)
                staging.log_lines([logged])
            case lines.Called():
                self._calls += 1
                _expect("call", line.n, staging.transaction(_transaction(line, time), logged=False))
            case lines.Produced():
                _expect("payload", line.n, staging.payload(_payload(line)))
            case lines.Handled():
                self._mention(line.call)
                _expect("item", line.n, staging.operation(_operation(line, time)))
            case lines.Written():
                fields: dict[str, Any] = msgspec.structs.asdict(line) | {"time": time}
                self._writes += 1
                staging.emit(Write(f"{self._writes:012}", **fields))
            case lines.StepFinished():
                staging.emit(_step(line))
            case lines.Defined():
                source = staging.masker.text(line.source)
                self.definition = Revision("", line.revision, time, "", source)
            case lines.Started():
                staging.emit(RunStarted(time, line.host))
            case lines.Finished():
                self._finish(line, time)

    def _mention(self, call: int | None) -> int | None:
        if call and call > self._highest_call:
            self._highest_call = call
        return call

    def _finish(self, line: lines.Finished, time: int) -> None:
        self._mention(line.failed_call)
        if self._highest_call > self._calls:
            raise InputError(f"The run ends here, and call {self._calls + 1} is missing")
        status, error = line.status, line.error
        if status in ACTIVE or status is Status.PAUSED:
            # Nothing here will go on with it, and a paused run could be resumed.
            because = f": {error}" if error else ""
            status, error = Status.STOPPED, f"It was {status} when it was exported{because}"
        where = (line.failure_category, line.failed_step, line.failed_call)
        self._staging.emit(Attempting(line.attempt, line.attempt_limit))
        self._staging.emit(RunFinished(status, time, error, *where, line.cpu_ms, line.exit_code))
        self.totals = Totals(
            line.data_bytes,
            line.tokens,
            line.ok_operations,
            line.failed_operations,
            line.unknown_writes,
            _optional_moment(line.resolved_at),
            self._masked(line.resolved_by),
            self._masked(line.resolution),
        )

    def _masked(self, text: str | None) -> str | None:
        return " ".join(self._staging.masker.text(text).split()) if text else None


def _expect(noun: str, given: int, due: int | None) -> None:
    if given != due:
        raise InputError(f"This is {noun} {given}, and {noun} {due} should come next")


def _optional_moment(text: str | None) -> int | None:
    return _moment(text) if text else None


def _step(line: lines.StepFinished) -> Step:
    if not line.step_number:
        raise InputError("step_number is missing")
    return Step(
        line.step_number,
        line.step or "",
        line.type,
        Status.RUNNING if line.status is Status.STOPPING else line.status,
        line.source,
        line.parent,
        _optional_moment(line.started_at),
        _optional_moment(line.finished_at),
        line.items_in,
        line.items_out,
        line.items_failed,
        line.error,
    )


def _payload(line: lines.Produced) -> Payload:
    body = line.body.body()
    masked.check_masks(line.masks, {"body": body.data})
    described = (line.step_number, line.media_type, line.label)
    return Payload(body.data, *described, state=body.state, masks=line.masks)


def _operation(line: lines.Handled, time: int) -> Operation:
    why = (line.error_type, line.detail)
    return Operation(
        time, line.step_number, line.item, line.outcome, *why, line.call, line.is_write
    )


def _transaction(line: lines.Called, time: int) -> Transaction:
    if line.protocol not in _PROTOCOLS:
        raise InputError(f"{line.protocol!r} is not a protocol")
    response = None
    if reply := line.response:
        body = reply.body.body() if reply.body else Body()
        response = Response(reply.status, reply.reason, reply.headers, body, reply.http_version)
    call = Transaction(
        Request(line.method, line.url, line.headers, line.body.body() if line.body else Body()),
        time,
        response,
        line.error,
        line.failed,
        line.duration_ms,
        line.timings,
        line.protocol,
        line.step_number,
        line.attempt,
        line.notes,
        line.masks,
    )
    masked.check_call_masks(call)
    return call
