"""The parts of a HAR file that are read. Producers leave out, or set to null, nearly any field."""

import re
from typing import Any

from msgspec import Struct, field

from runglass.model.masks import Mask
from runglass.model.transactions import BodyState

PHASES = {
    "blocked": "blocked",
    "dns": "dns",
    "connect": "connect",
    "tls": "ssl",
    "send": "send",
    "wait": "wait",
    "receive": "receive",
}
"""HAR's name for each of our timings. Its `connect` includes its `ssl`; ours does not."""

_NUMBER = re.compile(r"\s*[0-9]+(?:\.[0-9]+)?\s*")


def amount(value: Any, limit: float) -> float | None:
    """HAR writes -1 for what is not known."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value)
    return float(value) if isinstance(value, int | float) and 0 <= value <= limit else None


class _Part(Struct, rename="camel", gc=False):
    pass


class Pair(_Part):
    name: str
    value: str | int | float | bool | list[str] | None = None
    file_name: str | None = None
    content_type: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return "" if self.value is None else str(self.value)


class Content(_Part):
    """A response's `content` or a request's `postData`."""

    mime_type: str | None = None
    text: str | None = None
    encoding: str | None = None
    size: float | None = None
    compression: Any = None
    params: list[Pair] | None = None
    private_encoding: str | None = field(default=None, name="_encoding")
    file: str | None = field(default=None, name="_file")


class HarRequest(_Part):
    method: str
    url: str
    headers: list[Pair | tuple[str, str]] | None = None
    cookies: Any = None
    query_string: Any = None
    post_data: Content | None = None
    body_size: float | None = None


class HarResponse(_Part):
    status: int | None = None
    status_text: str | None = None
    http_version: str | None = None
    headers: list[Pair | tuple[str, str]] | None = None
    content: Content | None = None
    body_size: float | None = None
    error: Any = field(default=None, name="_error")
    failure_text: Any = field(default=None, name="_failureText")


class Extras(_Part, omit_defaults=True):
    """What runglass knows and HAR has no field for, so that an export reads back the same."""

    failed: bool
    masks: list[Mask]
    notes: list[str]
    request_body: tuple[BodyState, int | None]
    response_body: tuple[BodyState, int | None] | None
    url: str | None = None
    """The URL as recorded, where other programs would refuse it."""
    timings: dict[str, float] | None = None
    """As measured. Those of the entry are made to add up to its time."""


class Entry(_Part):
    started_date_time: str
    request: HarRequest
    response: HarResponse | None = None
    time: float | None = None
    timings: dict[str, Any] | None = None
    pageref: str | int | None = None
    from_cache: Any = field(default=None, name="_fromCache")
    extras: Extras | None = field(default=None, name="_runglass")


class Page(_Part):
    id: str | int | None = None
    title: str | None = None


class Log(_Part):
    entries: list[Entry]
    creator: Any = None
    pages: list[Page] | None = None


class Har(_Part):
    log: Log
