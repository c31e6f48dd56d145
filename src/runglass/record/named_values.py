"""Secrets that stand after a name, as in `password=…`, `"token": "…"` or `--secret …`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from runglass.model.transactions import from_wire
from runglass.record import listed_values
from runglass.record.patterns import INNER_QUOTE, STRING_END, compiled, match_end
from runglass.record.secret_names import (
    could_be_key,
    is_complaint,
    is_doubtful_name,
    is_ordinary_value,
    is_password_name,
    is_placeholder,
    is_secret_name,
    looks_random,
)

_Secret = tuple[int, int, str, bool]

_KEYWORDS = b"pass pwd secret token key auth sig cookie credential jwt sess verifier code=".split()
_NAME_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
_WHOLE_LINE_NAMES = ("authorization", "proxy-authorization", "cookie", "set-cookie")
_IN_QUERY = (b"?", b"&", b"&amp;")
_MAX_NAME = 64
# An unquoted value is judged by this much of it. Reading more of each that is then turned down
# would take quadratic time.
_JUDGED_BYTES = 160

# Most keywords are in prose: a name that no sign of a value follows is passed over at once.
_NAME_END = re.compile(rb"""[\w-]{0,%d}+(?=[\\:="'\]>%%&\t ])""" % _MAX_NAME)
_SCHEME = rb"(?i:(?:bearer|basic|token|digest|negotiate|ntlm|apikey|oauth|aws4-hmac-sha256) +)?"
# What leads from a name to its value, where the value has a name of its own.
_VALUE_FIELD = rb"""(?:
      ,\s*+Q[Vv]alueQ\s*+:\s*+(?:\{\s*+Qstring_?[Vv]alueQ\s*+:\s*+)?
    | \s*+:\s*+\{\s*+Q(?:string_?)?[Vv]alueQ\s*+:\s*+
    )""".replace(b"Q", rb"""\\?["']""")
_VALUE = rb"""(?x)(?:
      (?:\\"\s?:\s?|:[ ]|=|\\"FIELD)\\"(?P<nested>(?:[^"\\\n]|\\\\\\"|\\[^"])*+)
    | (?:["']\]?[ \t]*+(?:=>|[:=])\s*+[bu]?|\]?[ \t]*+(?:=>|:=|[:=])\s*+[buNE]?(?!STRING_END)
        |["']FIELD|"\s++value:?\s*+\{\s*+string_value:\s*+|"(?:[ ]type="\w+")?[ ]value=)
      (?:"(?P<double>(?:[^"\\\n]|\\.)*+)|'(?P<single>(?:[^'"\\\n]|\\.|''|INNER)*+))
    | ",\s*+"value"\s*+:\s*+\{\s*+"array_?[Vv]alue"\s*+:\s*+\{\s*+"values"\s*+:\s*+\[\s*+\{\s*+
      "string_?[Vv]alue"\s*+:\s*+"(?P<in_array>(?:[^"\\\n]|\\.)*+)
    | ["'],\s*b?(?:"(?P<double_listed>(?:[^"\\\n]|\\.)*+)
                 |'(?P<single_listed>(?:[^'"\\\n]|\\.|INNER)*+))
      (?!["']\s*:)
    | &quot;\s?:\s?&quot;(?P<in_html>(?:[^&"<\n]|&(?!quot;))*+)
    | %22%3[Aa](?:%20|\+)?%22(?P<in_url>(?:[^\s&"'%]|%(?!22))*+)
    | :[ ][|>][+-]?\r?\n(?P<indent>[ ]++)(?P<block>[^\r\n]++(?:\r?\n(?P=indent)[^\r\n]++){0,128}+)
    | ["']\s*:\s*\[\s*["'](?P<first_listed>[^"'\n]++)
    | :\[(?P<go_listed>[^\]\["'\n]++)
    | (?<=auth)[ ]?=[ ]?[\w.]*\([^,()\n]{1,80},[ ]?["'](?P<after_user>[^"'\n]++)["']\)
    | "\s*:\s*(?P<number>\d{4,})(?=\s*[,}])
    | "\r\n(?:[\w-]+:[^\r\n]*\r\n){0,4}\r\n(?P<part>[^\r\n]++)
    | (?:[ ][^<>\n]{0,200}+)?>(?P<element>[^<>\n]++(?:>[^<>\n]*+){0,3}+)</
    | ><!\[CDATA\[(?P<cdata>(?:[^\]"\\\n]|\\.?|INNER|\](?!\]>))++)
    | %3[Dd](?P<encoded>)
    | (?:%5[Dd]|\])?(?:[ \t]++=>?[ ]?+|=(?:[ ](?![\w.-]{1,64}+[=:]))?+)
      (?P<assigned>)(?![=\s]|STRING_END)
    | :[ \t]++(?P<labelled>)(?=\S)(?!STRING_END)
    | :(?P<tight>)(?![\s:"'\\{\[]|//|\Z)
    | [ \t]++(?:"(?P<double_argument>[^"\s,:}\]][^"\n]*+)"
            |'(?P<single_argument>(?:[^'"\n]|INNER)++)'
            |(?P<argument>)(?=[^\s-])(?!STRING_END))
    )""".replace(b"FIELD", _VALUE_FIELD)
_VALUE = _VALUE.replace(b"STRING_END", STRING_END).replace(b"INNER", INNER_QUOTE)

_NEXT_FIELD = rb"[ ]?(?:[A-Z][A-Za-z ]{1,30}|[A-Za-z][\w.-]{1,30})="
_UNQUOTED = rb"""(?:[^%%b"\\]++|\\(?!r\\n)[^\s]?|(?!%b)")*+""" % STRING_END
_WORD = _UNQUOTED % rb"\s"
_REST_OF_LINE = _UNQUOTED % rb"\r\n"
_ENCODED = rb"""(?:[^\s&"'<>\\%]++|%(?!26))*+"""
_ASSIGNED = rb"""[^\s&"'<>\\;,]++|\\\\|\\(?!"|r\\n|n\w+=)|[;,](?![\s"']|\Z|%b)""" % _NEXT_FIELD
_PARAMETER = rb"(?:%b)*+" % _ASSIGNED
# Outside a URL nothing is escaped, so these signs may be a part of the password.
_PASSWORD = (
    rb"""(?x)\{[^{}\n"]{0,128}\}(?=;)
       | (?:%b|&(?![\w.%%\[\]-]{1,64}=|amp;|&|\s|\Z)|['"<>](?=[\w!$*@^]))*+"""
    % _ASSIGNED
)
_MORE_WORDS = rb"""(?x)(?<![,;'])
    (?![ ](?:for|from|to|on|at|in|into|with|and|as|by|via|of|is|was|has|will|failed|HTTP)\b)
    (?P<words>(?:[ ](?![-\#(\[{|&<>]|\.?/)(?:[^\s"'\\;,=:]|'(?=\w))++(?![=:])){1,32}+)
    (?P<command>[ ](?:--?\w|\.?/))?"""
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?[.,;]?")


def secrets(data: bytes, folded: bytes) -> Iterator[_Secret]:
    """The start, end and name of each, and whether it is a bare number in JSON. `folded` is the
    data in lower case."""
    for keyword in _KEYWORDS:
        at, list_end = folded.find(keyword), 0
        while at >= 0:
            resume = at + 1
            if tail := _NAME_END.match(data, at):
                resume = tail.end()
                before, lead, spelled = _name_around(data, at, resume)
                may_name_one, may_name_list = _may_name(spelled)
                if may_name_list and at >= list_end:
                    for start, list_end in listed_values.items(data, resume):
                        if listed_values.is_secret_item(spelled, data[start:list_end]):
                            yield start, list_end, _short(spelled), False
                if may_name_one and (found := _named_value(data, before, lead, spelled, resume)):
                    yield found
                    resume = found[1]
            at = folded.find(keyword, resume)


def credential_start(value: bytes) -> int:
    """Where the secret begins in a header's value: after `Bearer` and its kin."""
    return match_end(_SCHEME, value, 0, 32)


def _name_around(data: bytes, keyword_at: int, name_end: int) -> tuple[bytes, bytes, str]:
    """What stands before the keyword, what stands before the whole name, and the name."""
    before = data[max(0, keyword_at - _MAX_NAME) : keyword_at]
    lead = before.rstrip(_NAME_BYTES)
    spelled = data[keyword_at - len(before) + len(lead) : name_end].decode()
    if lead.endswith(b"%"):
        spelled = spelled[2:]  # The rest of an escape, as in user%5Bpassword%5D.
    elif lead.endswith(b"\\") and spelled.startswith(("n", "r", "t")):
        spelled = spelled[1:]
    elif lead.endswith(b"\\") and spelled.startswith("u0026"):
        lead, spelled = b"&", spelled[5:]
    return before, lead, spelled


@lru_cache(maxsize=4096)
def _may_name(name: str) -> tuple[bool, bool]:
    """Whether one secret may follow it, and whether a list of them may."""
    one = is_secret_name(name) or is_doubtful_name(name) or name in ("pass", "key", "code")
    return one, is_secret_name(name) or is_secret_name(re.sub("[sS]$", "", name))


def _short(spelled: str) -> str:
    return spelled.rpartition(".")[2].strip("-")


def _named_value(
    data: bytes, before: bytes, lead: bytes, spelled: str, name_end: int
) -> _Secret | None:
    certain = is_secret_name(spelled) or (spelled == "pass" and b"user" in before.lower())
    if not (
        certain
        or is_doubtful_name(spelled)
        or (spelled in ("key", "code") and lead.endswith(_IN_QUERY))
    ):
        return None
    match = compiled(_VALUE).match(data, name_end)
    if match is None or (layout := match.lastgroup) is None:
        return None
    if layout in ("labelled", "tight") and lead.endswith(b"/"):
        return None  # The end of a path, as in "POST /oauth/token: 401".
    if layout == "tight" and lead.endswith(b":") and not is_password_name(spelled):
        return None  # The middle of an ARN, or of a key in a cache.
    if layout.endswith("argument") and not spelled.startswith("-"):
        return None
    name = _short(spelled)
    start, end = match.span(layout)
    scheme = credential_start(data[start : start + 32])
    start += scheme
    unquoted = _unquoted(layout, name, lead)
    if unquoted:
        end = match_end(unquoted, data, start, start + _JUDGED_BYTES)
    value = from_wire(data[start:end])
    if not _is_credible(layout, spelled, value, scheme) or not (certain or looks_random(value)):
        return None
    if is_complaint(data[start : start + _MAX_NAME]):
        return None
    if unquoted:
        end = match_end(unquoted, data, start, len(data))
        if lead.endswith(b"'") and (closing := data.find(b"' ", start, end + 1)) >= 0:
            end = closing  # As in -H 'Cookie: a=1' URL.
        elif unquoted in (_PASSWORD, _WORD) and is_password_name(name) and spelled[0] != "-":
            end = _end_of_words(data, end, layout)
    return (start, end, name, layout == "number") if end > start else None


def _unquoted(layout: str, name: str, lead: bytes) -> bytes | None:
    """What reads a value that no quote or tag ends."""
    if layout == "assigned":
        return _PASSWORD if is_password_name(name) and not lead.endswith(_IN_QUERY) else _PARAMETER
    if layout in ("labelled", "tight"):
        return _REST_OF_LINE if name.lower() in _WHOLE_LINE_NAMES else _WORD
    return {"encoded": _ENCODED, "argument": _WORD}.get(layout)


def _end_of_words(data: bytes, end: int, layout: str) -> int:
    """An unquoted password runs on to the next field, unless a sentence or a command follows."""
    more = compiled(_MORE_WORDS).match(data, end)
    if not more or (more["command"] and layout == "assigned"):  # PGPASSWORD=x psql -l
        return end
    return more.end("words")


def _is_credible(layout: str, name: str, value: str, scheme: int) -> bool:
    """Prose such as "bad token: expired" or "the password was wrong" holds no secret."""
    if is_ordinary_value(value.rstrip(",;.)}")):
        return False
    if is_placeholder(value) or (layout == "labelled" and value.startswith(("{", "["))):
        return False
    if _DATE.fullmatch(value) and not is_password_name(name):
        return False
    if name.lower() in ("pwd", "oldpwd") and value.startswith("/"):
        return False
    if name == "pass" and (layout in ("labelled", "tight") or (value.isdigit() and len(value) < 4)):
        return False
    if layout.endswith("listed"):
        # Lists also hold the names of fields, and complaints about them.
        if name.startswith("-"):
            return not value.startswith("--")
        if layout.startswith(("double", "single")) and not _is_header(name):
            return False
        is_cookie = name.lower().endswith("cookie") and "=" in value
        return bool(scheme or is_cookie or could_be_key(value))
    if layout not in ("labelled", "tight") or is_password_name(name):
        return True
    if layout == "tight" and not _is_header(name):
        return looks_random(value)
    return len(value) >= 6 and (
        not value.rstrip(".,;)").replace(" ", "").isalpha() or bool(scheme) or looks_random(value)
    )


def _is_header(name: str) -> bool:
    return name.lower().startswith(("x-", "api-", "proxy-", "private-", *_WHOLE_LINE_NAMES))
