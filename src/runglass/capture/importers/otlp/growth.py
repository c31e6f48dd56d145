"""Turning the spans and records that are new to a trace into events of its run."""

from dataclasses import dataclass, field

import msgspec

from runglass.capture.importers.otlp import engines, http_calls
from runglass.capture.importers.otlp.outline import Head, Outline, Trouble
from runglass.capture.importers.otlp.signals import NANOSECONDS, Note, Span, first, maskable
from runglass.capture.importers.otlp.wire import Attributes
from runglass.capture.importers.staging import Naming, category_of
from runglass.formats import calls, jsonvalues, words
from runglass.model.events import RunStarted, TokensUsed
from runglass.model.logs import LogLine
from runglass.model.payloads import Payload
from runglass.model.runs import RUN_LEVEL, Step
from runglass.model.status import Level, Status
from runglass.model.transactions import Transaction
from runglass.record.recording import Recording
from runglass.record.scrubbing import MAX_SENTENCE
from runglass.store.traces import Growth, Part, Stored

UNKNOWN_SERVICE = "unknown service"

_RECORD_RANK = 9


@dataclass(slots=True)
class Delivery:
    """What came for one run."""

    spans: dict[str, Span] = field(default_factory=dict)
    records: dict[str, Note] = field(default_factory=dict)

    def mentioned(self) -> set[str]:
        parents = {span.parent for span in self.spans.values()}
        return {*self.spans, *self.records, *parents, *(r.span for r in self.records.values())}


def grow(
    recording: Recording, stored: Stored, delivery: Delivery, naming: Naming, *, live: bool
) -> Growth | None:
    """None if nothing is new. With `live`, more of the trace may follow."""
    spans = [
        span
        for span in delivery.spans.values()
        if span.id not in stored.parts or not stored.parts[span.id].arrived
    ]
    records = [record for record in delivery.records.values() if record.id not in stored.parts]
    if not spans and not records:
        return None
    spans.sort(key=lambda span: (span.start, -span.end, bool(span.parent)))
    return _Grower(recording, stored, spans, records, live).growth(naming)


