"""What OTLP and the semantic conventions let a sender say."""

import json

import pytest
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs_service
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_service

from runglass.capture.importers.otlp_receiver import JSON, PROTOBUF, receive
from runglass.model.status import Level
from runglass.store import logs, payloads, runs, transactions
from tests.capture.importers.samples import (
    attributes,
    imported,
    logs_document,
    record,
    rows,
    span,
    spans_document,
)
from tests.support.factories import messages

GET = {"http.request.method": "GET", "url.full": "https://erp/a"}


async def send_spans(store, *spans):
    request = trace_service.ExportTraceServiceRequest(
        resource_spans=[{"scope_spans": [{"spans": spans}]}]
    )
    return await receive(
        store, "/v1/traces", {"content-type": PROTOBUF}, request.SerializeToString()
    )


async def test_ids_whose_base64_begins_like_a_hex_number_are_kept(store):
    trace, root = b"\xd3\x10" + b"t" * 14, b"\xd3\x1f" + b"s" * 6
    reply = await send_spans(
        store,
        {"trace_id": trace, "span_id": root, "name": "job"},
        {"trace_id": trace, "span_id": b"c" * 8, "parent_span_id": root, "name": "part"},
    )
    assert reply == (200, PROTOBUF, b"")
    steps = await store.read(runs.steps, await store.read(runs.resolve, "last"))
    assert [(step.name, step.parent) for step in steps] == [("job", None), ("part", 1)]
    assert json.loads((await store.read(payloads.get, 1, 1)).data)["trace"] == trace.hex()


async def test_a_bad_span_is_rejected_alone(store):
    good, bad = {"trace_id": b"t" * 16, "span_id": b"s" * 8, "name": "job"}, {"name": "stray"}
    assert ((await send_spans(store, bad))[0], rows(store, "runs")) == (400, [])
    status, _, reply = await send_spans(store, bad, good, bad)
    partial = trace_service.ExportTraceServiceResponse.FromString(reply).partial_success
    assert (status, partial.rejected_spans) == (200, 2)
    assert partial.error_message == "The span 'stray' has no traceId"
    assert (await store.read(runs.resolve, "last")).name == "job"


async def test_a_bad_record_is_rejected_alone(store):
    body = json.dumps(logs_document(record("a", timeUnixNano=-1), record("b"))).encode()
    status, _, reply = await receive(store, "/v1/logs", {"content-type": JSON}, body)
    said = "-1 is not a time in nanoseconds since 1970"
    assert (status, await messages(store, 1)) == (200, ["b"])
    assert json.loads(reply) == {
        "partialSuccess": {"rejectedLogRecords": "1", "errorMessage": said}
    }


async def test_rejected_records_are_counted_in_protobuf_too(store):
    deep = {"string_value": "a"}
    for _ in range(40):
        deep = {"array_value": {"values": [deep]}}
    records = [{"body": deep}, {"body": {"string_value": "b"}}]
    request = logs_service.ExportLogsServiceRequest(
        resource_logs=[{"scope_logs": [{"log_records": records}]}]
    )
    status, _, reply = await receive(
        store, "/v1/logs", {"content-type": PROTOBUF}, request.SerializeToString()
    )
    partial = logs_service.ExportLogsServiceResponse.FromString(reply).partial_success
    assert (status, partial.rejected_log_records, await messages(store, 1)) == (200, 1, ["b"])


@pytest.mark.parametrize(
    ("description", "values", "thrown", "error"),
    [
        ("'id'", {"error.type": "KeyError"}, {}, "job: KeyError: 'id'"),
        (
            "'id'",
            {},
            {"exception.type": "KeyError", "exception.message": "'id'"},
            "job: KeyError: 'id'",
        ),
        ("Timeout: 5 s", {"error.type": "requests.Timeout"}, {}, "job: Timeout: 5 s"),
        ("gave up", {}, {"exception.type": "Busy", "exception.message": "later"}, "job: gave up"),
        ("down", {"error.type": "503"}, {}, "job: down"),
        ("", {"error.type": "timeout"}, {}, "job: timeout"),
        ("", {"error.type": "_OTHER"}, {}, "job failed"),
    ],
)
async def test_an_error_names_its_type_once(store, description, values, thrown, error):
    events = [{"name": "exception", "attributes": attributes(thrown)}] if thrown else []
    failed = span(1, "job", error=description, values=values, events=events)
    assert (await imported(store, spans_document(failed))).error == error


async def test_an_exception_sent_as_a_record_is_an_error_and_keeps_its_attributes(store):
    given = {"exception.type": "Busy", "exception.code": 7, "otelSpanID": "0", "otelo.id": 3}
    infinite = {"key": "ratio", "value": {"doubleValue": "-Infinity"}}
    thrown = record("", eventName="exception", attributes=[*attributes(given), infinite])
    run = await imported(store, logs_document(thrown))
    (line,) = await store.read(logs.read, run.id, 0, 9)
    assert line.message == "Busy exception.code=7 otelo.id=3 ratio=-Infinity"
    assert line.level is Level.ERROR


async def test_what_the_sender_dropped_is_said(store):
    capped = span(1, "job", droppedEventsCount=72, droppedAttributesCount=1)
    run = await imported(store, spans_document(capped))
    assert await messages(store, run.id) == [
        "The sender dropped 72 events and 1 attribute of this span",
        "job finished in 10 ms",
    ]


async def test_a_ci_task_has_its_own_result(store):
    tasks = [
        span(n, result, 1, (n, 9), values={"cicd.pipeline.task.run.result": result})
        for n, result in enumerate(("success", "skip", "cancellation", "timeout"), 2)
    ]
    run = await imported(store, spans_document(span(1, "ci"), *tasks))
    statuses = [step.status for step in await store.read(runs.steps, run)]
    assert statuses == ["success", "success", "skipped", "stopped", "failed"]
    assert (run.name, run.status) == ("ci", "warnings")


@pytest.mark.parametrize(("code", "status"), [(0, "warnings"), (1, "success")])
async def test_a_404_that_the_job_marked_as_ok_is_no_failure(store, code, status):
    values = GET | {"http.response.status_code": 404}
    probe = span(1, "GET", kind=3, values=values, status={"code": code})
    assert (await imported(store, spans_document(probe))).status == status


@pytest.mark.parametrize("key", ["network.protocol.version", "net.protocol.version", "http.flavor"])
async def test_a_call_has_its_version_and_its_headers_as_named(store, key):
    headers = {"http.request.header.x-shop": ["1"], "http.request.header.shop_id": ["2"]}
    values = GET | headers | {"http.response.status_code": 200, key: "1.1"}
    run = await imported(store, spans_document(span(1, "HTTP GET", kind=3, values=values)))
    call = await store.read(transactions.get, run.id, 1)
    assert (run.name, call.response.http_version) == ("HTTP GET erp", "HTTP/1.1")
    assert call.request.headers == [("x-shop", "1"), ("shop_id", "2")]


async def test_tokens_count_under_their_older_names_and_only_once(store):
    old = {"gen_ai.usage.prompt_tokens": 3, "gen_ai.usage.completion_tokens": 4}
    both = old | {"gen_ai.usage.input_tokens": 3, "gen_ai.usage.output_tokens": 4}
    spans = span(1, "chat", values=old), span(2, "chat", 1, values=both)
    assert (await imported(store, spans_document(*spans))).tokens == 14
