"""The listener refuses what is too large, too many or too slow, and goes on serving."""

import asyncio
import gzip
import zlib
from contextlib import asynccontextmanager

import httpx2
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTracePartialSuccess
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, LogsData

from runglass.config.catalog import Catalog
from runglass.config.settings import Settings
from runglass.runner import admission, listener
from runglass.runner.triggers.base import Surroundings
from runglass.store import runs
from tests.guarantees.capped import capped_call
from tests.support.pipelines import install
from tests.support.waiting import until

BEARER = {"Authorization": "Bearer hook-secret-1"}
PROTOBUF = BEARER | {"Content-Type": "application/x-protobuf"}
JSON = BEARER | {"Content-Type": "application/json"}
HOOK = "triggers: {webhook: {token: hook-secret-1}}\nsteps: [{id: a, map: 1}]"


@asynccontextmanager
async def listening(store):
    for name in ("job", "other"):
        install(store.home, HOOK, name)
    (store.home.secrets / "production.env").write_text("RUNGLASS_OTLP_TOKEN=hook-secret-1")
    service = listener.Listener(Surroundings(store, Catalog(store.home), Settings(), pytest.fail))
    socket = listener.bind("0")
    url = f"http://127.0.0.1:{socket.getsockname()[1]}"
    serving = asyncio.create_task(service.serve([socket]))
    try:
        async with httpx2.AsyncClient(base_url=url, timeout=60) as client:
            yield client
    finally:
        service.should_exit = True
        await serving


async def connected(client):
    return await asyncio.open_connection(client.base_url.host, client.base_url.port)


async def endless():
    for _ in range(11):
        yield bytes(10**6)


async def _too_much():
    from runglass.config.home import Home
    from runglass.store.database import Store

    records = LogsData()
    records.resource_logs.add().scope_logs.add().log_records.extend([LogRecord()] * 100_001)
    bomb = gzip.compress(b" " * 10**6) * 10_000
    zipped = JSON | {"Content-Encoding": "gzip"}
    form = BEARER | {"Content-Type": "application/x-www-form-urlencoded"}
    cut = zlib.compress(b"{}" + b" " * 100)[:-6]
    async with Store(Home.locate()) as store, listening(store) as client:
        for path, headers, body, status, message in [
            ("/hooks/job", BEARER, bytes(10**7 + 1), 413, "limit of 10,000,000 bytes"),
            ("/hooks/job", BEARER, endless(), 413, "limit of 10,000,000 bytes"),
            ("/hooks/job", JSON, b"[" * 10**6, 400, "nested too deeply"),
            ("/hooks/job", form, b"a&" * 5 * 10**6, 400, "more than 100,000 fields"),
            ("/hooks/job", zipped, bomb[:10_000], 415, "cannot be compressed"),
            ("/v1/logs", zipped, bomb, 413, "over 32 MB"),
            ("/v1/logs", JSON, b"[" + b"{}," * 10**7 + b"{}]", 413, "over 2,000,000 objects"),
            ("/v1/logs", PROTOBUF, records.SerializeToString(), 413, "over 100,000 spans"),
            ("/v1/logs", JSON | {"Content-Encoding": "deflate"}, cut, 400, "ends too soon"),
        ]:
            answer = await client.post(path, headers=headers, content=body)
            assert (answer.status_code, message in answer.text) == (status, True), answer.text
        answer = await client.post("/hooks/job", headers=JSON, content=b'"%b"' % (b"a" * 9_999_998))
        assert (answer.status_code, answer.json()) == (202, {"run": 1})


def too_much():
    asyncio.run(_too_much())


def test_too_much_is_refused_within_caps(home):
    capped_call(too_much, megabytes=500)


def test_a_minutes_requests_may_come_at_once_and_then_no_faster():
    now = 0.0
    allowance = admission.Allowance(lambda: now)
    for passed, allowed in ((0, 12_000), (1, 200), (3600, 12_000)):
        now += passed
        for _ in range(allowed):
            allowance.spend("job")
        with pytest.raises(admission.RefusedError, match="12,000 requests a minute"):
            allowance.spend("job")


async def test_a_sender_that_is_too_fast_holds_up_only_itself(store, monkeypatch):
    monkeypatch.setattr(admission, "MAX_REQUESTS_A_MINUTE", 1)
    async with listening(store) as client:
        sent = [("job", {}), ("job", BEARER), ("job", BEARER), ("other", BEARER)]
        answers = [await client.post(f"/hooks/{name}", headers=headers) for name, headers in sent]
    assert [answer.status_code for answer in answers] == [401, 202, 429, 202]
    assert answers[2].headers["retry-after"] == "5"
    assert len(await store.read(runs.get_many, [1, 2, 3])) == 2


async def test_bodies_that_wait_share_a_fixed_room(store, monkeypatch):
    monkeypatch.setattr(admission, "MAX_HELD_BYTES", 1000)
    async with listening(store) as client:

        async def answers(status):
            return (await client.post("/hooks/job", content=bytes(400))).status_code == status

        _, writer = await connected(client)
        writer.write(b"POST /hooks/job HTTP/1.1\r\nHost: a\r\nContent-Length: 900\r\n\r\n")
        writer.write(bytes(800))
        await asyncio.sleep(0)
        await client.post("/hooks/job")
        await until(lambda: answers(503))
        writer.close()
        await until(lambda: answers(401))


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (b"", b""),
        (b"POST /hooks/job HTTP/1.1\r\nHost:", b""),
        (b"POST /hooks/job HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf", b"HTTP/1.1 408"),
    ],
)
async def test_a_silent_peer_loses_its_connection(store, monkeypatch, sent, answer):
    monkeypatch.setattr(listener, "BODY_SECONDS" if answer else "HEAD_SECONDS", 0.1)
    async with listening(store) as client:
        reader, writer = await connected(client)
        writer.write(sent)
        assert await asyncio.wait_for(reader.read(12), 45) == answer
        writer.close()


async def test_otlp_is_refused_in_its_own_encoding(store):
    async with listening(store) as client:
        answer = await client.post("/v1/traces", headers=PROTOBUF | {"Authorization": "Bearer no"})
    assert (answer.status_code, answer.headers["content-type"]) == (401, PROTOBUF["Content-Type"])
    # Its message is field 2, as that of a Status is.
    assert "bearer token" in ExportTracePartialSuccess.FromString(answer.content).error_message
