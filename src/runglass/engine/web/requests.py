"""From an http step and an item to the request that is to be sent."""

import mimetypes
import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode

import httpx2

from runglass.config.expressions import Scope, Template
from runglass.config.http_step import Http, Part
from runglass.config.pipeline import templates
from runglass.config.sandbox import as_text
from runglass.engine import placement
from runglass.engine.failures import StepError
from runglass.engine.task import Task
from runglass.formats import jsonvalues, media
from runglass.model.payloads import JSON_TYPE
from runglass.model.transactions import MAX_BODY_BYTES, from_wire, to_wire

_ORDINARY_HEADERS = {
    "Accept": b"*/*",
    "Accept-Encoding": b"gzip, deflate",
    "User-Agent": b"runglass",
}


@dataclass(slots=True, frozen=True)
class Draft:
    method: str
    url: httpx2.URL
    headers: dict[str, bytes] = field(default_factory=dict)
    body: bytes = b""
    trusted: bool = True
    """It goes to the origin that the author chose, so it may carry credentials."""

    def with_header(self, name: str, value: bytes) -> "Draft":
        others = {key: kept for key, kept in self.headers.items() if key.lower() != name.lower()}
        return replace(self, headers=others | {name: value})

    def with_query(self, pairs: list[tuple[str, str]]) -> "Draft":
        added = urlencode(pairs, quote_via=quote, errors="surrogateescape").encode()
        query = b"&".join(filter(None, (self.url.query, added)))
        try:
            return replace(self, url=self.url.copy_with(query=query or None))
        except httpx2.InvalidURL as error:
            raise StepError(str(error), "expression", not_applied=True) from None

    def url_with(self, name: str, value: str) -> httpx2.URL:
        """With one parameter replaced, and the others spelled exactly as they were."""
        pairs = self.url.query.decode().split("&")
        kept = "&".join(pair for pair in pairs if unquote_plus(pair.partition("=")[0]) != name)
        without = replace(self, url=self.url.copy_with(query=kept.encode() or None))
        return without.with_query([(name, value)]).url

    def without_query(self, pairs: set[tuple[str, str]]) -> "Draft":
        """The rest stays byte for byte, since it may be signed."""
        pieces = self.url.query.split(b"&")
        kept = [piece for piece in pieces if pairs.isdisjoint(parse_qsl(piece.decode()))]
        return replace(self, url=self.url.copy_with(query=b"&".join(kept) or None))

    def moved_to(self, url: httpx2.URL) -> "Draft":
        """Credentials don't follow a redirect or a link to another origin, and any header of the
        author's may be one."""
        upgraded = self.url.copy_with(scheme="https")
        if _origin(url) in (_origin(self.url), _origin(upgraded)):
            return replace(self, url=url)
        if self.body:
            message = f"Not sending the body on to another origin, {url.scheme}://{url.host}"
            raise StepError(message, "denied")
        return Draft(self.method, url, dict(_ORDINARY_HEADERS), trusted=False)


def draft_request(task: Task, http: Http) -> Draft:
    scope = task.scope
    address, chosen_by_data = placement.url(http.url, scope)
    draft = Draft(http.method, parse_url(address), dict(_ORDINARY_HEADERS))
    if chosen_by_data:
        _check_origin(draft.url, http, scope)
    if http.query:
        draft = draft.with_query(_pairs(http.query, scope))
    for name, template in http.headers.items():
        draft = draft.with_header(name, placement.header_value(name, template.text(scope)))
    stated = next((v for k, v in draft.headers.items() if k.lower() == "content-type"), b"")
    if content := _content(task, http, from_wire(stated)):
        draft = replace(draft, body=content[0]).with_header("Content-Type", to_wire(content[1]))
    if http.idempotency_key and http.is_write:
        name = "Idempotency-Key" if http.idempotency_key is True else http.idempotency_key
        draft = draft.with_header(name, task.idempotency_key.encode())
    return draft


