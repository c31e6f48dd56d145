"""Real clients, in an environment without runglass, against servers on loopback."""

import ast
import gzip
import os
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import zlib
from pathlib import Path

import brotli
import pytest
import zstandard

from runglass.capture import hook
from runglass.capture.hook.scope import harmless
from runglass.model.status import Category, Status
from tests.capture.jobs import (
    assert_as_received,
    certificate,
    executed,
    installed,
    python,
    recorded,
    start,
)
from tests.support.factories import everything_stored
from tests.support.server import HANG_UP, Reply, Server
from tests.support.waiting import until

HTTPX = """
    import {0}
    client = {0}.Client(follow_redirects=True)
    def send(method, url, body=None, headers={{}}):
        response = client.request(method, url, content=body, headers=headers)
        return response.raise_for_status().content
"""
ASYNC = """
    import asyncio
    async def pieces(body):
        for piece in body:
            yield piece
    def send(method, url, body=None, headers={}):
        streamed = hasattr(body, "__next__")
        return asyncio.run(ask(method, url, pieces(body) if streamed else body, headers))
"""
ASYNC_HTTPX = """
    import {0}
    async def ask(method, url, body, headers):
        async with {0}.AsyncClient(follow_redirects=True) as client:
            response = await client.request(method, url, content=body, headers=headers)
            return response.raise_for_status().content
"""
# Each defines send(method, url, body, headers), which raises on an error status.
CLIENTS = {
    "urllib": """
    import gzip, urllib.request
    def send(method, url, body=None, headers={}):
        reply = urllib.request.urlopen(urllib.request.Request(url, body, headers, method=method))
        data = b"".join(iter(lambda: reply.read(1000), b""))
        return gzip.decompress(data) if reply.headers["content-encoding"] else data
    """,
    "requests": """
    import requests
    session = requests.Session()
    def send(method, url, body=None, headers={}):
        response = session.request(method, url, data=body, headers=headers)
        response.raise_for_status()
        return response.content
    """,
    "httpx": HTTPX.format("httpx"),
    "httpx2": HTTPX.format("httpx2"),
    "async httpx": ASYNC + ASYNC_HTTPX.format("httpx"),
    "async httpx2": ASYNC + ASYNC_HTTPX.format("httpx2"),
    "aiohttp": ASYNC
    + """
    import aiohttp
    async def ask(method, url, body, headers):
        async with aiohttp.ClientSession() as session:
            async with session.request(method, url, data=body, headers=headers) as response:
                data = await response.read()
                response.raise_for_status()
                return data
    """,
}
LARGE = bytes(range(256)) * 4000


@pytest.fixture
def clients():
    return installed(".venv-clients", "python")


@pytest.fixture(params=CLIENTS)
def script(request, clients):
    return lambda body: python(
        textwrap.dedent(CLIENTS[request.param]) + textwrap.dedent(body), clients
    )


@pytest.fixture
def secure(tmp_path, monkeypatch):
    context, trusted = certificate(tmp_path)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"):
        monkeypatch.setenv(name, str(trusted))
    with Server(context) as server:
        yield server


