import asyncio
import gzip
import json
from itertools import permutations

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceResponse,
)

from runglass.capture.importers.otlp.outline import INCOMPLETE
from runglass.capture.importers.otlp_receiver import JSON, MAX_REQUEST_BYTES, PROTOBUF, receive
from runglass.model.status import Status
from runglass.store import logs, runs
from runglass.store.database import Store
from tests.capture.importers.samples import (
    START,
    failing_trace,
    logs_document,
    record,
    rows,
    span,
    spans_document,
)
from tests.support.factories import messages


async def send(store, document):
    path = "/v1/traces" if "resourceSpans" in document else "/v1/logs"
    headers = {"content-type": "application/json; charset=utf-8", "content-encoding": "gzip"}
    reply = await receive(store, path, headers, gzip.compress(json.dumps(document).encode()))
    assert reply == (200, JSON, b"{}")
    return await store.read(runs.resolve, "last")


async def test_every_order_of_arrival_gives_the_same_run(store):
    for number, order in enumerate(permutations(failing_trace()), 1):
        for one in (*order, order[0]):
            run = await send(store, spans_document(one | {"traceId": f"{number:032x}"}))
        steps = {step.number: step for step in await store.read(runs.steps, run)}
        assert (run.id, run.name, run.status) == (number, "nightly", Status.FAILED)
        assert (run.queued_at, run.duration_ms, run.transactions, run.log_lines) == (
            START,
            100,
            1,
            4,
        )
        assert (run.error, steps[run.failed_step].name) == ("POST /invoices → 429", "POST")
        assert {s.name: s.parent and steps[s.parent].name for s in steps.values()} == {
            "nightly": None,
            "fetch": "nightly",
            "push": "nightly",
            "POST": "push",
        }
    assert rows(store, "outbox", "run_id") == [(number,) for number in range(1, 25)]
    assert rows(store, "labels", "name") == [("nightly",)]
    assert rows(store, "tallies WHERE runs > 0", "status, runs") == [("failed", 24)]


async def test_a_run_is_not_a_success_while_its_root_is_sure_to_come(store):
    run = await send(store, spans_document(span(2, "fetch", 1, flags=0x101)))
    assert (run.status, run.error, rows(store, "outbox")) == (Status.WARNINGS, INCOMPLETE, [])
    run = await send(store, spans_document(span(1, "nightly")))
    assert (run.name, run.status, run.error) == ("nightly", Status.SUCCESS, None)


async def test_a_record_that_comes_before_its_span_ends_up_in_its_step(store):
    for _ in range(2):
        await send(store, logs_document(record("fetching", 6, span=2)))
    run = await send(store, spans_document(*failing_trace()))
    steps = {step.number: step for step in await store.read(runs.steps, run)}
    line = (await store.read(logs.read, run.id, 0, 1))[0]
    assert (run.id, run.name, len(steps), run.log_lines) == (1, "nightly", 4, 5)
    assert (line.message, steps[line.step].name) == ("fetching", "fetch")
    assert steps[steps[line.step].parent].name == "nightly"


async def test_records_without_a_trace_make_a_run_for_each_service_and_day(store):
    await send(store, logs_document(record("a")))
    await send(store, logs_document(record("b", 1), record("next day", 86_400_000)))
    assert [await messages(store, run_id) for run_id in (1, 2)] == [["a", "b"], ["next day"]]


async def test_requests_that_race_lose_and_repeat_nothing(store, home):
    async with Store(home) as other:
        documents = [spans_document(span(n, f"s{n}", n - 1)) for n in range(1, 9)]
        await asyncio.gather(*(send(s, document) for document in documents for s in (store, other)))
    run = await store.read(runs.resolve, "last")
    assert (run.id, run.name, run.log_lines) == (1, "s1", 8)
    assert sorted(step.name for step in await store.read(runs.steps, run)) == [
        f"s{n}" for n in range(1, 9)
    ]


@pytest.mark.parametrize(
    ("path", "media_type", "encoding", "body", "status", "said"),
    [
        ("/v1/other", JSON, "", b"{}", 404, b"/v1/traces"),
        ("/v1/traces", "text/plain", "", b"{}", 415, b"Content-Type"),
        ("/v1/traces", JSON, "br", b"{}", 415, b"Content-Encoding"),
        ("/v1/traces", JSON, "gzip", b"{}", 400, b"Not valid gzip"),
        ("/v1/traces", JSON, "", b"{", 400, b"line 1, column 2"),
        ("/v1/logs", PROTOBUF, "", b"\xff\xff", 400, b"Not valid protobuf"),
        ("/v1/logs", JSON, "gzip", gzip.compress(b" " * (MAX_REQUEST_BYTES + 1), 1), 413, b"32 MB"),
        ("/v1/traces", JSON, "", b"{}", 200, b"{}"),
    ],
    ids=range(8),
)
async def test_what_holds_nothing_good_stores_nothing(
    store, path, media_type, encoding, body, status, said
):
    headers = {"content-type": media_type, "content-encoding": encoding}
    answered, _, reply = await receive(store, path, headers, body)
    assert (answered, said in reply, rows(store, "runs")) == (status, True, [])


async def test_metrics_are_acknowledged_with_a_note(store):
    status, _, reply = await receive(store, "/v1/metrics", {"content-type": PROTOBUF}, b"")
    note = ExportMetricsServiceResponse.FromString(reply).partial_success.error_message
    assert (status, "drops metrics" in note) == (200, True)


async def test_a_store_that_cannot_be_written_asks_for_another_try(store, home):
    body = json.dumps(spans_document(span(1, "a"))).encode()
    async with Store(home, readonly=True) as reader:
        assert (await receive(reader, "/v1/traces", {"content-type": JSON}, body))[0] == 503
