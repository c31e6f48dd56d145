"""Deliveries to `POST /hooks/NAME`."""

import base64
import hmac
from collections.abc import Mapping
from urllib.parse import parse_qsl

from runglass.engine.digests import digest
from runglass.formats import jsonvalues, media
from runglass.model.errors import InputError
from runglass.model.payloads import JSON_TYPE, Payload
from runglass.model.status import Trigger
from runglass.model.transactions import to_wire
from runglass.runner.launch import enqueue
from runglass.runner.triggers.base import Armed, Surroundings

MAX_FORM_FIELDS = 100_000

_DELIVERY_HEADERS = ("idempotency-key", "webhook-id", "x-github-delivery", "x-shopify-webhook-id")


def has_token(headers: Mapping[str, str], token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(
        to_wire(given.strip()), to_wire(token)
    )


def authenticated(
    around: Surroundings, name: str, headers: Mapping[str, str], body: bytes
) -> Armed | None:
    """The trigger whose token or signature the delivery carries."""
    for armed in around.triggers("webhook"):
        hook = armed.trigger.webhook
        if armed.name != name or hook is None:
            continue
        with around.isolated(f"The webhook of {name}"):
            protection = hook.token or hook.hmac
            secret = protection.text(armed.scope()) if protection else ""
            signature = headers.get(hook.header.lower(), "")
            if secret and (
                has_token(headers, secret) if hook.token else _signed(body, secret, signature)
            ):
                return armed
    return None


async def accept(armed: Armed, headers: Mapping[str, str], body: bytes) -> int:
    """The run's id, once the delivery is on disk. One that is sent twice makes one run."""
    launch = armed.launch(Trigger.WEBHOOK, "A webhook was delivered")
    if body:
        launch.input = _input(body, headers.get("content-type", ""))
    if delivery := next((headers[name] for name in _DELIVERY_HEADERS if headers.get(name)), None):
        launch.uuid = digest(armed.mark("webhook"), delivery, body)
    return await enqueue(armed.around.store, launch)


def _signed(body: bytes, key: str, signature: str) -> bool:
    expected = hmac.digest(to_wire(key), body, "sha256")
    given = to_wire(signature.strip().removeprefix("sha256="))
    as_hex = hmac.compare_digest(given.lower(), expected.hex().encode())
    return as_hex or hmac.compare_digest(given, base64.b64encode(expected))


def _input(body: bytes, media_type: str) -> Payload:
    try:
        jsonvalues.loads(body)
    except InputError:
        if "json" in media.essence(media_type):
            raise
    else:
        return Payload(body, media_type=JSON_TYPE)
    if media.essence(media_type) == "application/x-www-form-urlencoded":
        if body.count(b"&") >= MAX_FORM_FIELDS:
            raise InputError(f"The form has more than {MAX_FORM_FIELDS:,} fields")
        fields = parse_qsl(media.decode(body, media_type), keep_blank_values=True)
        repeated: dict[str, list[str]] = {}
        for name, value in fields:
            repeated.setdefault(name, []).append(value)
        form = {name: values if len(values) > 1 else values[0] for name, values in repeated.items()}
        return Payload(jsonvalues.dumps(form))
    return Payload(
        body, media_type=media_type.encode("ascii", "ignore").decode()[:200] or "text/plain"
    )
