import base64
import json
import shutil
import subprocess

import pytest

from runglass.formats.curl import command_for
from runglass.model.errors import InputError
from runglass.model.status import Category, Status, Trigger
from runglass.model.transactions import BodyState
from runglass.record.sealing import unseal_transaction
from runglass.store import runs, transactions
from tests.capture.importers.samples import START, entry, har, imported, pairs, rows
from tests.support.factories import everything_stored, messages

FORM = "application/x-www-form-urlencoded"
EMPTY_FILE = (
    '--b\r\nContent-Disposition: form-data; name="f"; filename="a.gif"\r\n'
    "Content-Type: image/gif\r\n\r\n\r\n--b--\r\n"
)


async def only_call(store, one):
    return await store.read(transactions.get, (await imported(store, har(one))).id, 1)


async def test_a_file_is_a_run_with_its_calls_in_time_order(store):
    entries = [entry(url="http://h/late", status=401, second=9), entry(url="http://h/early")]
    run = await imported(store, har(*entries), "checkout.har")
    assert (run.name, run.trigger, run.status) == ("checkout", Trigger.IMPORT, Status.WARNINGS)
    assert (run.queued_at, run.duration_ms, run.failed_call) == (START, 9012, 2)
    assert (run.error, run.failure_category) == ("GET /late → 401", Category.AUTHENTICATION)
    assert await messages(store, run.id) == [
        "GET /early → 200 in 12 ms",
        "GET /late → 401 in 12 ms",
    ]
    assert run.details["imported"]
    assert rows(store, "outbox") == []


async def test_pages_are_steps(store):
    entries = [entry() | {"pageref": "a"}, entry(status=500, second=1) | {"pageref": "b"}]
    run = await imported(store, har(*entries, pages=[{"id": "a", "title": "Basket"}]))
    steps = await store.read(runs.steps, run)
    assert [(step.name, step.status) for step in steps] == [
        ("Basket", "success"),
        ("b", "warnings"),
    ]


@pytest.mark.parametrize(
    ("status", "error", "failed", "said"),
    [
        (0, "net::ERR_FAILED", True, "net::ERR_FAILED"),
        (-1, None, True, "no response"),
        (204, "net::ERR_ABORTED", False, "net::ERR_ABORTED"),
    ],
)
async def test_an_entry_without_a_response_failed(store, status, error, failed, said):
    call = await only_call(store, entry(status=status, reply={"_error": error}))
    assert (call.failed, call.error, call.response is None) == (failed, said, failed)


@pytest.mark.parametrize(
    ("given", "data", "state", "note"),
    [
        (
            {"postData": {"text": "é"}, "headers": pairs(Content_Length="2")},
            "é".encode(),
            "whole",
            None,
        ),
        ({"postData": {"text": "é"}, "headers": pairs(Content_Length="1")}, b"\xe9", "whole", None),
        ({"postData": {"text": "AP8=", "encoding": "base64"}}, b"\0\xff", "whole", None),
        ({"postData": {"text": ""}, "headers": pairs(Content_Length=0)}, b"", "whole", None),
        ({"bodySize": 83}, b"", "missing", "never recorded"),
        ({"headers": pairs(Transfer_Encoding="chunked")}, b"", "missing", "never recorded"),
        (
            {"postData": {"text": "ab"}, "headers": pairs(Content_Length="9")},
            b"ab",
            "cut",
            "cut short",
        ),
        (
            {"postData": {"text": EMPTY_FILE, "mimeType": "multipart/form-data; boundary=b"}},
            EMPTY_FILE.encode(),
            "cut",
            "cut short",
        ),
        (
            {"postData": {"text": "a\ufffd"}, "headers": pairs(Content_Length="2")},
            "a\ufffd".encode(),
            "whole",
            "were lost",
        ),
        (
            {"postData": {"mimeType": FORM, "params": pairs(a="x y&z")}},
            b"a=x+y%26z",
            "whole",
            "rebuilt",
        ),
        (
            {"postData": {"mimeType": FORM, "params": pairs(a="x+y%26z")}},
            b"a=x+y%26z",
            "whole",
            "rebuilt",
        ),
        (
            {"postData": {"text": "{}"}, "headers": pairs(Content_Encoding="gzip")},
            b"{}",
            "whole",
            "decompressed",
        ),
    ],
)
async def test_curl_says_what_the_file_lacks_of_a_body(store, given, data, state, note):
    call = await only_call(store, entry("POST", **given))
    assert (call.request.body.data, call.request.body.state) == (data, state)
    notes = command_for(call).notes[1:]
    assert [note in said for said in notes] == [True] if note else notes == []


