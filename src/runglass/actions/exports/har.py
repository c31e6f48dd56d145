"""A run's HTTP calls as HAR 1.2, with a page for each step."""

import base64
import re
import string
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any
from urllib.parse import parse_qsl, quote

from runglass.actions.exports.lines import json_line
from runglass.capture.importers.har_format import PHASES, Extras
from runglass.formats import media, words
from runglass.model import times
from runglass.model.runs import Run
from runglass.model.transactions import (
    Body,
    BodyState,
    Headers,
    Request,
    Response,
    Transaction,
    header,
    to_wire,
)
from runglass.store import runs, transactions
from runglass.store.sql import Sql

_HOST = re.compile(
    r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:.]+\])(?::\d{1,5})?", re.ASCII
)
_SCHEMES = ("http", "https", "ws", "wss")
_NO_HOST = "unknown.invalid"
_REQUIRED_PHASES = ("send", "wait", "receive")
_COMMENTS = {
    BodyState.CUT: "Only part of this body was recorded.",
    BodyState.MISSING: "This body was never recorded.",
    BodyState.EXPIRED: "This body has expired.",
}


def pieces(sql: Sql, run: Run) -> Iterator[bytes]:
    creator = {"name": "runglass", "version": version("runglass")}
    yield b'{"log":{"version":"1.2","creator":%b,"entries":[\n' % json_line(creator).strip()
    steps = {step.number: step.name for step in runs.steps(sql, run)}
    pages: dict[int, int] = {}
    left_out = 0
    for n in range(1, run.transactions + 1):
        call = transactions.get(sql, run.id, n)
        if call.protocol == "http":
            yield (b"," if pages else b"") + json_line(_entry(call))
            pages.setdefault(call.step, call.started_at)
        else:
            left_out += 1
    comment = f"Run {run.id}, {run.name}. Secrets are masked."
    if left_out:
        comment += f" Left out: {words.count(left_out, 'call')} not made over HTTP."
    listed = [
        {
            "id": f"step_{step}",
            "title": steps.get(step, run.name),
            "startedDateTime": times.iso(started),
            "pageTimings": {},
        }
        for step, started in pages.items()
    ]
    yield b'],"pages":%b,"comment":%b}}\n' % (json_line(listed).strip(), json_line(comment).strip())


def _entry(call: Transaction) -> dict[str, Any]:
    request, response = call.request, call.response
    http_version = (response and response.http_version) or "HTTP/1.1"
    url = _readable_url(request.url)
    return {
        "pageref": f"step_{call.step}",
        "startedDateTime": times.iso(call.started_at),
        "time": call.duration_ms or 0,
        "request": _request(request, url, http_version),
        "response": _response(response or Response(0), http_version, call.error),
        "cache": {},
        "timings": _timings(call),
        "_runglass": Extras(
            call.failed,
            call.masks,
            call.notes,
            (request.body.state, request.body.original_size),
            (response.body.state, response.body.original_size) if response else None,
            None if url == request.url else request.url,
            call.timings,
        ),
    }


def _readable_url(url: str) -> str:
    """mitmproxy refuses a whole file for one URL that has a marker in it, or no host."""
    scheme = url.partition("://")[0].lower()
    host, target = _ascii_host(words.host(url)), words.call_target(url)
    if scheme not in _SCHEMES or not _HOST.fullmatch(host):
        scheme, host, target = "http", _NO_HOST, f"/{url.lstrip('/')}"
    return f"{scheme}://{host}{quote(to_wire(target), safe=string.punctuation)}"


def _ascii_host(host: str) -> str:
    """An international name as it is sent. One that holds a marker stays unusable."""
    name, colon, port = host.partition(":")
    if name.isascii() or not re.fullmatch(r"[\w.-]+", name):
        return host
    try:
        return name.encode("idna").decode() + colon + port
    except UnicodeError:
        return host


def _request(request: Request, url: str, http_version: str) -> dict[str, Any]:
    query = request.url.partition("#")[0].partition("?")[2]
    posted = {"postData": _content(request)} if request.body != Body() else {}
    return {
        "method": request.method,
        "url": url,
        "queryString": _pairs(parse_qsl(query, keep_blank_values=True)),
        **_message(request, http_version),
        **posted,
    }


def _response(response: Response, http_version: str, error: str | None) -> dict[str, Any]:
    size = response.body.original_size or len(response.body.data)
    return {
        "status": response.status,
        "statusText": response.reason,
        **_message(response, http_version),
        "content": {"size": size, **_content(response)},
        "redirectURL": header(response.headers, "location") or "",
        **({"_error": error} if error else {}),
    }


def _message(message: Request | Response, http_version: str) -> dict[str, Any]:
    body = message.body
    size = len(body.data) if body.state is BodyState.WHOLE else body.original_size or -1
    if isinstance(message, Response) and header(message.headers, "content-encoding"):
        # It is the size as received, and the body was recorded decoded.
        length = header(message.headers, "content-length") or ""
        size = int(length) if re.fullmatch("[0-9]{1,15}", length) else -1
    return {
        "httpVersion": http_version,
        "headers": _pairs(message.headers),
        "cookies": [],  # Their headers are masked whole.
        "headersSize": -1,
        "bodySize": size,
    }


def _content(message: Request | Response) -> dict[str, str]:
    data, media_type = message.body.data, header(message.headers, "content-type") or ""
    content = {"mimeType": media_type}
    text = data.decode(errors="replace")
    # Readers turn text back into bytes by the declared charset.
    if text.encode(media.charset(media_type), "replace") == data:
        content["text"] = text
    else:
        # Only a response's content has this field, and one of our own must start with _.
        key = "encoding" if isinstance(message, Response) else "_encoding"
        content |= {"text": base64.b64encode(data).decode(), key: "base64"}
    if comment := _COMMENTS.get(message.body.state):
        content["comment"] = comment
    return content


def _pairs(pairs: Headers) -> list[dict[str, str]]:
    return [{"name": _unicode(name), "value": _unicode(value)} for name, value in pairs]


def _unicode(text: str) -> str:
    """HAR cannot hold a byte that is not UTF-8. One `?` for each keeps the masks in place."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _timings(call: Transaction) -> dict[str, float]:
    """HAR wants them to add up to the entry's time, so what was not measured counts as blocked."""
    total = call.duration_ms or 0
    known = {phase: ms for phase, ms in call.timings.items() if phase in PHASES} or {"wait": total}
    measured = sum(known.values())
    if measured > total:
        known = {phase: round(ms * total / measured, 3) for phase, ms in known.items()}
    elif rest := round(total - measured, 3):
        known["blocked"] = known.get("blocked", 0) + rest
    timings = {
        name: known.get(phase, 0 if phase in _REQUIRED_PHASES else -1)
        for phase, name in PHASES.items()
    }
    if "tls" in known:
        timings["connect"] = known.get("connect", 0) + known["tls"]
    return timings
