"""Passwords that a fixed phrase gives away: in SQL, a `.netrc` file or a Go connection string."""

from collections.abc import Iterator

from runglass.record.patterns import INNER_QUOTE, compiled

_LOOK_BACK = 320
_LOOK_AHEAD = 4096
_LITERAL = (
    rb"""(?x:[en]?'(?P<single>(?:[^'"\\\n]|''|\\.|%b)*+)
    | \\["'](?P<nested>[^"'\\\n]++)\\["'] | "(?P<double>[^\s",:}\]][^"\n]*+)")"""
    % INNER_QUOTE
)
_IDENTIFIED = (
    rb"""(?x)identified\s++(?:(?:with|via)\s++['`]?\w++['`]?\s++)?(?:by|as|using)\s++
    (?:password\s++|values\s++)?(?:%b|(?P<bare>(?!password\b|random\b)[\w$\#!@]++))"""
    % _LITERAL
)
_SQL_PASSWORD = rb"password(?:\s*+[(=])?\s*+(?=[en]?'|\\')%b" % _LITERAL
_ACCOUNT_STATEMENT = rb"""(?x)\b(?:grant\s[^;]*\sto\s | set\s+password\b
    | (?:create|alter)\s+(?:or\s+replace\s+)?(?:user|role|login|database\s+link)\b)[^;]*\Z"""
_BEFORE_SQL_PASSWORD = (b"with ", b"encrypted ")
_GAP = rb"(?:\s|\\[nrt])"
_NETRC_ENTRY = rb"""(?x)(?: machine GAP++ WORD GAP++ (?:(?:login|account) GAP++ WORD GAP++){1,2}
    | machine GAP++ (?=[\w-]++\.\w) WORD GAP++
    | (?m:^)[ \t]*+ default GAP++ login GAP++ (?!and\s|or\s) WORD GAP++ )\Z""".replace(
    b"GAP", _GAP
).replace(b"WORD", rb"[^\s\\]++")
_NETRC_PASSWORD = rb"""(?x)password[ \t]++
    (?:"(?P<double>[^\s",:}\]](?:[^"\\\n]|\\.)*+)"
    | (?P<bare>(?:[^\s"'\\]|\\[^\snrt"]|["'](?=\w))++))"""
# An entry's lines may come one by one. Alone, the line must not read as "password changed".
_NETRC_LINE = rb"password[ \t]++(?=\S*?[\d_$%&*+/@^~])\S{6,}+[ \t\r]*+(?:\n|\Z)"
_GO_NETWORKS = (b"@tcp", b"@tcp4", b"@tcp6", b"@unix", b"@cloudsql")
_GO_PASSWORD = rb"""(?s)(?:.*[\s"'`])?+[^:]*+(?:://[^:]*+)?+:(?P<password>.+)"""


def passwords(data: bytes, folded: bytes) -> Iterator[tuple[int, int]]:
    """The start and end of each. `folded` is the data in lower case."""
    for keyword, read in ((b"identified ", _identified), (b"password", _after_password)):
        at = folded.find(keyword)
        while at >= 0:
            if span := read(data, folded, at):
                yield span
            at = folded.find(keyword, span[1] if span else at + 1)
    if b"@" in data:
        yield from _in_go_addresses(data)


def _identified(data: bytes, folded: bytes, at: int) -> tuple[int, int] | None:
    match = compiled(_IDENTIFIED).match(folded, at, at + _LOOK_AHEAD)
    if not match or not match.lastgroup:
        return None
    shouted = data.startswith(b"IDENTIFIED", at) and match.lastgroup != "bare"
    # Prose says "identified by 'id'" too.
    return match.span(match.lastgroup) if shouted or _in_account_statement(folded, at) else None


def _after_password(data: bytes, folded: bytes, at: int) -> tuple[int, int] | None:
    limit = at + _LOOK_AHEAD
    if match := compiled(_SQL_PASSWORD).match(folded, at, limit):
        if (
            data.startswith(b"PASSWORD", at)
            or folded.endswith(_BEFORE_SQL_PASSWORD, 0, at)
            or _in_account_statement(folded, at)
        ):
            return match.span(match.lastgroup or 0)
    elif (match := compiled(_NETRC_PASSWORD).match(data, at, limit)) and _in_netrc(data, at):
        return match.span(match.lastgroup or 0)
    return None


def _in_account_statement(folded: bytes, at: int) -> bool:
    return bool(compiled(_ACCOUNT_STATEMENT).search(folded, max(0, at - _LOOK_BACK), at))


def _in_netrc(data: bytes, at: int) -> bool:
    start = max(0, at - _LOOK_BACK)
    before = data[start:at]
    if (b"machine" in before or b"default" in before) and compiled(_NETRC_ENTRY).search(
        data, start, at
    ):
        return True
    begins_line = before.rstrip(b" \t")[-1:] in (b"", b"\n")
    return begins_line and bool(compiled(_NETRC_LINE).match(data, at, at + _LOOK_BACK))


def _in_go_addresses(data: bytes) -> Iterator[tuple[int, int]]:
    """As in `user:password@tcp(host)/database`, which is read from its `)/` backwards."""
    previous = 0
    while (closing := data.find(b")/", previous)) >= 0:
        opening = data.rfind(b"(", previous, closing)
        if opening > 0 and data.endswith(_GO_NETWORKS, previous, opening):
            end = data.rfind(b"@", previous, opening)
            if match := compiled(_GO_PASSWORD).match(data, max(previous, end - _LOOK_BACK), end):
                yield match.span("password")
        previous = closing + 2
