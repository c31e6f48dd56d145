"""Secrets that are known by their own shape, or by their place in a URL."""

import binascii
from collections.abc import Iterator

from runglass.record.patterns import compiled

KEY_OPENING = rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"

_GAP = rb"(?:\s|\\{1,2}[rn])*+"
_BASE64 = rb"(?:[A-Za-z0-9+/=]|\\/|\\u00(?:2[Bb]|3[Dd]))"
# With its closing line in sight, a key may hold headers, or a log's prefix on each line.
_WHOLE_KEY = rb"""(?:%b(?:[^\s"'\\-]++|\\[/u]|-(?!----))++)++(?=%b-----END)""" % (_GAP, _GAP)
_KEY_SO_FAR = rb"(?:%b%b{16,}+)++(?:%b%b++(?=\s*\Z))?" % (_GAP, _BASE64, _GAP, _BASE64)

# A password that was not escaped, unless it is rather a port, a drive or a repository's path.
_RAW_PASSWORD = rb"""(?x:(?!\w:[/\\]|git@)[^\s/:?#"'<>\[]{0,256}+:
    (?!\d{1,5}[/?\#,;\\]|[{$%:]|(?i:port)/)
    (?P<raw_password>[^\s"'<>@]{1,256}+(?:@[^\s/?#"'<>@]{0,256}+(?=@)){0,8}+)@(?!sha256:)(?=[\w\[]))"""

# Shapes that begin alike share a keyword, since each keyword is a pass over the data.
_SHAPES = {
    b"earer ": rb"(?<=[Bb])earer +(?P<Authorization>(?=[\w.~+/-]*[\d_-])[\w.~+/-]{8,}=*)",
    b"asic ": rb"(?<=\b[Bb])asic +(?P<basic>[A-Za-z0-9+/]{6,}+={0,2})",
    b"://": rb"""(?x)://(?:[^\s/:?#"'<>]{0,256}+:(?P<password>[^\s/?#"'<>]{1,512})@
            | %b
            | (?P<token>(?=[\w-]*\d)[\w-]{20,})@
            | (?:hooks\.slack\.com/(?:services|workflows|triggers)
                |discord(?:app)?\.com/api/webhooks
                |[\w-]{1,63}\.webhook\.office\.com/webhookb2)/(?P<webhook>[\w/@-]{20,}))"""
    % _RAW_PASSWORD,
    b";jsessionid=": rb";jsessionid=(?P<jsessionid>[\w.!-]{8,})",
    b"eyJ": rb"(?:(?<![\w-])|(?<=%20|%3D)|(?<=\\n))"
    rb"(?P<jwt>eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*)",
    b"ghp_": rb"\b(?P<token>ghp_\w{30,})",
    b"ghs_": rb"\b(?P<token>ghs_\w{30,})",
    b"glpat-": rb"\b(?P<token>glpat-[\w-]{20,})",
    b"github_pat_": rb"\b(?P<token>github_pat_\w{30,})",
    b"/bot": rb"/bot\d{5,}:(?P<token>[\w-]{30,})",
    b"xox": rb"\b(?P<token>xox[abprs]-[\w-]{16,})",
    b"sk_": rb"\b(?P<api_key>sk_(?:live|test)_\w{12,})",
    b"sk-": rb"(?<![\w-])(?P<api_key>sk-[\w-]{32,})",
    b"AIza": rb"\b(?P<api_key>AIza[\w-]{35})",
    b"-----BEGIN ": rb"%b%b(?P<private_key>%b|%b)" % (KEY_OPENING, _GAP, _WHOLE_KEY, _KEY_SO_FAR),
}
# A search for one byte is many times quicker than a search for a keyword.
_SEARCHES = [
    (keyword, pattern, next((byte for byte in b"zJB;_x/" if byte in keyword), keyword[0]))
    for keyword, pattern in _SHAPES.items()
]
_NAMES = {"raw_password": "password", "basic": "Authorization"}


def secrets(data: bytes) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each."""
    for keyword, pattern, rare_byte in _SEARCHES:
        at = data.find(keyword) if rare_byte in data else -1
        while at >= 0:
            if match := compiled(pattern).match(data, at):
                shape = match.lastgroup or ""
                if shape != "basic" or _is_login(match[shape]):
                    yield *match.span(shape), _NAMES.get(shape, shape)
            at = data.find(keyword, match.end() if match else at + 1)


def _is_login(encoded: bytes) -> bool:
    """Whether it is base64 of `user:password`, which the word in "Basic settings" is not."""
    try:
        login = binascii.a2b_base64(encoded + b"==").decode()
    except ValueError:
        return False
    return ":" in login and login.rstrip().isprintable()
