"""The corners of HTTP, SFTP and S3 where a library's habits and the standards differ."""

import gzip
import json
import os
import time
from email import message_from_bytes

import asyncssh
import brotli
import httpx2
import pytest

from runglass.engine.web import fields
from runglass.model.status import Category, Status
from tests.support.file_servers import s3_server, sftp_server
from tests.support.server import HANG_UP, Reply


def http(options=""):
    return f'steps: [{{id: a, http: {{url: "{{{{ vars.api }}}}/a", {options}}}}}]'


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("</p;v=2?ids=1,2>; rel=next", "/p;v=2?ids=1,2"),
        ('</p>; title="a=b; c, <d>"; REL="Last Next"', "/p"),
        ('</a>; rel="prev",</p>;rel = "next", </q>; rel=next', "/p"),
        ('</x>; rel=next; anchor="/other", </p>; crossorigin; rel=next', "/p"),
        ('</x>; rel=prev; rel=next; title="rel=next"', None),
    ],
)
def test_the_next_link(header, expected):
    assert fields.links(httpx2.Headers({"Link": header})).get("next") == expected


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [
        ("Sun, 06 Nov 1994 08:49:37 GMT", 7),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 7),
        ("Sun Nov  6 08:49:37 1994", 7),
        ("0000000000000007", 7),
        ("9" * 400, 10**9),
        ("-1", None),
    ],
)
def test_a_wait_is_measured_by_the_server_s_clock(monkeypatch, asked, seconds):
    headers = httpx2.Headers({"Retry-After": asked, "Date": "Sun, 06 Nov 1994 08:49:30 GMT"})
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        found = fields.retry_after(headers)
    time.tzset()
    assert found == (seconds and seconds * 1000)


@pytest.mark.parametrize("status", [408, 413, 502])
async def test_retry_after_counts_on_any_passing_failure(engine, server, status):
    server.routes["/a"] = Reply({}, status, {"Retry-After": "9"})
    await engine.run(http())
    assert [wait for wait in engine.clock.waits if wait > 1] == [9, 9]


@pytest.mark.parametrize(
    ("status", "location", "unknown"),
    [(303, "ftp://127.0.0.1/x", 1), (303, "//127.0.0.1:x", 1), (303, "/b", 1), (307, "/b", 0)],
)
async def test_only_a_307_or_308_leaves_a_write_unapplied(
    engine, server, status, location, unknown
):
    server.routes["/a"] = Reply({}, status, {"Location": location})
    run = await engine.run(http("method: POST"))
    assert (run.failure_category, run.unknown_writes) == (Category.SETUP, unknown)


async def test_a_refusal_whose_body_is_broken_is_still_a_refusal(engine, server):
    server.routes["/a"] = Reply(b"plain", 422, {"Content-Encoding": "gzip"})
    run = await engine.run(http("method: POST"))
    assert (run.status, run.unknown_writes) == (Status.FAILED, 0)


async def test_a_tunnel_that_a_proxy_refuses_sent_nothing(engine, server, monkeypatch):
    monkeypatch.setenv("https_proxy", server.url)
    url = server.url.replace("http", "https")
    run = await engine.run(f"steps: [{{id: a, http: {{method: POST, url: '{url}'}}}}]")
    assert (run.status, run.unknown_writes) == (Status.FAILED, 0)
    assert [request.method for request in server.received] == ["CONNECT"] * 3


@pytest.mark.parametrize(("first", "status"), [(HANG_UP, "success"), (Reply({}, 429), "failed")])
async def test_a_delete_that_worked_unheard_is_done(engine, server, first, status):
    server.routes["/a"] = lambda _: first if len(server.received) == 1 else Reply({}, 404)
    assert (await engine.run(http("method: DELETE"))).status == status


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (gzip.compress('["é"]'.encode()), {"Content-Encoding": "X-GZip"}),
        (brotli.compress('["é"]'.encode()), {"Content-Encoding": "br"}),
        ('["é"]'.encode(), {"Content-Encoding": "utf-8"}),
        ('["é"]'.encode("latin-1"), {"Content-Type": "application/json; charset=ISO-8859-1"}),
        ('["é"]'.encode("utf-16"), {"Content-Type": 'application/json; charset="utf-16"'}),
        ('["é"]'.encode(), {"Content-Type": "application/json; charset=ISO-8859-1"}),
    ],
    ids=["x-gzip", "br", "no coding", "latin-1", "utf-16", "mislabelled"],
)
async def test_codings_and_charsets_are_undone(engine, server, body, headers):
    server.routes["/a"] = Reply(body, headers=headers)
    assert await engine.output(await engine.run(http()), "a") == [["é"]]


async def test_a_compression_that_is_not_undone_is_never_passed_on(engine, server):
    server.routes["/a"] = Reply(b"\x1f\x9d\x90", headers={"Content-Encoding": "compress"})
    assert "compressed with compress" in (await engine.run(http())).error


