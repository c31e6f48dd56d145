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
from runglass.record import program_options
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
_UNQUOTED = rb"""(?:[^%b"\\]++|\\(?!r\\n)[^\s]?|"(?!\s*(?:,\s*["{\[\d]|[}\]](?:[\s,}\]]|\Z))))*+"""
_WORD = re.compile(_UNQUOTED % rb"\s")
_REST_OF_LINE = re.compile(_UNQUOTED % rb"\r\n")
_VALUE = re.compile(
    rb"""(?:
      (?:\\"\s?:\s?|:[ ]|=)\\"(?P<nested>(?:[^"\\\n]|\\\\\\"|\\[^"])*+)
    | ["']?\]?[ \t]*(?:=>|[:=])\s*[bu]?(?:"(?P<double>(?:[^"\\\n]|\\.)*+)
                                         |'(?P<single>(?:[^'\\\n]|\\.)*+))
    | ["'],\s*["'][Vv]alue["']\s*:\s*(?:"(?P<double_value>(?:[^"\\\n]|\\.)*+)
                                       |'(?P<single_value>(?:[^'\\\n]|\\.)*+))
    | ["'],\s*b?(?:"(?P<double_listed>(?:[^"\\\n]|\\.)*+)|'(?P<single_listed>(?:[^'\\\n]|\\.)*+))
    | ["']\s*:\s*\[\s*["'](?P<first_listed>[^"'\n]++)
    | :\[(?P<go_listed>[^\]\["'\n]++)
    | (?<=auth)[ ]?=[ ]?[\w.]*\([^,()\n]{1,80},[ ]?["'](?P<after_user>[^"'\n]++)["']\)
    | "\s*:\s*(?P<number>\d{4,})(?=\s*[,}])
    | "\r\n(?:[\w-]+:[^\r\n]*\r\n){0,4}\r\n(?P<part>[^\r\n]++)
    | (?:[ ][^<>\n]{0,200})?>(?P<element>[^<\n]++)</
    | ><!\[CDATA\[(?P<cdata>(?:[^\]\n]|\](?!\]>))++)
    | %3[Dd](?P<encoded>(?:[^\s&"'<>\\%]++|%(?!26))++)
    | (?:%5[Dd]|\])?(?:[ ]=[ ]|=)(?P<assigned>(?:[^\s&"'<>\\]++|\\\\|\\(?!"|r\\n))++)
    | :[ \t]+(?P<labelled>\S)
    | :(?P<header>[A-Za-z0-9])
    | [ ]+(?:"(?P<double_argument>[^"\s,:}\]][^"\n]*+)"|'(?P<single_argument>[^'\n]++)'
            |(?P<argument>[^\s-]))
    )""",
    re.VERBOSE,
)
_CREDENTIAL = re.compile(_SCHEME)
_RANDOM = re.compile(r"(?=\D*\d)\S{8,}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?[.,;]?")
_SHAPES = [
    (keyword, name, re.compile(pattern))
    for keyword, name, pattern in (
        (b"Bearer ", "Authorization", rb"Bearer +((?=[\w.~+/-]*[\d_-])[\w.~+/-]{8,}=*)"),
        (b"://", "password", rb"://[^\s/:@?#\"'<>]{0,256}:([^\s/?#\"'<>]{1,512})@"),
        (b"://", "token", rb"://((?=[\w-]*\d)[\w-]{20,})@"),
        (b";jsessionid=", "jsessionid", rb";jsessionid=([\w.!-]{8,})"),
        (b"eyJ", "jwt", rb"(?<![\w-])(eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*)"),
        (b"ghp_", "token", rb"\b(ghp_\w{30,})"),
        (b"ghs_", "token", rb"\b(ghs_\w{30,})"),
        (b"glpat-", "token", rb"\b(glpat-[\w-]{20,})"),
        (b"/bot", "token", rb"/bot\d{5,}:([\w-]{30,})"),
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
    for start, end in program_options.passwords(data):
        if not is_ordinary_value(from_wire(data[start:end])):
            yield Found(start, end, "password")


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
    lead = before.rstrip(_NAME_BYTES)
    if lead.endswith(b"%"):
        spelled = spelled[2:]  # The rest of an escape, as in user%5Bpassword%5D.
    elif lead.endswith(b"\\") and before[len(lead) :].startswith((b"n", b"r", b"t")):
        spelled = spelled[1:]
    is_secret = is_secret_name(spelled) or (spelled == "pass" and b"user" in before.lower())
    match = _VALUE.match(data, name_end) if is_secret else None
    if match is None or match.lastgroup is None:
        return None, name_end
    layout, name = match.lastgroup, spelled.rpartition(".")[2].strip("-")
    start, end = match.span(layout)
    scheme = credential_start(data[start : start + 32])
    start += scheme
    if layout in ("labelled", "header", "argument"):
        whole_line = layout != "argument" and name.lower() in _WHOLE_LINE_NAMES
        unquoted = (_REST_OF_LINE if whole_line else _WORD).match(data, start)
        end = unquoted.end() if unquoted else start
        if lead.endswith(b"'") and (closing := data.find(b"' ", start, end + 1)) >= 0:
            end = closing  # As in -H 'Cookie: a=1' URL.
    value = from_wire(data[start:end])
    if is_ordinary_value(value.rstrip(",;")) or not _is_credible(layout, spelled, value, scheme):
        return None, name_end
    return Found(start, end, name, quoted=layout == "number"), end


def _is_credible(layout: str, name: str, value: str, scheme: int) -> bool:
    """Prose such as "bad token: expired" or "the password was wrong" holds no secret."""
    if value.startswith(("{{", "${")) or (layout == "labelled" and value[0] in "{["):
        return False
    if _DATE.fullmatch(value) and not is_password_name(name):
        return False
    if name.lower() in ("pwd", "oldpwd") and value.startswith("/"):
        return False
    if name == "pass" and (layout == "labelled" or (value.isdigit() and len(value) < 4)):
        return False
    if layout.endswith("argument"):
        return name.startswith("-")
    if layout.endswith("listed"):
        # Lists also hold the names of fields, and complaints about them.
        if name.startswith("-"):
            return not value.startswith("--")
        if layout.startswith(("double", "single")) and not _is_header(name):
            return False
        is_cookie = name.lower().endswith("cookie") and "=" in value
        return bool(scheme or is_cookie or _RANDOM.fullmatch(value))
    if layout == "header" and not _is_header(name):
        return False
    if layout in ("labelled", "header") and not is_password_name(name):
        return len(value) >= 6 and not value.rstrip(".,;)").replace(" ", "").isalpha()
    return True


def _is_header(name: str) -> bool:
    return name.lower().startswith(("x-", "api-", "proxy-", "private-", *_WHOLE_LINE_NAMES))
