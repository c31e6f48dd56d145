"""Spans and log records, with their ids, times and attributes in one spelling."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, TypeVar

from runglass.capture.importers import documents
from runglass.capture.importers.otlp import failures, ids, wire
from runglass.capture.importers.otlp.wire import Attributes
from runglass.formats.words import count, shorten
from runglass.model.errors import InputError
from runglass.model.status import Level
from runglass.record.secret_names import is_secret_name

Given = TypeVar("Given")
Read = TypeVar("Read")

NANOSECONDS = 1_000_000
"""In a millisecond."""
MAX_RESOURCE_SIZE = 16_000

_KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")
# Where a line was logged from, and ids that it has anyway, would bury what it says.
_ORIGIN = re.compile(r"code\.|otel[.A-Z]")
_REMOTENESS_FLAGS = 0x300
_PARENT_IS_LOCAL = 0x100
_LEVEL_PREFIXES = {
    Level.DEBUG: ("trace", "debug", "fine", "verbose"),
    Level.WARNING: ("warn",),
    Level.ERROR: ("err", "fatal", "crit", "severe", "emerg", "alert", "panic"),
}


@dataclass(slots=True)
class Note:
    """A log record, or a span's event."""

    time: int
    """In nanoseconds, as all times here are."""
    level: Level
    message: str
    span: str = ""
    trace: str = ""
    id: str = ""
    resource: Attributes = field(default_factory=dict)


@dataclass(slots=True)
class Span:
    trace: str
    id: str
    parent: str
    parent_is_local: bool
    name: str
    kind: str
    start: int
    end: int
    failed: bool
    approved: bool
    """Its status is OK, which only the job itself sets, to overrule what looks like an error."""
    error: str
    attributes: Attributes
    resource: Attributes
    events: list[Note]
    links: list[dict[str, str]]

    def get(self, *keys: str) -> str:
        """The first of these attributes that the span or its resource has."""
        return first(self.attributes, *keys) or first(self.resource, *keys)


def first(attributes: Attributes, *keys: str) -> str:
    for key in keys:
        if (value := attributes.get(key)) not in (None, ""):
            return wire.text(value)
    return ""


class Signals:
    """All that one file or one request holds."""

    def __init__(self, now: int, *, partial: bool = False) -> None:
        """With `partial`, a bad span or record is counted as rejected, and the rest are kept."""
        self.spans: list[Span] = []
        self.records: list[Note] = []
        self.rejected = 0
        self.first_fault = ""
        self._partial = partial
        self._now = now * NANOSECONDS
        self._repeats: Counter[bytes] = Counter()

    def add(self, document: Any) -> None:
        # Equal records in one document are all real. In another, they were sent again.
        self._repeats.clear()
        for held in documents.convert(document, wire.Document).resources():
            resource = _resource(held.resource or wire.Described())
            for scope in held.scopes():
                self.spans += self._each(self._span, scope.spans or (), resource)
                records = scope.log_records or scope.logs or ()
                self.records += self._each(self._record, records, resource)

    def _each(
        self,
        read: Callable[[Given, Attributes], Read],
        items: Iterable[Given],
        resource: Attributes,
    ) -> Iterator[Read]:
        for item in items:
            try:
                yield read(item, resource)
            except InputError as error:
                if not self._partial:
                    raise
                self.rejected += 1
                self.first_fault = self.first_fault or error.message

    def _span(self, span: wire.Span, resource: Attributes) -> Span:
        name = span.name or "unnamed"
        trace, span_id = ids.read(span.trace_id, ids.TRACE), ids.read(span.span_id, ids.SPAN)
        if not trace or not span_id:
            raise InputError(
                f"The span {shorten(name, 40)!r} has no {'span' if trace else 'trace'}Id"
            )
        end = _time(span.end_time_unix_nano)
        start = _time(span.start_time_unix_nano) or end or self._now
        status = span.status or wire.Status()
        code = str(status.code).upper().removeprefix("STATUS_CODE_")
        failed = code in ("2", "ERROR")
        attributes = wire.attributes(span.attributes)
        events = _losses(span, max(start, end), span_id)
        thrown: Attributes = {}
        for event in span.events or ():
            details = wire.attributes(event.attributes)
            thrown = details if failures.exception(details) else thrown
            events.append(_event(event, details, start, span_id, failed))
        parent = ids.read(span.parent_span_id, ids.SPAN)
        return Span(
            trace=trace,
            id=span_id,
            parent="" if parent == span_id else parent,
            parent_is_local=(span.flags or 0) & _REMOTENESS_FLAGS == _PARENT_IS_LOCAL,
            name=name,
            kind=_kind(span.kind),
            start=start,
            end=max(start, end),
            failed=failed,
            approved=code in ("1", "OK"),
            error=failures.reason(status.message or "", attributes, thrown) if failed else "",
            attributes=attributes,
            resource=resource,
            events=events,
            links=[
                {
                    "trace": ids.optional(link.trace_id, ids.TRACE),
                    "span": ids.optional(link.span_id, ids.SPAN),
                }
                for link in span.links or ()
            ],
        )

    def _record(self, record: wire.Record, resource: Attributes) -> Note:
        times = (_time(record.time_unix_nano), _time(record.observed_time_unix_nano))
        body = wire.text(wire.plain(record.body))
        event = "" if record.event_name == "exception" else record.event_name
        title = " ".join(filter(None, (event, body)))
        details = {
            key: value
            for key, value in wire.attributes(record.attributes).items()
            if not _ORIGIN.match(key)
        }
        level = _level(record.severity_number, record.severity_text)
        if not (record.severity_number or record.severity_text) and failures.exception(details):
            level = Level.ERROR
        span, trace = (
            ids.optional(record.span_id, ids.SPAN),
            ids.optional(record.trace_id, ids.TRACE),
        )
        message = _message(title, details)
        instance = first(resource, "service.instance.id", "host.name")
        identity = ascii((times, span, level, message, instance)).encode()
        self._repeats[identity] += 1
        digest = hashlib.sha256(b"%b%d" % (identity, self._repeats[identity])).hexdigest()[:20]
        return Note(
            times[0] or times[1] or self._now, level, message, span, trace, digest, resource
        )


