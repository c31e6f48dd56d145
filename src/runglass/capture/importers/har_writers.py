"""What a HAR file's entries mean, given the program that wrote it."""

from runglass.capture.importers.har_format import Entry, Log
from runglass.model.transactions import Headers, Transaction

_CHROME = "WebInspector"
"""Also Edge, Brave and the others that share its developer tools."""
_FIREFOX = "Firefox"
_TLS_APART = (_FIREFOX, "mitmproxy")
_CREDENTIALS = ("authorization", "cookie")
_SANITISED = (
    "By default Chrome leaves Authorization and Cookie out of a HAR file. This one has neither."
)
_CACHED = "The browser answered this from its cache, and sent no request."


class Writer:
    def __init__(self, log: Log) -> None:
        self._name = log.creator.get("name") if isinstance(log.creator, dict) else None
        self._sanitised = self._name == _CHROME and not any(map(_has_credentials, log.entries))

    @property
    def connect_includes_tls(self) -> bool:
        """As HAR asks."""
        return self._name not in _TLS_APART

    def amend(self, call: Transaction, entry: Entry) -> None:
        if entry.from_cache in ("memory", "disk"):
            call.notes.append(_CACHED)
        if self._sanitised and call.request.url.startswith(("http", "ws")):
            call.notes.append(_SANITISED)
        if self._name == _FIREFOX:
            _drop_part_headers(call.request.headers, call.request.body.data)


def _has_credentials(entry: Entry) -> bool:
    return bool(entry.request.cookies) or any(
        (pair[0] if isinstance(pair, tuple) else pair.name).lower() in _CREDENTIALS
        for pair in entry.request.headers or ()
    )


def _drop_part_headers(headers: Headers, body: bytes) -> None:
    """Firefox adds those of a multipart body's first part, if its boundary has no leading dash."""
    end = body.find(b"\r\n\r\n")
    if end < 0 or not body.startswith(b"--") or body.startswith(b"---"):
        return
    lines = (line.partition(":") for line in body[:end].decode(errors="replace").split("\r\n"))
    added = [(name.strip(), value.strip()) for name, colon, value in lines if colon]
    if added and [(name, value.strip()) for name, value in headers[-len(added) :]] == added:
        del headers[-len(added) :]