@pytest.fixture
def raw_server():
    """Answers one request with the given bytes, and hangs up."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def answer(data):
            with listener.accept()[0] as connection:
                connection.recv(65536)
                connection.sendall(data)

        def serve(data):
            threading.Thread(target=answer, args=(data,), daemon=True).start()
            return f"http://127.0.0.1:{listener.getsockname()[1]}"

        yield serve


def test_the_clients_have_no_runglass(clients, tmp_path):
    assert subprocess.run([clients, "-c", "import runglass"], cwd=tmp_path).returncode == 1


async def test_each_request_is_what_the_server_received(store, script, secure):
    secure.routes = {
        "/orders": Reply(gzip.compress(b'{"n": 1}'), 200, {"Content-Encoding": "gzip"}),
        "/moved": Reply(b"", 302, {"Location": "/large"}),
        "/large": Reply(LARGE),
        "/upload": Reply(b"ok", 201),
        "/refused": Reply({"message": "slow down"}, 429),
    }
    found = await executed(
        store,
        *script(f"""
        url = {secure.url!r}
        print("one")
        secret = {{"Authorization": "Bearer " + "k9".join("abcdef"), "X-Empty": ""}}
        print(send("GET", url + "/orders?q=a%20b", None, secret).decode())
        print(len(send("GET", url + "/moved")))
        send("POST", url + "/upload", bytes(range(256)) * 999, {{"Content-Type": "a/b"}})
        send("PUT", url + "/upload", iter([b"first\\r\\n\\r\\n", b"second"]))
        send("HEAD", url + "/large")
        print("two")
        send("DELETE", url + "/refused")
        """),
        expect=1,
    )
    assert_as_received(found.calls, secure)
    assert [(call.response.status, call.response.body.data) for call in found.calls] == [
        *((200, b'{"n": 1}'), (302, b""), (200, LARGE), (201, b"ok"), (201, b"ok"), (200, b"")),
        (429, b'{"message": "slow down"}'),
    ]
    assert {call.response.body.state for call in found.calls} == {"whole"}
    places = [line.call or line.message for line in found.lines[:11]]
    assert places == ["one", 1, '{"n": 1}', 2, 3, str(len(LARGE)), 4, 5, 6, "two", 7]
    assert (found.run.failed_call, found.run.failure_category) == (7, Category.EXTERNAL)
    assert "429" in found.run.error
    assert "k9".join("abcdef").encode() not in everything_stored(store.home)


async def test_calls_that_go_wrong(store, script, server, raw_server):
    server.routes["/gone"] = HANG_UP
    cut = raw_server(b"HTTP/1.1 200 OK\r\nContent-Length: 9000\r\n\r\nhalf")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"https://127.0.0.1:{unused.getsockname()[1]}/a"
        job = script(f"""
        import contextlib
        for url in ({server.url + "/gone"!r}, {cut!r}):
            with contextlib.suppress(Exception):
                send("POST", url)
        send("POST", {closed!r}, b"lost")
        """)
        found = await executed(store, *job, expect=1)
    hung_up, cut_short, refused = found.calls
    assert all(call.failed and call.error for call in found.calls)
    assert hung_up.response is None
    assert (cut_short.response.status, cut_short.response.body.state) == (200, "cut")
    assert (refused.request.url, refused.response) == (closed, None)
    assert refused.request.body.data == b"lost" or refused.request.body.state == "missing"
    assert found.run.failed_call == 3
    assert "capture/hook" not in found.process.stderr


async def test_a_chunked_response(store, script, raw_server):
    url = raw_server(
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        b"3\r\none\r\n5;x=y\r\n\r\ntwo\r\n0\r\n\r\n"
    )
    [call] = (await executed(store, *script(f"send('GET', {url!r})"))).calls
    assert (call.response.body.data, call.response.body.state) == (b"one\r\ntwo", "whole")


async def test_a_write_is_recorded_though_the_job_is_killed_while_it_waits(store, script, server):
    release = threading.Event()
    server.routes["/pay"] = lambda _: release.wait() and {}
    job = script(f"import os; print(os.getpid()); send('POST', {server.url + '/pay'!r}, b'9')")
    with start(*job) as process:
        pid = int(process.stdout.readline())
        state = Path(f"/proc/{pid}/stat")
        await until(lambda: server.received and state.read_text().split()[2] == "S")
        os.kill(pid, 9)
    release.set()
    found = await recorded(store)
    assert_as_received(found.calls, server)
    assert (found.calls[0].response, found.run.error) == (None, "Killed by SIGKILL")


@pytest.mark.parametrize("tls", [False, True])
async def test_boto3(store, clients, server, secure, tls, monkeypatch):
    server = secure if tls else server
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    denied = b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>"
    server.routes = {"/box/a": Reply(b""), "/box/b": Reply(LARGE), "/box/c": Reply(denied, 403)}
    job = f"""
        import boto3, io
        s3 = boto3.client("s3", "eu-west-1", endpoint_url={server.url!r},
                          aws_access_key_id="test", aws_secret_access_key="test")
        s3.upload_fileobj(io.BytesIO(b"x" * 100_000), "box", "a")
        s3.get_object(Bucket="box", Key="b")["Body"].read()
        s3.get_object(Bucket="box", Key="c")
    """
    found = await executed(store, *python(job, clients), expect=1)
    assert_as_received(found.calls, server)
    assert found.calls[1].response.body.data == LARGE
    assert (found.run.failed_call, found.run.failure_category) == (3, Category.AUTHENTICATION)


async def test_threads_forks_and_subprocesses(store, server):
    job = f"""
        import os, subprocess, sys
        from concurrent.futures import ThreadPoolExecutor
        from http.client import HTTPConnection
        def get(path):
            connection = HTTPConnection({server.url[7:]!r})
            connection.request("GET", f"/{{path}}")
            connection.getresponse().read()
        list(ThreadPoolExecutor(8).map(get, range(40)))
        if os.fork() == 0:
            os.closerange(3, 999)
            get("fork")
            os._exit(0)
        os.wait()
        subprocess.run([sys.executable, "-c",
            "import urllib.request as u; u.urlopen('{server.url}/child')"])
    """
    found = await executed(store, *python(job))
    paths = sorted(call.request.url.rpartition("/")[2] for call in found.calls)
    assert paths == sorted([*map(str, range(40)), "fork", "child"])
    assert found.run.status is Status.SUCCESS


async def test_compressed_responses_are_stored_readable(store, server):
    encoded = {
        "br": brotli.compress(b"text"),
        "zstd": zstandard.compress(b"text"),
        "deflate": zlib.compress(b"text"),
        "gzip": gzip.compress(b"te") + gzip.compress(b"xt"),
    }
    for name, data in encoded.items():
        server.routes[f"/{name}"] = Reply(data, 200, {"Content-Encoding": name})
    job = f"""
        from urllib.request import urlopen
        for name in {list(encoded)}:
            urlopen("{server.url}/" + name).read()
    """
    found = await executed(store, *python(job))
    assert [call.response.body.data for call in found.calls] == [b"text"] * 4


async def test_an_errors_body_is_kept_though_the_job_never_reads_it(store, raw_server):
    url = raw_server(b"HTTP/1.1 500 No\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nwhy\r\n0\r\n\r\n")
    found = await executed(
        store, *python(f"import urllib.request as u; u.urlopen({url!r})"), expect=1
    )
    assert (found.calls[0].response.body.data, found.run.failed_call) == (b"why", 1)


async def test_a_handled_call_is_not_blamed_for_another_error(store, server):
    job = f"""
        import contextlib, urllib.request
        with contextlib.suppress(OSError):
            urllib.request.urlopen("{server.url}/probe")
        1 / 0
    """
    found = await executed(store, *python(job), expect=1)
    assert found.calls[0].failed
    assert found.run.error == "ZeroDivisionError: division by zero"
    assert (found.run.failed_call, found.run.failure_category) == (None, None)


async def test_the_jobs_own_sitecustomize_still_runs(store, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('customised')")
    job = python("import sys; print(sys.path)")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    bare = subprocess.check_output(job, env=os.environ | {"PYTHONPATH": str(tmp_path)}, text=True)
    extend = 'PYTHONPATH="$PYTHONPATH:$0" exec "$@"'
    found = await executed(store, "sh", "-c", extend, tmp_path, *job)
    assert found.process.stdout == bare
    assert bare.startswith("customised")


def test_the_hook_swallows_its_own_errors_but_not_a_signal_handlers():
    def too_slow(*_):
        raise TimeoutError

    with harmless() as attempt:
        raise TimeoutError
    assert isinstance(attempt.error, TimeoutError)
    previous = signal.signal(signal.SIGUSR2, too_slow)
    try:
        with pytest.raises(TimeoutError), harmless():
            signal.raise_signal(signal.SIGUSR2)
    finally:
        signal.signal(signal.SIGUSR2, previous)


def test_the_hook_keeps_to_the_standard_library_and_old_syntax():
    for path in Path(hook.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 7))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and not node.level:
                names = [node.module]
            assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names
