import base64
import gzip
import threading
from email.parser import BytesParser

import pytest

from runglass.model.status import Category, Status
from runglass.store import payloads, transactions
from tests.support.factories import everything_stored
from tests.support.server import HANG_UP, Reply, Server


def step(http):
    return f"steps: [{{id: call, http: {{{http}}}}}]"


def in_turn(*replies):
    """A route that gives each reply once, and then the last one again."""
    queue = list(replies)
    return lambda _: queue.pop(0) if len(queue) > 1 else queue[0]


async def test_a_sync_fetches_pages_maps_and_pushes_with_every_digit(engine, server, monkeypatch):
    monkeypatch.setenv("SHOP", "fake/key+1")
    pages = {
        None: b'{"orders": [{"id": 9007199254740993, "total": 19.90}], "next": "/orders?page=2"}',
        "2": b'{"orders": [{"id": "007", "total": 5, "items": [1]}]}',
    }
    server.routes["/orders"] = lambda request: Reply(pages[request.query.get("page")])
    server.routes["/invoices"] = Reply(b'{"ok":  true}', 201, {"Content-Type": "application/json"})
    run = await engine.run("""
        steps:
          - id: fetch
            http:
              url: "{{ vars.api }}/orders"
              auth: {bearer: "{{ secrets.SHOP }}"}
              items: "{{ body.orders }}"
              next: "{{ body.next }}"
          - id: shape
            map: {ref: "{{ item.id }}", total: "{{ item.total }}", n: "{{ item.items | default }}"}
          - id: push
            http: {method: post, url: "{{ vars.api }}/invoices", json: "{{ item }}"}
    """)

    assert (run.status, run.ok_operations, run.transactions) == (Status.SUCCESS, 2, 4)
    assert [request.body for request in server.to("/invoices")] == [
        b'{"ref":9007199254740993,"total":19.90,"n":""}',
        b'{"ref":"007","total":5,"n":[1]}',
    ]
    assert {request.header("Authorization") for request in server.to("/orders")} == {
        "Bearer fake/key+1"
    }
    assert (await engine.store.read(payloads.get, run.id, run.payloads)).data == b'{"ok":  true}'
    assert b"fake" not in everything_stored(engine.home)
    log = await engine.log(run)
    for said in ("Preparing job", "a bearer token (SHOP)", "push started with 2 items", "→ 201"):
        assert said in log
    recorded = await engine.store.read(transactions.get, run.id, 3)
    assert recorded.request.headers == server.to("/invoices")[0].headers
    assert {"send", "wait"} <= recorded.timings.keys()


@pytest.mark.parametrize(
    ("http", "target", "content_type", "body"),
    [
        (
            "query: {q: '{{ item.text }}', n: [1, 2], no: null}",
            "/a?q=a%26b%20%2F%C3%A9&n=1&n=2",
            None,
            b"",
        ),
        (
            "form: {q: '{{ item.text }}'}",
            "/a",
            "application/x-www-form-urlencoded",
            b"q=a%26b+%2F%C3%A9",
        ),
        (
            "body: '<q>{{ item.text }}', headers: {content-type: text/xml}",
            "/a",
            "text/xml",
            "<q>a&b /é".encode(),
        ),
    ],
)
async def test_queries_and_bodies(engine, server, http, target, content_type, body):
    server.routes["/a"] = {}
    await engine.run(
        step(f"method: PUT, url: '{{{{ vars.api }}}}/a', {http}"), input={"text": "a&b /é"}
    )
    (request,) = server.received
    assert (request.target, request.header("Content-Type"), request.body) == (
        target,
        content_type,
        body,
    )


async def test_multipart_sends_fields_and_files(engine, server):
    server.routes["/a"] = {}
    (engine.home.pipelines / "scan.bin").write_bytes(b"\0\xff")
    await engine.run(
        step("method: POST, url: '{{ vars.api }}/a', multipart: {n: 7, f: {file: scan.bin}}")
    )
    (request,) = server.received
    head = f"Content-Type: {request.header('Content-Type')}\r\n\r\n".encode()
    parts = BytesParser().parsebytes(head + request.body).get_payload()
    assert [(p.get_filename(), p.get_payload(decode=True)) for p in parts] == [
        (None, b"7"),
        ("scan.bin", b"\0\xff"),
    ]


