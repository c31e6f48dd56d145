import gzip
import shutil
import socket

import pytest

from tests.capture.jobs import assert_as_received, certificate, executed, installed, python
from tests.support.server import Reply, Server

needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")


@pytest.fixture
def mitmdump(monkeypatch):
    monkeypatch.setenv("RUNGLASS_MITMDUMP", str(installed(".venv-proxy", "mitmdump")))


@needs_curl
@pytest.mark.parametrize("tls", [False, True])
async def test_a_curl_script(store, mitmdump, tls, tmp_path, monkeypatch):
    context, trusted = certificate(tmp_path)
    monkeypatch.setenv("CURL_CA_BUNDLE", str(trusted))
    (tmp_path / "body").write_bytes(bytes(range(256)))
    with Server(context if tls else None) as server:
        server.routes = {
            "/a": Reply(gzip.compress(b"hello\n"), 200, {"Content-Encoding": "gzip"}),
            "/b": Reply(b"down", 503),
        }
        script = f"""
            echo before
            curl -sS --compressed -u me:pw -H 'X-Mixed-Case: 1' '{server.url}/a?x=%20'
            "$@"
            curl -sf --data-binary @{tmp_path}/body {server.url}/b
        """
        job = python(f"import urllib.request as u; u.urlopen('{server.url}/a').read()")
        found = await executed(store, "sh", "-c", script, "sh", *job, flags=["--proxy"], expect=22)
    assert_as_received(found.calls, server)
    assert found.calls[0].response.body.data == b"hello\n"
    assert [line.call or line.message for line in found.lines[:4]] == ["before", 1, "hello", 2]
    assert (found.run.failed_call, found.calls[2].response.body.data) == (3, b"down")


@needs_curl
async def test_a_call_that_would_have_failed_still_fails(store, mitmdump, tmp_path):
    with socket.socket() as unused, Server(certificate(tmp_path)[0]) as untrusted:
        unused.bind(("127.0.0.1", 0))
        script = 'for url; do curl -s "$url" || echo failed; done'
        urls = f"http://127.0.0.1:{unused.getsockname()[1]}", untrusted.url
        found = await executed(store, "sh", "-c", script, "sh", *urls, flags=["--proxy"])
    assert found.process.stdout == "failed\nfailed\n"
    assert [(call.failed, call.response) for call in found.calls] == [(True, None)] * 2
    assert untrusted.received == []


async def test_the_job_runs_without_mitmdump(store, monkeypatch, tmp_path):
    monkeypatch.setenv("RUNGLASS_MITMDUMP", str(tmp_path / "none"))
    found = await executed(store, "echo", "ran", flags=["--proxy"])
    assert found.process.stdout == "ran\n"
    assert "mitmdump was not found" in found.process.stderr