class _Grower:
    def __init__(
        self,
        recording: Recording,
        stored: Stored,
        spans: list[Span],
        records: list[Note],
        live: bool,
    ) -> None:
        self._recording, self._stored, self._live = recording, stored, live
        self._spans, self._records = spans, records
        self._numbers = {part.id: part.step for part in stored.parts.values()}
        self._parts: list[Part] = []
        self._lines: list[tuple[int, LogLine]] = []
        if stored.outline:
            self._outline = msgspec.msgpack.decode(stored.outline, type=Outline)
        else:
            time = spans[0].start if spans else records[0].time
            nobody = Head((_RECORD_RANK + 1, 0, 0, ""), "", "", "", "")
            self._outline = Outline(nobody, time // NANOSECONDS, time // NANOSECONDS)

    def growth(self, naming: Naming) -> Growth:
        recording, outline = self._recording, self._outline
        for span in self._spans:
            self._number(span.id)
        for span in self._spans:
            self._add_span(span)
        for record in self._records:
            self._add_record(record)
        recording.log_lines(line for _, line in sorted(self._lines, key=lambda pair: pair[0]))
        head = outline.head
        queued = naming.queued(head.name, outline.start, head.environment, format="otlp")
        queued.group = head.group if head.group not in ("", queued.name) else None
        recording.emit(queued)
        recording.emit(RunStarted(outline.start, self._masked(head.host) or None))
        recording.emit(outline.ending(live=self._live))
        batch = recording.take()
        # Only now has the masker seen the calls, and learned their secrets.
        self._mask_outline()
        announce = self._live and head.last_word and not outline.announced
        outline.announced |= announce
        packed = msgspec.msgpack.encode(outline)
        return Growth(self._stored.version, packed, self._parts, batch, announce)

    def _number(self, span_id: str) -> int:
        if span_id not in self._numbers:
            self._outline.steps += 1
            self._numbers[span_id] = self._outline.steps
        return self._numbers[span_id]

    def _add_span(self, span: Span) -> None:
        outline, number = self._outline, self._numbers[span.id]
        parent = self._numbers.get(span.parent)
        self._parts.append(Part(span.id, number, True, None if parent else span.parent or None))
        step = Step(number, engines.step_name(span), "span", engines.status(span), parent=parent)
        step.started_at, step.finished_at = span.start // NANOSECONDS, span.end // NANOSECONDS
        step.error = span.error or None
        outline.spans += 1
        self._stretch(span.start, span.end)
        for event in span.events:
            self._log(event.time, event.level, event.message, number)
        if call := http_calls.transaction(span):
            self._add_call(span, step, call)
        else:
            self._add_work(span, step)
        if details := _details(span):
            self._recording.payload(Payload(jsonvalues.dumps(details), number, label="attributes"))
            step.items_out = 1
        if (tokens := engines.tokens(span)) is not None:
            self._recording.emit(TokensUsed(tokens))
        self._recording.emit(step)
        if (
            order := (engines.rank(span), span.start, _later_first(span), span.id)
        ) < outline.head.order:
            head = outline.head = _head(order, engines.job_name(span), span.resource)
            head.status, head.error, head.step = step.status, span.error, number
            head.last_word = engines.is_last_word(span)

    def _add_call(self, span: Span, step: Step, call: Transaction) -> None:
        step.type, call.step = "http", step.number
        n = self._recording.transaction(call, logged=False)
        level = Level.ERROR if call.failed else Level.INFO
        self._log(span.end, level, calls.log_message(call), step.number, n)
        if call.failed:
            step.error = calls.outcome(call)
            self._blame(span, step.error, step.number, call)

    def _add_work(self, span: Span, step: Step) -> None:
        took = words.duration((span.end - span.start) / NANOSECONDS)
        if step.status is Status.FAILED:
            why = f": {span.error}" if span.error else ""
            self._log(span.end, Level.ERROR, f"{step.name} failed after {took}{why}", step.number)
            self._blame(span, f"{step.name}{why or ' failed'}", step.number)
        else:
            how = "" if step.status is Status.SUCCESS else f" ({step.status})"
            self._log(span.end, Level.INFO, f"{step.name} finished in {took}{how}", step.number)

    def _blame(self, span: Span, error: str, step: int, call: Transaction | None = None) -> None:
        order = (bool(call or span.error), span.start, _later_first(span), span.id)
        known = self._outline.trouble
        if not known or order > known.order:
            cause = (call.n, category_of(call)) if call else (None, None)
            self._outline.trouble = Trouble(order, error, step, *cause)

    def _add_record(self, record: Note) -> None:
        outline = self._outline
        if self._live and record.trace and record.span and record.span not in self._numbers:
            # A span is sent when it ends, after what it logged. Its step is filled in then.
            number = self._number(record.span)
            self._parts.append(Part(record.span, number, arrived=False))
            self._recording.emit(Step(number, f"span {record.span}", "span", Status.PENDING))
        self._parts.append(Part(record.id, RUN_LEVEL))
        self._stretch(record.time, record.time)
        self._log(record.time, record.level, record.message, self._numbers.get(record.span, 0))
        if record.level is Level.ERROR and record.time >= (outline.logged_error or (0, ""))[0]:
            outline.logged_error = (record.time, record.message)
        if (order := (_RECORD_RANK, record.time, 0, "")) < outline.head.order:
            name = engines.service(record.resource) or UNKNOWN_SERVICE
            outline.head = _head(order, name, record.resource)

    def _stretch(self, start: int, end: int) -> None:
        outline = self._outline
        outline.start = min(outline.start, start // NANOSECONDS)
        outline.end = max(outline.end, end // NANOSECONDS)

    def _log(self, time: int, level: Level, text: str, step: int, call: int | None = None) -> None:
        self._lines.append((time, LogLine(time // NANOSECONDS, level, text, step, call)))

    def _masked(self, text: str) -> str:
        return self._recording.masker.text(text)[: 2 * MAX_SENTENCE]

    def _mask_outline(self) -> None:
        outline, head = self._outline, self._outline.head
        for name in ("name", "group", "environment", "host", "error"):
            setattr(head, name, self._masked(getattr(head, name)))
        if outline.trouble:
            outline.trouble.error = self._masked(outline.trouble.error)
        if outline.logged_error:
            outline.logged_error = (outline.logged_error[0], self._masked(outline.logged_error[1]))


def _later_first(span: Span) -> int:
    """Of spans that start together, the one that ends later is the outer one."""
    return 2**64 - 1 - span.end


def _head(order: tuple[int, int, int, str], name: str, resource: Attributes) -> Head:
    where = (engines.environment(resource), first(resource, "host.name"))
    return Head(order, name, engines.service(resource), *where)


def _details(span: Span) -> Attributes:
    details = maskable(span.attributes)
    if span.links:
        details["links"] = span.links
    if not span.parent:
        details |= {"trace": span.trace, "resource": maskable(span.resource)}
    return details
