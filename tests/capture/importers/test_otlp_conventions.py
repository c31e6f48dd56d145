"""What OTLP and the semantic conventions let a sender say."""

import json

from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_service

from runglass.capture.importers.otlp_receiver import PROTOBUF, receive
from runglass.store import payloads, runs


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
