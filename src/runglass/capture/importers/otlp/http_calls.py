"""An HTTP client span as a transaction, which says what the trace did not carry."""

import re

from runglass.capture.importers.otlp import wire
from runglass.capture.importers.otlp.signals import NANOSECONDS, Span, first
from runglass.model.transactions import (
    READ_METHODS,
    Body,
    BodyState,
    Headers,
    Request,
    Response,
    Transaction,
    header,
)

_HOSTS = ("server.address", "http.host", "net.peer.name", "network.peer.address", "net.peer.ip")


def transaction(span: Span) -> Transaction | None:
    found = span.attributes
    method = first(found, "http.request.method_original", "http.request.method", "http.method")
    if span.kind != "client" or not method:
        return None
    url, notes = _url(span)
    headers = _headers(span, "request")
    carried = "only some of the request's headers" if headers else "none of the request's headers"
    notes.insert(0, f"This call comes from a trace, which carried {carried}.")
    agent = first(found, "user_agent.original", "http.user_agent")
    if agent and header(headers, "user-agent") is None:
        headers.append(("User-Agent", agent))
    body = _body(span, "request", likely=method.upper() not in READ_METHODS | {"DELETE"})
    call = Transaction(
        Request(method, url, headers, body),
        span.start // NANOSECONDS,
        duration_ms=(span.end - span.start) / NANOSECONDS,
        attempt=1 + (_number(span, "http.request.resend_count", "http.resend_count") or 0),
        notes=notes,
    )
    if status := _number(span, "http.response.status_code", "http.status_code"):
        reply = _body(span, "response", likely=method != "HEAD" and status not in (204, 304))
        version = first(found, "network.protocol.version", "net.protocol.version", "http.flavor")
        version = f"HTTP/{version}" if version[:1].isdigit() else version
        call.response = Response(status, "", _headers(span, "response"), reply, version)
    if span.failed and (status or 0) < 400:
        call.error = span.error or "failed"
    elif not status:
        call.error = "the trace carried no status"
    call.failed = span.failed or ((status or 0) >= 400 and not span.approved)
    return call


def _number(span: Span, *keys: str) -> int | None:
    digits = re.fullmatch(r"([0-9]{1,9})(?:\.0)?", first(span.attributes, *keys))
    return int(digits[1]) if digits else None


def _url(span: Span) -> tuple[str, list[str]]:
    found = span.attributes
    url = first(found, "url.full", "http.url")
    notes = []
    if "://" not in url:
        host, port = first(found, *_HOSTS), first(found, "server.port", "net.peer.port")
        host = f"[{host}]" if host.count(":") > 1 and "[" not in host else host
        host += f":{port}" if port and not re.search(r":\d+$", host) else ""
        scheme = first(found, "url.scheme", "http.scheme") or ("https" if port == "443" else "http")
        query = first(found, "url.query")
        path = first(found, "url.path") + (f"?{query}" if query else "")
        target = url or first(found, "http.target") or path or "/"
        url = f"{scheme}://{host}{target}" if host else target
        notes.append(
            "The trace did not carry the whole URL, so this one is a guess from its parts."
        )
    if re.search("(?i)redacted", url):
        notes.append("Part of the URL was redacted before the trace was sent.")
    return url, notes


def _headers(span: Span, side: str) -> Headers:
    prefix = f"http.{side}.header."
    given = {
        key.removeprefix(prefix): values
        for key, values in span.attributes.items()
        if key.startswith(prefix)
    }
    # Older instrumentation writes hyphens as underscores. Beside a hyphen, an underscore is real.
    as_sent = any("-" in name for name in given)
    return [
        (name if as_sent else name.replace("_", "-"), wire.text(value))
        for name, values in given.items()
        for value in (values if isinstance(values, list) else [values])
    ]


def _body(span: Span, side: str, *, likely: bool) -> Body:
    size = _number(span, f"http.{side}.body.size", f"http.{side}_content_length")
    text = first(span.attributes, f"http.{side}.body.content", f"http.{side}.body")
    data = text.encode(errors="replace")
    if data and len(data) < (size or 0):
        return Body(data, BodyState.CUT, original_size=size)
    if data or size == 0 or not (size or likely):
        return Body(data)
    return Body(state=BodyState.MISSING, original_size=size)
