"""A transaction in one line."""

from runglass.formats import words
from runglass.model.transactions import BodyState, Transaction, header


def outcome(call: Transaction) -> str:
    """Such as `POST /invoices → 429`. Never shortened: half a secret could not be masked."""
    request, response = call.request, call.response
    if response is None or (call.error and response.status < 400):
        result = call.error or "no response"
    else:
        result = str(response.status) if call.protocol == "http" else response.reason
    return f"{request.method} {words.call_target(request.url)} → {result}"


def log_message(call: Transaction) -> str:
    message = outcome(call)
    if call.protocol == "http" and call.response and not call.error:
        message = f"{message} {call.response.reason}".rstrip()
    if call.duration_ms is not None and "no answer within" not in (call.error or ""):
        message += f" in {words.duration(call.duration_ms)}"
    for side, sent in (("request", call.request), ("response", call.response)):
        if sent and sent.body.state is BodyState.CUT and sent.body.data and not call.error:
            message += f", {side} body cut at {len(sent.body.data):,} bytes"
    return message if call.attempt == 1 else f"{message} (attempt {call.attempt})"


def remote_words(call: Transaction) -> str | None:
    """What the other system said about a call that it refused."""
    from runglass.formats.remote_errors import remote_message

    if not (call.failed and call.response):
        return None
    return remote_message(call.response.body.data, header(call.response.headers, "content-type"))
