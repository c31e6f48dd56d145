"""The response headers that steer a step: Link, Retry-After and Content-Encoding."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx2

from runglass.model import times

# Other words in Content-Encoding are usually a misplaced charset, which every client ignores.
_COMPRESSIONS = ("br", "zstd", "compress", "x-compress", "dcb", "dcz")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_LINK = re.compile(rf'<([^<>]*)>((?:{_QUOTED}|[^",<])*)')
_PARAMETER = re.compile(rf";\s*([^\s=;]+)\s*(?:=\s*({_QUOTED}|[^;]*))?")


def links(headers: httpx2.Headers) -> dict[str, str]:
    """By relation, as RFC 8288 reads them. httpx2 cuts a URL at a semicolon, and drops the
    parameters that follow one with an equals sign in it: either would end paging early."""
    found: dict[str, str] = {}
    for url, rest in _LINK.findall(headers.get("link", "")):
        # The first of a repeated parameter counts.
        given = {name.lower(): value for name, value in reversed(_PARAMETER.findall(rest))}
        if not given.get("anchor", "").strip('" '):  # With one, it is another resource's link.
            for relation in given.get("rel", "").strip("\"' ").lower().split():
                found.setdefault(relation, url.strip())
    return found


def retry_after(headers: httpx2.Headers) -> int | None:
    """In milliseconds. A date is measured by the server's own clock, where it gives one."""
    asked = next(iter(headers.get_list("retry-after")), "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return int(min(float(asked), 1e9) * 1000)
    if (until := _moment(asked)) is None:
        return None
    return max(0, until - (_moment(headers.get("date", "")) or times.now()))


def _moment(text: str) -> int | None:
    try:
        moment = parsedate_to_datetime(text)
        # One of HTTP's three date formats names no zone, and means UTC.
        return times.from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        return None


def respell_gzip(headers: httpx2.Headers) -> None:
    """HTTP still allows its old name, which httpx2 does not know."""
    if "x-gzip" in (codings := _codings(headers, "content-encoding")):
        headers["content-encoding"] = ", ".join(name.removeprefix("x-") for name in codings)


def unknown_coding(headers: httpx2.Headers, client: httpx2.AsyncClient) -> str | None:
    """A compression that the client would not undo. By default it asks for all that it knows."""
    used = (name for name in _codings(headers, "content-encoding") if name in _COMPRESSIONS)
    return next((n for n in used if n not in _codings(client.headers, "accept-encoding")), None)


def _codings(headers: httpx2.Headers, field: str) -> list[str]:
    return [name.lower() for name in headers.get_list(field, split_commas=True)]