@pytest.mark.parametrize(
    ("auth", "header", "value", "query"),
    [
        (
            "basic: {username: me, password: hunter22}",
            "Authorization",
            "Basic bWU6aHVudGVyMjI=",
            {},
        ),
        ("api_key: {header: X-Shop, value: hunter22}", "X-Shop", "hunter22", {}),
        ("api_key: {query: k, value: hunter22}", "Authorization", None, {"k": "hunter22"}),
    ],
)
async def test_credentials_are_sent_and_masked_even_if_typed_in(
    engine, server, auth, header, value, query
):
    server.routes["/a"] = {}
    run = await engine.run(step(f"url: '{{{{ vars.api }}}}/a', auth: {{{auth}}}"))
    assert run.status is Status.SUCCESS
    assert (server.received[0].header(header), server.received[0].query) == (value, query)
    stored = everything_stored(engine.home)
    assert b"hunter22" not in stored and b"bWU6aHVudGVyMjI" not in stored


OAUTH = step(
    "url: '{{ vars.api }}/a',"
    " auth: {oauth2: {token_url: '{{ vars.api }}/token', client_id: me, client_secret: hunter22}}"
)


async def test_an_expired_token_is_renewed_once(engine, server):
    server.routes["/token"] = in_turn(
        {"access_token": "stale-token"}, {"access_token": "fresh-token"}
    )
    server.routes["/a"] = lambda r: Reply({}, 200 if "fresh" in r.header("Authorization") else 401)
    run = await engine.run(OAUTH)
    assert run.status is Status.SUCCESS
    assert [call.status for call in await engine.calls(run)] == [200, 401, 200, 200]
    assert (
        server.received[0].header("Authorization")
        == f"Basic {base64.b64encode(b'me:hunter22').decode()}"
    )
    assert b"-token" not in everything_stored(engine.home)


async def test_a_refused_token_request_is_tried_twice(engine, server):
    server.routes["/token"] = Reply({"error": "invalid_client"}, 401)
    run = await engine.run(OAUTH)
    assert (run.failure_category, len(server.received)) == (Category.AUTHENTICATION, 2)


@pytest.mark.parametrize(
    ("reply", "category", "calls", "waits", "error"),
    [
        (Reply({"message": "bad ref"}, 400), Category.SETUP, 1, [], "GET /a → 400: bad ref"),
        (Reply(b"", 401), Category.SETUP, 1, [], "GET /a → 401"),
        (Reply(b"", 503), Category.EXTERNAL, 3, [1, 2], "GET /a → 503"),
        (Reply(b"", 429, {"Retry-After": "7"}), Category.EXTERNAL, 3, [7, 7], "GET /a → 429"),
        (Reply(b"", 429, {"Retry-After": "86400"}), Category.EXTERNAL, 1, [], "GET /a → 429"),
        (HANG_UP, Category.EXTERNAL, 3, [1, 2], "GET /a → Server disconnected"),
    ],
)
async def test_failures_are_tried_again_by_category(
    engine, server, reply, category, calls, waits, error
):
    server.routes["/a"] = reply
    run = await engine.run(step("url: '{{ vars.api }}/a'"))
    assert (run.status, run.failure_category, run.failed_call) == (Status.FAILED, category, calls)
    assert run.error.startswith(error)
    assert engine.clock.waits == waits
    assert [call.attempt for call in await engine.calls(run)] == list(range(1, calls + 1))
    assert ("Attempt 2 of 3" in await engine.log(run)) == (calls > 1)
    assert run.attempt == calls


async def test_a_refused_connection_and_a_time_out_are_named(engine, server):
    with Server() as closed:
        pass
    run = await engine.run(step(f"url: '{closed.url}/a'"))
    assert (run.error, run.transactions) == ("GET /a → connection refused", 3)
    release = threading.Event()
    server.routes["/slow"] = lambda _: release.wait()
    run = await engine.run(step("url: '{{ vars.api }}/slow', timeout: 30ms"))
    release.set()
    assert run.error == "GET /slow → no answer within 30 ms"


async def test_accepted_statuses_and_compressed_replies(engine, server):
    server.routes["/a"] = Reply(gzip.compress(b'{"gone": true}'), 404, {"Content-Encoding": "gzip"})
    run = await engine.run(step("url: '{{ vars.api }}/a', accept: [2xx, 404]"))
    assert await engine.output(run, "call") == [{"gone": True}]


