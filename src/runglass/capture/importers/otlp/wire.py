"""The shape of OTLP/JSON, with the key names of older versions."""

import json
import math
from typing import Any

from msgspec import Struct

from runglass.formats import jsonvalues
from runglass.model.errors import InputError

MAX_NESTING = 32

Attributes = dict[str, Any]
Nanoseconds = int | float | None


class _Part(Struct, rename="camel", gc=False):
    pass


class Value(_Part):
    string_value: str | int | float | bool | None = None
    int_value: int | float | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    bytes_value: str | None = None
    array_value: "Array | None" = None
    kvlist_value: "Pairs | None" = None


class Pair(_Part):
    key: str = ""
    value: Value | str | None = None


class Array(_Part):
    values: list[Value] | None = None


class Pairs(_Part):
    values: list[Pair] | None = None


class Described(_Part):
    attributes: list[Pair] | None = None


class Event(Described):
    time_unix_nano: Nanoseconds = None
    name: str | None = None


class Link(_Part):
    trace_id: str | None = None
    span_id: str | None = None


class Status(_Part):
    code: int | str | None = None
    message: str | None = None


class Span(Described):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    name: str | None = None
    kind: int | str | None = None
    flags: int | None = None
    start_time_unix_nano: Nanoseconds = None
    end_time_unix_nano: Nanoseconds = None
    events: list[Event] | None = None
    links: list[Link] | None = None
    status: Status | None = None
    dropped_events_count: int | None = None
    dropped_attributes_count: int | None = None


class Record(Described):
    time_unix_nano: Nanoseconds = None
    observed_time_unix_nano: Nanoseconds = None
    severity_number: int | str | None = None
    severity_text: str | None = None
    event_name: str | None = None
    body: Value | str | None = None
    trace_id: str | None = None
    span_id: str | None = None


class Scope(_Part):
    spans: list[Span] | None = None
    log_records: list[Record] | None = None
    logs: list[Record] | None = None


class Resource(_Part):
    resource: Described | None = None
    scope_spans: list[Scope] | None = None
    scope_logs: list[Scope] | None = None
    instrumentation_library_spans: list[Scope] | None = None
    instrumentation_library_logs: list[Scope] | None = None

    def scopes(self) -> list[Scope]:
        return [
            *(self.scope_spans or self.instrumentation_library_spans or ()),
            *(self.scope_logs or self.instrumentation_library_logs or ()),
        ]


class Document(_Part):
    resource_spans: list[Resource] | None = None
    resource_logs: list[Resource] | None = None
    batches: list[Resource] | None = None
    """Tempo's name for `resourceSpans`."""

    def resources(self) -> list[Resource]:
        return [*(self.resource_spans or self.batches or ()), *(self.resource_logs or ())]


def attributes(pairs: list[Pair] | None, depth: int = 0) -> Attributes:
    return {pair.key: plain(pair.value, depth) for pair in pairs or ()}


def plain(value: Value | str | None, depth: int = 0) -> Any:
    if not isinstance(value, Value):
        return value
    if value.string_value is not None:
        return value.string_value
    if depth > MAX_NESTING:
        raise InputError(f"A value is nested more than {MAX_NESTING} deep")
    if value.array_value:
        return [plain(member, depth + 1) for member in value.array_value.values or ()]
    if value.kvlist_value:
        return attributes(value.kvlist_value.values, depth + 1)
    if value.double_value is not None and not math.isfinite(value.double_value):
        return json.dumps(value.double_value)  # As a word: JSON has no such number.
    scalars = (value.int_value, value.double_value, value.bool_value, value.bytes_value)
    return next((scalar for scalar in scalars if scalar is not None), None)


def text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else jsonvalues.dumps(value).decode()
