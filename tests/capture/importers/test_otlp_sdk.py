"""The real OpenTelemetry SDK, exporting to the real `runglass serve`."""

import socket
import subprocess

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import SpanKind

from runglass.capture.importers.otlp.outline import INCOMPLETE
from runglass.model.status import Level, Status
from runglass.store import logs, runs, transactions
from tests.capture.importers.samples import rows
from tests.support.cli import RUNGLASS
from tests.support.factories import everything_stored
from tests.support.waiting import until

TOKEN = "token-for-tests"
RESOURCE = Resource({"service.name": "shop", "deployment.environment.name": "staging"})


@pytest.fixture
async def endpoint(home, monkeypatch):
    monkeypatch.setenv("RUNGLASS_OTLP_TOKEN", TOKEN)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*RUNGLASS, "serve", "--listen", f"127.0.0.1:{port}"]) as serve:

        def listening():
            assert serve.poll() is None
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        try:
            await until(listening)
            yield f"http://127.0.0.1:{port}"
        finally:
            serve.terminate()


def instruments(endpoint, token):
    options = {"headers": {"Authorization": f"Bearer {token}"}, "compression": Compression.Gzip}
    traces = TracerProvider(resource=RESOURCE, shutdown_on_exit=False)
    traces.add_span_processor(
        SimpleSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces", **options))
    )
    records = LoggerProvider(RESOURCE, shutdown_on_exit=False)
    records.add_log_record_processor(
        SimpleLogRecordProcessor(OTLPLogExporter(f"{endpoint}/v1/logs", **options))
    )
    return traces.get_tracer("job"), records.get_logger("job")


async def test_a_job_that_uses_the_sdk_becomes_a_run(store, endpoint):
    stranger, _ = instruments(endpoint, "wrong")
    stranger.start_span("refused").end()
    assert rows(store, "runs") == []

    tracer, logger = instruments(endpoint, TOKEN)
    call = {
        "http.request.method": "POST",
        "url.full": "http://erp/invoices?api_key=hidden-1",
        "http.response.status_code": 429,
    }
    with pytest.raises(RuntimeError), tracer.start_as_current_span("order-sync"):
        with tracer.start_as_current_span("fetch"):
            logger.emit(body="few orders", severity_number=SeverityNumber.WARN)
        assert (await store.read(runs.get, 1)).error == INCOMPLETE
        tracer.start_span("POST", kind=SpanKind.CLIENT, attributes=call).end()
        raise RuntimeError("rate limited")

    run = await store.read(runs.resolve, "last")
    assert (run.id, run.name, run.group, run.environment) == (1, "order-sync", "shop", "staging")
    assert (run.status, run.error, run.failed_call) == (
        Status.FAILED,
        "RuntimeError: rate limited",
        1,
    )
    assert [(s.name, s.parent) for s in await store.read(runs.steps, run)] == [
        ("fetch", 3),
        ("POST", 3),
        ("order-sync", None),
    ]
    line = (await store.read(logs.read, run.id, 0, 1))[0]
    assert (line.level, line.message, line.step) == (Level.WARNING, "few orders", 1)
    assert (await store.read(transactions.get, run.id, 1)).response.status == 429
    assert b"hidden-1" not in everything_stored(store.home)
