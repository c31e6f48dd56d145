"""Why a span failed. The conventions spread that over its status, attributes and events."""

from runglass.capture.importers.otlp import wire
from runglass.capture.importers.otlp.wire import Attributes

EXCEPTION_KEYS = tuple(f"exception.{part}" for part in ("type", "message", "stacktrace", "escaped"))


def exception(details: Attributes) -> str:
    parts = (wire.text(details.get(key)) for key in ("exception.type", "exception.message"))
    return ": ".join(filter(None, parts))


def reason(description: str, attributes: Attributes, thrown: Attributes) -> str:
    """`thrown` is the span's last exception. A description is meant to leave the type out."""
    if thrown and description in ("", wire.text(thrown.get("exception.message"))):
        return exception(thrown)
    message = description or wire.text(attributes.get("error.message"))
    kind = wire.text(attributes.get("error.type"))
    if kind in ("", "_OTHER"):
        return message
    if not message:
        return kind
    # A number is a status code, which the call shows.
    return message if kind.isdigit() or kind.rpartition(".")[2] in message else f"{kind}: {message}"