@pytest.mark.parametrize(
    ("body", "sent"), [("body: é", b"\xe9"), ("form: {a: é}", b"a=%E9"), ("body: €", None)]
)
async def test_a_body_is_sent_in_the_charset_that_it_declares(engine, server, body, sent):
    kind = "headers: {content-type: 'text/x; charset=iso-8859-1'}"
    run = await engine.run(http(f"method: POST, {kind}, {body}"))
    assert [request.body for request in server.received] == ([sent] if sent else [])
    assert sent or "which iso8859-1 lacks" in run.error


@pytest.mark.parametrize("kind", ["multipart/form-data", "multipart/related; boundary=x"])
async def test_a_stated_multipart_type_has_the_body_s_boundary(engine, server, kind):
    await engine.run(
        http(f"method: POST, multipart: {{a: b}}, headers: {{Content-Type: '{kind}'}}")
    )
    [request] = server.received
    head = f"Content-Type: {request.header('Content-Type')}\r\n\r\n".encode()
    assert message_from_bytes(head + request.body).get_payload(0).get_payload() == "b"


async def test_a_page_s_cursor_leaves_the_rest_of_the_query_alone(engine, server):
    server.routes["/a"] = lambda request: {
        "more": {"": "x y", "x y": "z"}.get(request.query.get("c", ""))
    }
    await engine.run(
        http('cursor: {param: c, value: "{{ body.more }}"}').replace("/a", "/a?all&q=%E9%20,")
    )
    assert [request.target for request in server.received][1:] == [
        "/a?all&q=%E9%20,&c=x%20y",
        "/a?all&q=%E9%20,&c=z",
    ]


@pytest.fixture
async def sftp(tmp_path):
    async with sftp_server(tmp_path / "sftp") as login:
        yield login, tmp_path / "sftp/files"


async def test_an_sftp_listing_follows_links_and_survives_odd_entries(engine, sftp):
    login, folder = sftp
    (folder / "real").write_text("12345678")
    (folder / "sub").mkdir()
    (folder / os.fsdecode(b"caf\xe9")).touch()
    os.mkfifo(folder / "pipe")
    for name, target in {"link": "real", "to-folder": "sub", "broken": "nothing"}.items():
        (folder / name).symlink_to(target)
    run = await engine.run(f"steps: [{{id: a, sftp: {{{login}, list: '*'}}}}]")
    found = [(file["name"][:3], file["size"]) for file in await engine.output(run, "a")]
    assert found == [("caf", 0), ("lin", 8), ("rea", 8)]


async def test_a_rename_that_worked_unheard_never_costs_the_file(engine, sftp, monkeypatch):
    login, folder = sftp

    def unsupported(*_):
        raise asyncssh.SFTPOpUnsupported("no")

    def unheard(server, old, new, rename=asyncssh.SFTPServer.rename):
        rename(server, old, new)
        if new == b"a.json":
            server.channel.get_connection().abort()

    monkeypatch.setattr(asyncssh.SFTPServer, "posix_rename", unsupported)
    monkeypatch.setattr(asyncssh.SFTPServer, "rename", unheard)
    await engine.run(f"steps: [{{id: a, publish: {{sftp: {{{login}, write: a.json}}}}}}]", input=1)
    assert json.loads((folder / "a.json").read_text()) == [1]


async def test_an_sftp_process_that_hangs_times_out(engine, sftp, monkeypatch):
    async def never(server, _):
        await server.channel.get_connection().wait_closed()

    monkeypatch.setattr(asyncssh.SFTPServer, "realpath", never)
    run = await engine.run(f"steps: [{{id: a, sftp: {{{sftp[0]}, timeout: 300ms, list: '*'}}}}]")
    assert (run.failure_category, "timed out" in run.error) == (Category.EXTERNAL, True)


async def test_a_failed_sftp_upload_leaves_no_draft(engine, sftp):
    login, folder = sftp
    (folder / "a.json/full").mkdir(parents=True)
    run = await engine.run(f"steps: [{{id: a, sftp: {{{login}, write: a.json}}}}]")
    assert (run.status, [*folder.iterdir()]) == (Status.FAILED, [folder / "a.json"])


async def test_the_longest_name_can_be_published(engine, home):
    name = "x" * 250 + ".json"
    await engine.run(f"steps: [{{id: a, publish: {{file: {{write: out/{name}}}}}}}]")
    assert [file.name for file in (home.pipelines / "out").iterdir()] == [name]


async def test_an_object_gets_the_type_of_its_name(engine):
    with s3_server() as (client, login):
        await engine.run(f"steps: [{{id: a, publish: {{s3: {{{login}, write: a.json}}}}}}]")
        assert (
            client.head_object(Bucket="archive", Key="a.json")["ContentType"] == "application/json"
        )


async def test_s3_s_own_time_out_is_tried_again(engine, server):
    slow = Reply(b"<Error><Code>RequestTimeout</Code><Message>Idle</Message></Error>", 400)
    server.routes["/box/a.json"] = lambda _: slow if len(server.received) == 1 else b""
    login = "bucket: box, endpoint: '{{ vars.api }}', access_key: a, secret_key: b, region: r"
    run = await engine.run(f"steps: [{{id: a, s3: {{{login}, write: a.json}}}}]")
    assert (run.status, len(server.received)) == (Status.SUCCESS, 2)
