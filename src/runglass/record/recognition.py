"""Finding secrets that nobody declared, by the name beside them or by their own shape.

Keywords are found with `bytes.find`, and patterns are tried only there, so that ordinary data
is scanned at the speed of memory.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from runglass.model.masks import Spelling
from runglass.model.transactions import from_wire
from runglass.record.secret_names import is_ordinary_value, is_password_name, is_secret_name


class Found(NamedTuple):
    start: int
    end: int
    name: str
    spelling: Spelling = Spelling.PLAIN
    prefix: str = ""
    quoted: bool = False
    """The marker needs quotes around it to keep JSON valid."""


_KEYWORDS = b"pass pwd secret token key auth sig cookie credential jwt".split()
_NAME_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
_WHOLE_LINE_NAMES = ("authorization", "cookie", "set-cookie")
_MAX_NAME = 64
_SHORT_BYTES = 256
_NAME_END = re.compile(rb"[\w-]{0,%d}" % _MAX_NAME)
_SCHEME = rb"(?:(?i:bearer|basic|token|digest|negotiate|ntlm|apikey|oauth|aws4-hmac-sha256) +)?"
# Unquoted text may itself be inside a JSON string, whose closing quote is no part of the secret.
_UNQUOTED = rb"""(?:[^%b"\\]++|\\[^\s]?|"(?!\s*(?:,\s*["{\[\d]|[}\]](?:[\s,}\]]|\Z))))*+"""
_WORD = re.compile(_UNQUOTED % rb"\s")
_REST_OF_LINE = re.compile(_UNQUOTED % rb"\r\n")
_VALUE = re.compile(
    rb"""(?:
      (?:\\"\s?:\s?|:[ ]|=)\\"(?P<nested>(?:[^"\\\n]|\\\\\\"|\\[^"])*+)
    | ["']?\]?[ \t]*(?:=>|[:=])\s*[bu]?(?:"(?P<double>(?:[^"\\\n]|\\.)*+)
                                         |'(?P<single>(?:[^'\\\n]|\\.)*+))
    | "\s*:\s*(?P<number>\d{4,})(?=\s*[,}])
    | "\r\n(?:[\w-]+:[^\r\n]*\r\n){0,4}\r\n(?P<part>[^\r\n]++)
    | (?:[ ][^<>\n]{0,200})?>(?P<element>[^<\n]++)</
    | (?:%5[Dd]|\])?(?:[ ]=[ ]|=)(?P<assigned>(?:[^\s&"'<>\\]++|\\\\|\\(?!"))++)
    | :[ \t]+(?P<labelled>\S)
    | [ ]+(?:"(?P<double_argument>[^"\s,:}\]][^"\n]*+)"|'(?P<single_argument>[^'\n]++)'
            |(?P<argument>[^\s-]))
    )""",
    re.VERBOSE,
)
_CREDENTIAL = re.compile(_SCHEME)
_SHAPES = [
    (keyword, name, re.compile(pattern))
    for keyword, name, pattern in (
        (b"Bearer ", "Authorization", rb"Bearer +((?=[\w.~+/-]*[\d_-])[\w.~+/-]{8,}=*)"),
        (b"://", "password", rb"://[^\s/:@?#\"'<>]{0,256}:([^\s/?#\"'<>]{1,512})@"),
        (b"eyJ", "jwt", rb"(?<![\w-])(eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*)"),
        (b"ghp_", "token", rb"\b(ghp_\w{30,})"),
        (b"github_pat_", "token", rb"\b(github_pat_\w{30,})"),
        (b"xox", "token", rb"\b(xox[abprs]-[\w-]{16,})"),
        (b"sk_", "api_key", rb"\b(sk_(?:live|test)_\w{12,})"),
        (b"sk-", "api_key", rb"(?<![\w-])(sk-[\w-]{32,})"),
        (b"AIza", "api_key", rb"\b(AIza[\w-]{35})"),
        (b"hooks.slack.com/", "webhook", rb"hooks\.slack\.com/services/([\w/]{20,})"),
        (
            b"PRIVATE KEY-----",
            "private_key",
            rb"PRIVATE KEY-----(?:\r?\n|\\n)((?:[A-Za-z0-9+/=\r\n]|\\n)*[A-Za-z0-9+/=])"
            rb"(?=\s*(?:\\n)?-----END|\s*\Z)",
        ),
    )
]


def recognise(data: bytes) -> tuple[Found, ...]:
    return _recognise_short(data) if len(data) <= _SHORT_BYTES else tuple(_scan(data))


@lru_cache(maxsize=1024)
def _recognise_short(data: bytes) -> tuple[Found, ...]:
    # Cached, since most headers are the same from one call to the next.
    return tuple(_scan(data))


def _scan(data: bytes) -> Iterator[Found]:
    folded = data.lower()
    for keyword in _KEYWORDS:
        at = folded.find(keyword)
        while at >= 0:
            found, resume = _named_value(data, at)
            if found:
                yield found
            at = folded.find(keyword, resume)
    for keyword, name, pattern in _SHAPES:
        at = data.find(keyword)
        while at >= 0:
            if match := pattern.match(data, at):
                yield Found(*match.span(1), name)
            at = data.find(keyword, match.end() if match else at + 1)


def credential_start(value: bytes) -> int:
    """Where the secret begins in a header's value: after `Bearer` and its kin."""
    scheme = _CREDENTIAL.match(value)
    return scheme.end() if scheme else 0


def _named_value(data: bytes, keyword_at: int) -> tuple[Found | None, int]:
    """The secret after the name that holds a keyword, and where to look on from."""
    tail = _NAME_END.match(data, keyword_at)
    name_end = tail.end() if tail else keyword_at + 1
    before = data[max(0, keyword_at - _MAX_NAME) : keyword_at]
    spelled = data[keyword_at - len(before) + len(before.rstrip(_NAME_BYTES)) : name_end].decode()
    if before.rstrip(_NAME_BYTES).endswith(b"%"):
        spelled = spelled[2:]  # The rest of an escape, as in user%5Bpassword%5D.
    match = _VALUE.match(data, name_end) if is_secret_name(spelled) else None
    if match is None or match.lastgroup is None:
        return None, name_end
    layout, name = match.lastgroup, spelled.rpartition(".")[2].strip("-")
    start, end = match.span(layout)
    start += credential_start(data[start : start + 32])
    if layout in ("labelled", "argument"):
        whole_line = layout == "labelled" and name.lower() in _WHOLE_LINE_NAMES
        unquoted = (_REST_OF_LINE if whole_line else _WORD).match(data, start)
        end = unquoted.end() if unquoted else start
    value = from_wire(data[start:end])
    if is_ordinary_value(value.rstrip(",;")) or not _is_credible(layout, spelled, value):
        return None, name_end
    return Found(start, end, name, quoted=layout == "number"), end


def _is_credible(layout: str, name: str, value: str) -> bool:
    """Prose such as "bad token: expired" or "the password was wrong" holds no secret."""
    if value.startswith(("{{", "${")) or (layout == "labelled" and value[0] in "{["):
        return False
    if layout.endswith("argument"):
        return name.startswith("-")
    if layout == "labelled" and not is_password_name(name):
        return len(value) >= 6 and not value.rstrip(".,;)").replace(" ", "").isalpha()
    return True
