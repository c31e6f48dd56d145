"""One call to an outside system.

Text (URLs and headers) that was not UTF-8 on the wire keeps its bytes as surrogate escapes.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from runglass.model.masks import Mask
from runglass.model.runs import RUN_LEVEL

MAX_BODY_BYTES = 256 * 1024 * 1024
READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "LIST"})

Headers = list[tuple[str, str]]


def to_wire(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def from_wire(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def header(headers: Headers, name: str) -> str | None:
    """The first value of a header; `name` is in lower case."""
    return next((value for key, value in headers if key.lower() == name), None)


class BodyState(StrEnum):
    WHOLE = "whole"
    CUT = "cut"
    """Only part of it was recorded."""
    MISSING = "missing"
    """There was one, and it was never recorded."""
    EXPIRED = "expired"


@dataclass(slots=True)
class Body:
    data: bytes = b""
    """A request's bytes as sent; a response's bytes after its content encoding is undone."""
    state: BodyState = BodyState.WHOLE
    size: int = 0
    """The length of the stored bytes, set by the store, also when `data` was not loaded."""
    original_size: int | None = None
    """The full length of a cut or missing body, where known."""


@dataclass(slots=True)
class Request:
    method: str
    url: str
    headers: Headers = field(default_factory=list)
    body: Body = field(default_factory=Body)


@dataclass(slots=True)
class Response:
    status: int
    reason: str = ""
    headers: Headers = field(default_factory=list)
    body: Body = field(default_factory=Body)
    http_version: str = ""


@dataclass(slots=True)
class Transaction:
    request: Request
    started_at: int
    response: Response | None = None
    error: str | None = None
    """Why there is no response, or only part of one."""
    failed: bool = False
    duration_ms: float | None = None
    timings: dict[str, float] = field(default_factory=dict)
    """Milliseconds by phase, in order: `blocked dns connect tls send wait receive`."""
    protocol: str = "http"
    """`http`, or `s3`, `sftp` or `file`, whose methods are LIST, GET, PUT, RENAME and DELETE."""
    step: int = RUN_LEVEL
    attempt: int = 1
    notes: list[str] = field(default_factory=list)
    """What the recording lacks, in sentences, shown with the call and its command."""
    masks: list[Mask] = field(default_factory=list)
    sealed: bytes | None = None
    """The originals of `masks`, in order, readable only with the home's private key."""
    n: int = 0
    """From 1 within its run; the recorder sets it."""

    @property
    def is_write(self) -> bool:
        return self.request.method.upper() not in READ_METHODS


@dataclass(slots=True)
class TransactionRow:
    """What a list shows of a transaction."""

    n: int
    step: int
    started_at: int
    protocol: str
    method: str
    url: str
    status: int | None
    failed: bool
    duration_ms: float | None
    attempt: int
    error: str | None
