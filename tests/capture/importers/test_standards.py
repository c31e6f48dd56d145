"""What HAR 1.2 and OTLP ask of those who read and write them."""

import json
from dataclasses import replace

import pytest

from runglass.store import transactions
from tests.capture.importers.samples import (
    entry,
    exported,
    har,
    imported,
    logs_document,
    pairs,
    record,
)
from tests.support.factories import add_run, call, messages


async def as_har(store, recorded):
    run = await add_run(store, fill=lambda recording: recording.transaction(recorded))
    return await exported(store, run, "har")


@pytest.mark.parametrize("duration", [20.5, 9.0, 4.0])
async def test_an_entrys_timings_add_up_to_its_time_and_read_back_as_measured(store, duration):
    measured = {"connect": 2.0, "tls": 3.0, "wait": 4.0}
    text = await as_har(store, replace(call(), duration_ms=duration, timings=measured))
    (written,) = json.loads(text)["log"]["entries"]
    phases = [ms for name, ms in written["timings"].items() if name != "ssl" and ms != -1]
    assert sum(phases) == pytest.approx(written["time"], abs=0.005) == duration
    copy = await store.read(transactions.get, (await imported(store, text)).id, 1)
    assert (copy.duration_ms, copy.timings) == (duration, measured)


async def test_an_entry_has_the_size_on_the_wire_and_no_field_of_its_own(store):
    recorded = call("POST", body=b"\xff", reply=b"abc")
    recorded.response.headers = [("Content-Encoding", "gzip"), ("Content-Length", "23")]
    (written,) = json.loads(await as_har(store, recorded))["log"]["entries"]
    request, response = written["request"], written["response"]
    assert request["postData"] == {"mimeType": "", "text": "/w==", "_encoding": "base64"}
    assert (response["bodySize"], response["content"]["size"]) == (23, 3)


async def test_a_query_and_cookies_that_are_only_listed_are_part_of_the_request(store):
    listed = {"queryString": pairs(q="a b"), "cookies": pairs(lang="en")}
    whole = entry(url="http://127.0.0.1:9/a?q=a%20b", headers=pairs(Cookie="lang=en"), **listed)
    run = await imported(store, har(entry(**listed), whole))
    completed, as_given = [(await store.read(transactions.get, run.id, n)).request for n in (1, 2)]
    assert [completed.url[-7:], as_given.url[-9:]] == ["a?q=a+b", "a?q=a%20b"]
    assert [name for name, _ in completed.headers + as_given.headers] == ["Cookie", "Cookie"]


async def test_a_record_with_a_bad_trace_id_belongs_to_no_trace(store):
    run = await imported(store, logs_document(record("a", traceId="not an id", spanId="-")))
    assert (run.name, await messages(store, run.id)) == ("shop", ["a"])
