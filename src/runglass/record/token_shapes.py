"""Secrets that are known by their own shape, or by their place in a URL."""

from collections.abc import Iterator

from runglass.record.patterns import compiled

KEY_OPENING = rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"

_GAP = rb"(?:\s|\\{1,2}[rn])*+"
_BASE64 = rb"(?:[A-Za-z0-9+/=]|\\/|\\u00(?:2[Bb]|3[Dd]))"
# With its closing line in sight, a key may hold headers, or a log's prefix on each line.
_WHOLE_KEY = rb"""(?:%b(?:[^\s"'\\-]++|\\[/u]|-(?!----))++)++(?=%b-----END)""" % (_GAP, _GAP)
_KEY_SO_FAR = rb"(?:%b%b{16,}+)++(?:%b%b++(?=\s*\Z))?" % (_GAP, _BASE64, _GAP, _BASE64)

# Shapes that begin alike share a keyword, since each keyword is a pass over the data.
_SHAPES = {
    b"earer ": rb"(?<=[Bb])earer +(?P<Authorization>(?=[\w.~+/-]*[\d_-])[\w.~+/-]{8,}=*)",
    b"://": rb"""(?x)://(?:[^\s/:?#"'<>]{0,256}+:(?P<password>[^\s/?#"'<>]{1,512})@
            | (?P<token>(?=[\w-]*\d)[\w-]{20,})@
            | (?:hooks\.slack\.com/(?:services|workflows|triggers)
                |discord(?:app)?\.com/api/webhooks
                |[\w-]{1,63}\.webhook\.office\.com/webhookb2)/(?P<webhook>[\w/@-]{20,}))""",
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


def secrets(data: bytes) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each."""
    for keyword, pattern in _SHAPES.items():
        at = data.find(keyword)
        while at >= 0:
            if match := compiled(pattern).match(data, at):
                name = match.lastgroup or ""
                yield *match.span(name), name
            at = data.find(keyword, match.end() if match else at + 1)
