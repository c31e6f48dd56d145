"""Where the programs that write HAR files depart from its specification, or from each other."""

import json

import pytest

from runglass.formats.curl import command_for
from runglass.store import transactions
from tests.capture.importers.samples import entry, har, imported, pairs


async def calls_of(store, writer, *entries):
    run = await imported(store, har(*entries, creator={"name": writer, "version": "1"}))
    return [await store.read(transactions.get, run.id, n + 1) for n in range(len(entries))]


@pytest.mark.parametrize(
    ("writer", "connect"), [("Firefox", 30), ("mitmproxy", 30), ("WebInspector", 10)]
)
async def test_connect_includes_tls_only_where_the_writer_counts_it(store, writer, connect):
    (call,) = await calls_of(store, writer, entry() | {"timings": {"connect": 30, "ssl": 20}})
    assert call.timings == {"connect": connect, "tls": 20}


@pytest.mark.parametrize(
    ("writer", "headers", "warned"),
    [
        ("WebInspector", [], True),
        ("WebInspector", pairs(cookie="a=b"), False),
        ("Firefox", [], False),
    ],
)
async def test_curl_warns_of_a_file_that_chrome_may_have_sanitised(store, writer, headers, warned):
    call, _ = await calls_of(store, writer, entry(), entry(second=1, headers=headers))
    assert any("Authorization and Cookie" in note for note in command_for(call).notes) == warned


async def test_a_reply_from_the_cache_says_that_nothing_was_sent(store):
    reply = {"content": {"size": 1, "text": "a", "mimeType": "x-unknown"}}
    cached = entry(reply=reply, headers=pairs(cookie="a=b")) | {"_fromCache": "disk"}
    (call,) = await calls_of(store, "WebInspector", cached)
    assert call.notes == ["The browser answered this from its cache, and sent no request."]
    assert call.response.headers == []


async def test_the_headers_of_a_bodys_first_part_are_not_the_requests(store):
    text = "--b\r\nContent-Type: application/http\r\nContent-ID: 1\r\n\r\nGET /a\r\n--b--"
    own = pairs(Content_Type="multipart/mixed; boundary=b")
    headers = own + pairs(Content_Type="application/http", Content_ID="1")
    (call,) = await calls_of(
        store, "Firefox", entry("POST", headers=headers, postData={"text": text})
    )
    assert call.request.headers == [("Content-Type", "multipart/mixed; boundary=b")]


@pytest.mark.parametrize(
    ("content", "size", "data", "state"),
    [
        ({"text": '{"a":1}', "compression": -20}, 27, b'{"a":1}', "whole"),
        ({"text": "caf\xc3\xa9", "compression": 0}, 5, "café".encode(), "whole"),
        ({"text": "café"}, 4, "café".encode(), "whole"),
        ({"text": "caf\udce9"}, 4, b"caf\xe9", "whole"),
        ({"text": "a\ufffd"}, 2_000_000, "a\ufffd".encode(), "cut"),
    ],
    ids=["sized as sent", "read as latin-1", "sized in characters", "escaped byte", "cut"],
)
async def test_a_response_has_the_bytes_that_came(store, content, size, data, state):
    reply = {"content": content | {"size": size}, "bodySize": size}
    (call,) = await calls_of(store, "mitmproxy", entry(reply=reply))
    assert (call.response.body.data, call.response.body.state) == (data, state)


@pytest.mark.parametrize("coding", ["GZIP", "deflate", "br", "zstd"])
async def test_a_request_that_was_saved_decompressed_is_sent_so(store, coding):
    headers = pairs(Content_Encoding=coding, Content_Length="22")
    (call,) = await calls_of(
        store, "mitmproxy", entry("PUT", headers=headers, postData={"text": "{}"})
    )
    assert (call.request.body.data, call.request.body.state) == (b"{}", "whole")
    assert "Content-Encoding:" not in command_for(call).text


async def test_a_request_that_is_still_compressed_keeps_its_bytes_without_a_length(store):
    sent = entry(
        "PUT", headers=pairs(Content_Encoding="gzip"), postData={"text": "\x1f\x8b\x08\xff"}
    )
    (call,) = await calls_of(store, "Firefox", sent)
    assert (call.request.body.data, call.notes) == (b"\x1f\x8b\x08\xff", [])
    assert call.request.headers == [("Content-Encoding", "gzip")]


@pytest.mark.parametrize("headers", [[], pairs(Content_Type="multipart/form-data")])
async def test_form_parts_without_a_boundary_get_one(store, headers):
    posted = {"mimeType": "multipart/form-data", "params": pairs(shop="7")}
    (call,) = await calls_of(store, "a client", entry("POST", headers=headers, postData=posted))
    ((_, media_type),) = call.request.headers
    line = "--" + media_type.removeprefix("multipart/form-data; boundary=")
    assert call.request.body.data.decode() == (
        f'{line}\r\nContent-Disposition: form-data; name="shop"\r\n\r\n7\r\n{line}--\r\n'
    )


async def test_headers_may_be_pairs_in_lists(store):
    (call,) = await calls_of(store, "Slack", entry(headers=[["Accept", "*/*"]]))
    assert call.request.headers == [("Accept", "*/*")]


async def test_an_odd_creator_is_no_reason_to_refuse_a_file(store):
    assert (await imported(store, json.dumps(har(entry(), creator="me")))).transactions == 1