def parse_url(address: str) -> httpx2.URL:
    try:
        url = httpx2.URL(address)
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise StepError(
            f"{address} is not a URL: {error}", "expression", not_applied=True
        ) from None
    if url.scheme not in ("http", "https") or not url.host:
        message = f"{address!r} is not a URL that starts with http:// or https://"
        raise StepError(message, "expression", not_applied=True)
    if not 0 <= (url.port or 0) <= 65535:
        raise StepError(f"{url.port} is not a port", "expression", not_applied=True)
    return url.copy_with(fragment=None)


def resolved(base: httpx2.URL, reference: str) -> httpx2.URL:
    """Where a server's redirect or link leads."""
    try:
        return parse_url(str(base.join(reference)))
    except (httpx2.InvalidURL, ValueError) as error:
        raise StepError(f"The server named {reference!r}, not a URL: {error}", "format") from None


def form_request(url: str, fields: list[tuple[str, str]]) -> Draft:
    draft = Draft("POST", parse_url(url), dict(_ORDINARY_HEADERS), urlencode(fields).encode())
    return draft.with_header("Content-Type", b"application/x-www-form-urlencoded")


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _check_origin(url: httpx2.URL, http: Http, scope: Scope) -> None:
    """An item may give a whole URL, but can't lead credentials to a host of its own choosing."""
    if not http.auth and not any(t.names & {"secrets", "vars"} for t in templates(http)):
        return
    addresses = (str(v) for v in scope["vars"].values() if str(v).startswith(("http:", "https:")))
    if _origin(url) not in {_origin(parse_url(address)) for address in addresses}:
        raise StepError(
            f"An item's URL points to {url.host}, which is not in the pipeline's vars,"
            " so credentials can't be sent there",
            "denied",
        )


def _pairs(template: Template, scope: Scope) -> list[tuple[str, str]]:
    """A list repeats its key, and null leaves it out."""
    values = template.value(scope)
    if not isinstance(values, dict):
        raise StepError(f"{template.source} must give keys and values", "expression")
    return [
        (str(name), as_text(one))
        for name, value in values.items()
        for one in (value if isinstance(value, list) else [value])
        if one is not None
    ]


def _content(task: Task, http: Http, stated: str) -> tuple[bytes, str] | None:
    """The body and its type. A type that the author states decides the charset."""
    scope, charset = task.scope, media.charset(stated)
    try:
        if http.json_:
            data = jsonvalues.dumps(http.json_.value(scope))
            data = data if charset == "utf-8" else data.decode().encode(charset)
            return data, stated or JSON_TYPE
        if http.form:
            pairs = _pairs(http.form, scope)
            encoded = urlencode(pairs, encoding=charset, errors="surrogateescape")
            return encoded.encode(), stated or "application/x-www-form-urlencoded"
        if http.body:
            data = http.body.text(scope).encode(charset, "surrogateescape")
            return data, stated or "text/plain; charset=utf-8"
    except UnicodeEncodeError as error:
        lacking = error.object[error.start]
        raise StepError(f"The body holds {lacking!r}, which {charset} lacks", "format") from None
    if http.multipart:
        parts = [(name, _part(task, part)) for name, part in http.multipart.items()]
        boundary = secrets.token_hex(16)
        kind = stated or "multipart/form-data"
        kind = kind if "boundary=" in kind.lower() else f"{kind}; boundary={boundary}"
        # The encoder finds the boundary only in a form's type.
        as_form = {"Content-Type": "multipart/form-data;" + kind.partition(";")[2]}
        return httpx2.Request("POST", "http://localhost", files=parts, headers=as_form).read(), kind
    return None


def _part(task: Task, part: Part) -> Any:
    filename = part.filename.text(task.scope) if part.filename else None
    if part.value:
        return filename, to_wire(part.value.text(task.scope)), part.type
    assert part.file is not None
    path: Path = task.context.run.definition.folder / task.context.path(part.file, task.scope)
    try:
        if path.stat().st_size > MAX_BODY_BYTES:
            raise StepError(f"{path} is larger than a request may be (256 MiB)", "limit")
        data = path.read_bytes()
    except OSError as error:
        raise StepError(f"Cannot read {path}: {error.strerror}", "not_found") from None
    return filename or path.name, data, part.type or mimetypes.guess_type(path.name)[0]