@pytest.mark.parametrize(
    "paging", ["next: link", "cursor: {param: after, value: '{{ body.after }}'}"]
)
async def test_link_and_cursor_pages(engine, server, paging):
    def page(request):
        n = int(request.query.get("after", 0))
        if n == 2:
            return {"rows": [n]}
        return Reply(
            {"rows": [n], "after": n + 1}, 200, {"Link": f'</a?after={n + 1}>; rel="next"'}
        )

    server.routes["/a"] = page
    run = await engine.run(
        step(f"url: '{{{{ vars.api }}}}/a', items: '{{{{ body.rows }}}}', {paging}")
    )
    assert await engine.output(run, "call") == [0, 1, 2]


async def test_pages_that_go_round_are_refused(engine, server):
    server.routes["/a"] = {"next": "/a"}
    run = await engine.run(step("url: '{{ vars.api }}/a', next: '{{ body.next }}'"))
    assert (run.error, run.transactions) == ("Page 1 leads back to an earlier page", 1)


@pytest.mark.parametrize("by_redirect", [True, False])
async def test_credentials_stay_with_their_origin(engine, server, by_redirect):
    with Server() as other:
        other.routes["/b"] = {}
        onward = {"Location": f"{other.url}/b", "Set-Cookie": "a=b"}
        server.routes["/a"] = Reply({"next": f"{other.url}/b"}, 302 if by_redirect else 200, onward)
        run = await engine.run(
            step(
                "url: '{{ vars.api }}/a', next: '{{ body.next }}',"
                " auth: {bearer: hunter22}, headers: {X-Mine: x}"
            )
        )
    assert (run.status, run.transactions) == (Status.SUCCESS, 2)
    assert [other.received[0].header(name) for name in ("Authorization", "X-Mine", "Cookie")] == [
        None
    ] * 3


@pytest.mark.parametrize(
    "url", ["{{ vars.api }}/a/{{ item.v }}", "{{ vars.api ~ ''/a/'' ~ item.v }}"]
)
async def test_data_is_escaped_in_a_url(engine, server, url):
    await engine.run(step(f"url: '{url}'"), input={"v": "../x?y=1#z"})
    assert server.received[0].target == "/a/..%2Fx%3Fy%3D1%23z"


@pytest.mark.parametrize(
    ("http", "value", "error"),
    [
        ("url: '{{ vars.api }}/a/{{ item.v }}'", "..", "would address something else"),
        ("url: '{{ vars.api }}/a/{{ item.v }}'", None, "would address something else"),
        ("url: '{{ vars.api }}{{ item.v }}'", "1/a", "can't choose the host"),
        (
            "url: '{{ item.v }}', auth: {bearer: hunter22}",
            "http://127.0.0.1:9/",
            "not in the pipeline's vars",
        ),
        ("url: '{{ vars.api }}/a', headers: {X: '{{ item.v }}'}", "a\r\nY: b", "line break"),
    ],
)
async def test_data_cannot_steer_a_request(engine, server, http, value, error):
    run = await engine.run(step(http), input={"v": value})
    assert error in run.error
    assert run.transactions == 0


EACH = """
    steps:
      - {id: list, map: "{{ range(12) }}", items: "{{ body }}"}
      - {id: call, http: {url: "{{ vars.api }}/a", %s}}
"""


async def test_parallel_calls_reach_their_bound_and_keep_within_it(engine, server):
    barrier, lock, open_now, seen = threading.Barrier(3), threading.Lock(), set(), []

    def meet(request):
        with lock:
            open_now.add(id(request))
            seen.append(len(open_now))
        barrier.wait()
        with lock:
            open_now.remove(id(request))
        return {}

    server.routes["/a"] = meet
    run = await engine.run(EACH % "parallel: 3")
    assert (run.ok_operations, max(seen)) == (12, 3)


async def test_a_rate_spaces_the_calls(engine, server):
    server.routes["/a"] = {}
    run = await engine.run(EACH % "rate: 1/m")
    assert len(engine.clock.waits) == 11
    assert run.duration_ms >= 11 * 60_000 - 11
