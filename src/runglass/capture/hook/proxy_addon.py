"""A script for mitmdump, in which it sends each flow to the parent as the hook would."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

# mitmdump may be a frozen program, which takes no notice of PYTHONPATH.
if "_runglass_hook" not in sys.modules:
    _package = sys.modules["_runglass_hook"] = ModuleType("_runglass_hook")
    _package.__path__ = [str(Path(__file__).parent)]
_calls = import_module("_runglass_hook.call")
_under_way: dict[str, Any] = {}


def running() -> None:
    server = import_module("mitmproxy.ctx").master.addons.get("proxyserver")
    os.write(1, b"listening %d\n" % server.listen_addrs()[0][1])
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def requestheaders(flow: Any) -> None:
    # Clients add it only because there is a proxy.
    flow.request.headers.pop("Proxy-Connection", None)


def request(flow: Any) -> None:
    if flow.response:
        return  # The proxy's own demand for its password.
    sent = flow.request
    url = _calls.address(sent.scheme, sent.host, sent.port, sent.path)
    call = _under_way[flow.id] = _calls.begin(sent.method, url)
    call.fields["headers"] = _calls.pairs(sent.headers.fields)
    if sent.raw_content is None:
        call.fields["sending"] = True
    else:
        call.sent.add(sent.raw_content)
    call.announce()


def responseheaders(flow: Any) -> None:
    call, answer = _under_way.get(flow.id), flow.response
    if call is None:
        return
    call.answered(answer.status_code, answer.reason, answer.http_version, answer.headers.fields)
    length = answer.headers.get("content-length")
    if length == "0" or answer.status_code in (101, 204, 304) or flow.request.method == "HEAD":
        call.finish(whole=True)
        return
    call.announce()
    if answer.status_code >= 400:
        return  # Held until it is whole, since `curl --fail` hangs up at the head.

    def pass_on(chunk: bytes) -> bytes:
        # The call ends before its last bytes go on, so it is logged before what the job prints.
        call.received.add(chunk)
        if not chunk or str(call.received.size) == length:
            call.finish(whole=True)
        return chunk

    answer.stream = pass_on


def response(flow: Any) -> None:
    with suppress(KeyError):
        call = _under_way.pop(flow.id)
        if flow.response.raw_content is not None:
            call.received.add(flow.response.raw_content)
        call.finish(whole=flow.response.raw_content is not None)


def error(flow: Any) -> None:
    with suppress(KeyError):
        _under_way.pop(flow.id).finish(str(flow.error.msg))
    # Otherwise the job would get the proxy's own 502 page, and might take it for an answer.
    if flow.killable:
        flow.kill()
