"""The command that repeats a recorded call, byte for byte."""

import re

from runglass.formats import shell
from runglass.formats.commands import Command, Draft, Masked
from runglass.formats.display import plain
from runglass.formats.file_commands import file_command
from runglass.formats.shell import Piece, Variable, word
from runglass.formats.words import shorten
from runglass.model.errors import InputError
from runglass.model.transactions import BodyState, Transaction, from_wire, header

__all__ = ["Command", "command_for"]

_MAX_INLINE_BYTES = 2000
_EXPECT_FROM_BYTES = 1024
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_URL = re.compile(
    rb"(?P<scheme>https?://)?(?(scheme)(?P<user>[^/?#]*@)?)(?P<host>[^/?#]+)(?P<target>[^#]*)",
    re.IGNORECASE,
)
_UNSENDABLE_IN_URL = re.compile(rb"[\x00-\x20\x7f]")


def command_for(transaction: Transaction) -> Command:
    """Each of the transaction's masks becomes a shell variable; with none, the command is exact."""
    draft = Draft(transaction)
    if transaction.protocol != "http":
        return file_command(draft)
    method = draft.request.method
    if not _TOKEN.fullmatch(method):
        raise InputError(f"curl cannot send the method {shorten(method, 40)!r}")
    first, options, implied_host = _address(draft)
    body = _body(draft)
    has_data = body is not None
    if method == "HEAD":
        options.append("--head")
    elif method != "GET" or has_data:
        options.append(f"-X {method if method.isalpha() else word(method.encode())}")
    options += _headers(draft, implied_host, has_data)
    options += _defaults_off(draft, body)
    pipe = ""
    if body is not None:
        pieces = draft.pieces(body)
        if len(body.data) <= _MAX_INLINE_BYTES and from_wire(body.data).isprintable():
            options.append(f"--data-raw {word(*pieces)}")
        else:
            pipe = f"{shell.writer(pieces)} |\n"
            options.append("--data-binary @-")
    # -q leaves ~/.curlrc unread, and works only as the first argument. -sS shows errors,
    # and no progress meter.
    return draft.finish(pipe + shell.continued([f"curl -q -sS {first}", *options]), simple=not pipe)


def _address(draft: Draft) -> tuple[str, list[str], bytes | None]:
    """The URL argument, the options that keep it as it is, and the Host that curl would send."""
    url = draft.url()
    parts = _URL.match(url.data)
    wholly_secret = bool(url.masks) and url.masks[0].start == 0
    if not parts or not (parts["scheme"] or wholly_secret):
        shown = plain(shorten(draft.request.url, 60))
        raise InputError(f"There is no curl command for {shown}: it is not an HTTP or HTTPS URL")
    if parts["user"] and header(draft.request.headers, "authorization") is None:
        draft.notes.append("The credentials in the URL are left out, as none were seen being sent.")
    scheme, host = parts["scheme"] or b"", url[slice(*parts.span("host"))]
    origin = [scheme, *_sendable(draft, host)]
    target = _sendable(draft, url[slice(*parts.span("target"))])
    options = []
    curl_would_tidy = not parts["target"].isascii() or parts["target"].endswith(b"?")
    if curl_would_tidy and not wholly_secret:
        slash = b"" if parts["target"].startswith(b"/") else b"/"
        options.append(f"--request-target {word(slash, *target)}")
        target = []
    address = [*origin, *target]
    unknown = any(isinstance(piece, Variable) and not piece.is_encoded for piece in address)
    if unknown or re.search(rb"[\[\]{}]", parts[0]):
        options.append("--globoff")
    if unknown or re.search(rb"(?i)/(?:\.|%2e){1,2}(?:[/?]|$)", parts["target"]):
        options.append("--path-as-is")
    response = draft.transaction.response
    if scheme.lower() == b"https://" and response and response.http_version.upper()[:6] == "HTTP/1":
        options.append("--http1.1")
    first = word(*address)
    if wholly_secret:
        return f"--proto '=http,https' --url {first}", options, None
    is_tidy = re.fullmatch(rb"[a-z0-9.-]+(?::(?!80$|443$)[1-9]\d*)?", host.data)
    return first, options, host.data if is_tidy and not host.masks else None


def _sendable(draft: Draft, part: Masked) -> list[Piece]:
    if _UNSENDABLE_IN_URL.search(part.data):
        draft.notes.append("Spaces and control characters in the URL are percent-encoded.")
    return [
        _UNSENDABLE_IN_URL.sub(lambda found: b"%%%02X" % found[0][0], piece)
        if isinstance(piece, bytes)
        else piece
        for piece in draft.pieces(part)
    ]


def _body(draft: Draft) -> Masked | None:
    request = draft.request
    body = draft.body()
    if fault := draft.body_fault():
        sent = "only that part" if body.data and request.body.state is BodyState.CUT else "none"
        draft.notes.append(f"{fault}, so this sends {sent}.")
        if sent == "none":
            return None
    elif not body.data and (header(request.headers, "content-length") or "").strip("0 "):
        draft.notes.append("The body was never recorded, so this sends none.")
    if request.method == "HEAD":
        if body.data:
            draft.notes.append("curl cannot send a body with HEAD, so it is left out.")
        return None
    return body if body.data or _is_chunked(draft) else None


def _is_chunked(draft: Draft) -> bool:
    return "chunked" in (header(draft.request.headers, "transfer-encoding") or "").lower()


def _headers(draft: Draft, implied_host: bytes | None, has_data: bool) -> list[str]:
    options = []
    for index, (name, _) in enumerate(draft.request.headers):
        value, key = draft.header(index), name.lower()
        if name.startswith(":") or (key == "host" and value.data == implied_host):
            continue
        if not _TOKEN.fullmatch(name) or re.search(rb"[\r\n\0]", value.data):
            shown = plain(shorten(name, 40))
            draft.notes.append(f"The header {shown} is left out, as it is not valid in HTTP.")
        elif key == "content-length":
            if not has_data:  # otherwise curl counts what it really sends
                options.append(f"-H '{name}: 0'")
        elif key == "transfer-encoding" and not has_data:
            continue
        elif value.data.strip():
            # The proxy's credentials were never meant for the server.
            option = "--proxy-header" if key == "proxy-authorization" else "-H"
            options.append(f"{option} {word(name.encode(), b': ', *draft.pieces(value))}")
        else:
            options.append(f"-H {word(name.encode(), b';')}")
    return options


def _defaults_off(draft: Draft, body: Masked | None) -> list[str]:
    """Options that keep curl from adding headers of its own."""
    added = ["Accept", "User-Agent"]
    if body is not None:
        added.append("Content-Type")
        if len(body.data) > _EXPECT_FROM_BYTES or _is_chunked(draft):
            added.append("Expect")
    sent = {
        name.lower(): value
        for name, value in draft.request.headers
        if not re.search(r"[\r\n\0]", value)
    }
    options = [f"-H '{name}:'" for name in added if name.lower() not in sent]
    if sent.get("accept-encoding", "").strip().lower() not in ("", "identity"):
        options.append("--compressed")
    return options