@pytest.mark.parametrize(
    ("reply", "data", "state"),
    [
        (
            {"content": {"size": 2, "text": "AP8=", "encoding": "base64"}},
            b"\0\xff",
            BodyState.WHOLE,
        ),
        ({"content": {"text": "<p>hi</p>", "encoding": "base64"}}, b"<p>hi</p>", BodyState.WHOLE),
        (
            {
                "content": {"text": "é"},
                "headers": pairs(Content_Type="text/plain; charset=latin-1"),
            },
            b"\xe9",
            BodyState.WHOLE,
        ),
        ({"content": {"size": 500}}, b"", BodyState.MISSING),
        ({"content": {"size": -1, "_file": "a.html"}}, b"", BodyState.MISSING),
        ({"content": {"size": 500, "text": "start"}}, b"start", BodyState.CUT),
        ({"content": {"size": 0}, "bodySize": 20}, b"", BodyState.WHOLE),
        ({"content": None, "headers": None, "statusText": None}, b"", BodyState.WHOLE),
    ],
)
async def test_response_bodies(store, reply, data, state):
    body = (await only_call(store, entry(reply=reply))).response.body
    assert (body.data, body.state) == (data, state)


async def test_timings_leave_out_the_unknown_and_count_tls_once(store):
    timings = {"dns": -1, "connect": 30, "ssl": 20, "wait": "5", "comment": ""}
    call = await only_call(store, entry() | {"time": None, "timings": timings})
    assert (call.timings, call.duration_ms) == ({"connect": 10, "tls": 20, "wait": 5}, 35)


async def test_half_an_emoji_does_not_stop_an_import(store):
    reply = {"content": {"text": "cut \ud83d"}, "statusText": "\ud83d"}
    call = await only_call(
        store, entry(url="http://h/\ud83d", reply=reply) | {"timings": {"wait": 1.5}}
    )
    assert (call.response.body.data, call.duration_ms, call.timings) == (
        b"cut ?",
        12.5,
        {"wait": 1.5},
    )


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
async def test_an_imported_call_is_masked_and_can_be_repeated(store, server):
    (store.home.secrets / "staging.env").write_text("SHOP=declared-here\n")
    body = '{"shop": "Baker\'s", "k": "declared-here"}\n'
    credential = "Basic " + base64.b64encode(b"me:hunter22").decode()
    headers = [{"name": ":method", "value": "PUT"}, *pairs(Authorization=credential)]
    call = await only_call(
        store, entry("PUT", f"{server.url}/a?b=1", headers=headers, postData={"text": body})
    )
    assert b"declared-here" not in everything_stored(store.home)
    assert credential[6:].encode() not in everything_stored(store.home)
    command = command_for(unseal_transaction(store.home, call))
    subprocess.run(["sh", "-c", command.text], check=True, capture_output=True)
    (got,) = server.received
    assert (got.method, got.body, got.header("authorization")) == ("PUT", body.encode(), credential)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("not json", "Not valid JSON at line 1, column 1"),
        (json.dumps(har(entry()), indent=1)[:-30], "Not valid JSON at line 1[0-9], column"),
        ({"log": {}}, "log: entries is missing"),
        ({"log": {"entries": {}}}, "log.entries: Expected array, got object"),
        (har(entry(), entry(url=None)), r"log.entries\[1\].request.url: Expected str, got null"),
        (
            har(entry(), entry() | {"startedDateTime": "noon"}),
            r"log.entries\[1\].startedDateTime: 'noon'",
        ),
        (
            har(*[entry()] * 3000, entry(status=10**30, second=1)),
            r"log.entries\[3000\]: .* not an HTTP status",
        ),
        ('{"log":{"entries":[],"x":' + "[" * 100_000, "The JSON is nested too deeply"),
        ("", "The file is empty"),
    ],
    ids=range(9),
)
async def test_a_bad_file_names_the_place_and_changes_nothing(store, content, message):
    with pytest.raises(InputError, match=rf"bad\.har: {message}"):
        await imported(store, content, "bad.har")
    assert rows(store, "runs") == rows(store, "transactions") == []