def _resource(described: wire.Described) -> Attributes:
    """It is written once and kept with each trace, so its largest attributes may have to go."""
    given = wire.attributes(described.attributes)
    sizes = {key: len(key) + len(wire.text(value)) + 6 for key, value in given.items()}
    order = sorted(given, key=lambda key: (key != "service.name", sizes[key]))
    totals = accumulate(sizes[key] for key in order)
    kept = {key for key, total in zip(order, totals, strict=True) if total <= MAX_RESOURCE_SIZE}
    if len(kept) == len(given):
        return given
    notice = f"cut at {MAX_RESOURCE_SIZE:,} of {sum(sizes.values()):,} characters"
    return {key: value for key, value in given.items() if key in kept} | {"runglass": notice}


def maskable(attributes: Attributes) -> Attributes:
    """Headers and command lines come as lists, in which a secret would not be beside its name."""
    return {
        key: (" " if key.endswith("command_args") else ", ").join(map(wire.text, value))
        if isinstance(value, list) and (key.endswith("command_args") or is_secret_name(key))
        else value
        for key, value in attributes.items()
    }


def _time(value: wire.Nanoseconds) -> int:
    if value and not 0 < value < 2**64:
        raise InputError(f"{shorten(str(value), 40)} is not a time in nanoseconds since 1970")
    return int(value or 0)


def _kind(kind: int | str | None) -> str:
    word = str(kind).lower().removeprefix("span_kind_")
    return next((name for n, name in enumerate(_KINDS) if word in (name, str(n))), _KINDS[0])


def _level(number: int | str | None, text: str | None) -> Level:
    if re.fullmatch("[1-9][0-9]?", str(number)):
        return Level(sum(int(number or 0) >= lowest for lowest in (9, 13, 17)))
    for word in (str(number).lower().removeprefix("severity_number_"), (text or "").lower()):
        for level, prefixes in _LEVEL_PREFIXES.items():
            if word.startswith(prefixes):
                return level
    return Level.INFO


def _losses(span: wire.Span, time: int, span_id: str) -> list[Note]:
    """SDKs cap what a span holds, commonly at 128 of each."""
    dropped = {"event": span.dropped_events_count, "attribute": span.dropped_attributes_count}
    lost = " and ".join(count(n, what) for what, n in dropped.items() if n)
    if not lost:
        return []
    return [Note(time, Level.WARNING, f"The sender dropped {lost} of this span", span_id)]


def _event(event: wire.Event, details: Attributes, start: int, span: str, failed: bool) -> Note:
    level, title = Level.INFO, event.name or "event"
    if title == "exception":
        level, title = Level.ERROR if failed else Level.WARNING, ""
    elif "prefect.state.type" in details:
        title, details = (
            ": ".join(filter(None, (title, first(details, "prefect.state.message")))),
            {},
        )
    return Note(_time(event.time_unix_nano) or start, level, _message(title, details), span)


def _message(title: str, details: Attributes) -> str:
    fields = [
        f"{key}={_quoted(value)}"
        for key, value in maskable(details).items()
        if key not in failures.EXCEPTION_KEYS
    ]
    thrown = failures.exception(details)
    line = " ".join(filter(None, (title, thrown if thrown not in title else "", *fields)))
    return "\n".join(filter(None, (line, first(details, "exception.stacktrace").rstrip())))


def _quoted(value: Any) -> str:
    bare = isinstance(value, str) and re.fullmatch(r"[^\s\"'&<>]+", value)
    return value if bare else wire.text([value])[1:-1]
