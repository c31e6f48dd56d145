"""The level, time and message of one line, in each layout that programs write."""

import json
import re
from functools import lru_cache

import msgspec

from runglass.formats import log_times
from runglass.model.status import Level

Parsed = tuple[int | None, Level | None, str]
"""The line's own time and level, where it gives them, and all else that it said."""

_LEVELS = {
    spelled: level
    for level, words in {
        Level.DEBUG: "debug trace verbose fine finer finest dbg trc vrb dbug",
        Level.INFO: "info information notice inf",
        Level.WARNING: "warn warning wrn",
        Level.ERROR: "error err fatal critical crit severe panic alert emerg emergency eror ftl",
    }.items()
    for word in words.split()
    for spelled in (word, word.upper(), word.title())
}
# A word that says more than its level does, such as FATAL, stays in the message.
_SAID_BY_LEVEL = frozenset(
    word for word in _LEVELS if word.lower() in ("debug", "info", "warn", "warning", "error")
)
_NUMBERED = {"20": Level.DEBUG, "30": Level.INFO, "40": Level.WARNING, "50": Level.ERROR}
_FIELD_LEVELS = {
    written: (level, word in _SAID_BY_LEVEL or word in _NUMBERED)
    for word, level in (_LEVELS | _NUMBERED | {"10": Level.DEBUG, "60": Level.ERROR}).items()
    for written in (word, f'"{word}"', *[f"{word}.0"] * word.isdigit())
}
_SYSLOG = (*[Level.ERROR] * 4, Level.WARNING, Level.INFO, Level.INFO, Level.DEBUG)
_GLOG = {"I": Level.INFO, "W": Level.WARNING, "E": Level.ERROR, "F": Level.ERROR}

_LEVEL_KEYS = ("level", "severity", "levelname", "lvl", "log.level", "loglevel", "@l", "@level")
_TIME_KEYS = ("time", "ts", "timestamp", "@timestamp", "asctime", "t", "@t", "datetime")
_MESSAGE_KEYS = ("msg", "message", "event", "@m", "@message", "@mt")
_STACK_KEYS = frozenset(
    {"stack", "stacktrace", "stack_trace", "exc_info", "exception", "traceback", "@x"}
)

_UPPER = "|".join(sorted((word for word in _LEVELS if word.isupper()), key=len, reverse=True))
_ANY_CASE = f"(?i:{_UPPER})"
_LEADING_STAMP = re.compile(rf"(\[)?{log_times.STAMP}(?(1)\])(?: +[-|] +|:? +|\t|$)")
_INNER_STAMP = re.compile(rf"(?<=[\[ :]){log_times.STAMP}")
_LEADING_LEVEL = re.compile(
    rf"\[ *({_ANY_CASE}) *\]:? *|({_UPPER})(?: +[-|] +|: *|\s+|$)|({_ANY_CASE})(?:\[\w+\])?: "
)
_MAYBE_LEVEL = re.compile(r"[A-Z\[:](?:[A-Z][A-Z]|(?<=[\[:]) ?[A-Za-z])")
_LEVEL_IN_HEADER = re.compile(rf"(?<![\w/.=\"'-])({_UPPER})(?![\w.=\"'-])|[\[:]({_ANY_CASE}) *\]")
_MARKED_LEVEL = re.compile(
    rf"(?:\[|::| [-|] |npm )({_UPPER})(?: *\]|::| +[-|] |!)"
    r"|: (error|warning|fatal|ERROR)(?: error)?: "
)
_OTHER_START = re.compile(
    r"<(?P<priority>\d{1,3})>"
    r"|(?P<glog>[IWEF])\d{4} \d\d:\d\d:\d\d\.\d+ "
    r"|(?P<failure>curl: \(\d+\) |npm error |make(?:\[\d+\])?: \*\*\* )"
    r"|[^\s:]++:\d+: (?P<warning>\w*Warning): "
)
_ACCESS_STATUS = re.compile(r'\] "[^"]*" ([1-5])\d\d ')
_HAS_CLOCK = re.compile(r":\d\d:\d\d")
_PAIR = re.compile(r'([^\s="]++)=("(?:[^"\\]++|\\.)*+"|[^\s"]*+)(?: +|\Z)|(?s:.+)')
"""What is not a pair matches with an empty key."""
_NEEDS_NO_QUOTES = re.compile(r"\"[^\s\"\\&'<>=]+\"").fullmatch
_HEADER_CHARACTERS = 80

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_KEY = re.compile(r'\s*[{,]\s*"((?:[^"\\]|\\.)*+)"\s*:\s*')
_value_at = json.JSONDecoder(parse_int=str).raw_decode
_string = msgspec.json.Decoder(str).decode


def parse(text: str, now: int, live: bool) -> Parsed:
    if text[:1] == "{":
        return _json(text, now, live) or (None, None, text)
    if "=" in text and (parsed := _logfmt(text, now, live)):
        return parsed
    return _text(text, now, live)


def _json(text: str, now: int, live: bool) -> Parsed | None:
    try:
        fields = _fields(text)
    except (ValueError, RecursionError):
        return None
    separators = text.count('":')
    repeats_a_key = separators > len(fields) and (
        separators - "".join(fields.values()).count('":') > len(fields)
    )
    parsed = _record(fields, now, live)
    return (parsed[0], parsed[1], text) if parsed and repeats_a_key else parsed


def _fields(text: str) -> dict[str, str]:
    try:
        return {key: str(raw, "utf-8") for key, raw in _members(text).items()}
    except ValueError:
        if "NaN" not in text and "Infinity" not in text and "\\ud" not in text:
            raise
    # Python's loggers write NaN, Infinity and half an emoji, which strict JSON does not allow.
    fields = {}
    json.loads(text, parse_int=str)
    at = 0
    while key := _KEY.match(text, at):
        at = _value_at(text, key.end())[1]
        fields[key[1]] = text[key.end() : at]
    return fields


def _logfmt(text: str, now: int, live: bool) -> Parsed | None:
    pairs = _PAIR.findall(text)
    fields = dict(pairs)
    if "" in fields:
        return None
    repeats_a_key = len(fields) < len(pairs)
    parsed = _record(fields, now, live)
    return (parsed[0], parsed[1], text) if parsed and repeats_a_key else parsed


@lru_cache(maxsize=512)
def _roles(keys: tuple[str, ...]) -> tuple[str | None, str | None, str | None, list[str]]:
    """Which keys hold the level, time, message and stacks. A log has few sets of keys."""
    level, time, message = (
        next((key for key in known if key in keys), None)
        for known in (_LEVEL_KEYS, _TIME_KEYS, _MESSAGE_KEYS)
    )
    return level, time, message, [key for key in keys if key in _STACK_KEYS]


def _record(fields: dict[str, str], now: int, live: bool) -> Parsed | None:
    """None for data that is no log record. Values are as written, with any quotes."""
    level_key, time_key, message_key, stack_keys = _roles(tuple(fields))
    level = time = None
    if level_key:
        level, said_by_level = _FIELD_LEVELS.get(fields[level_key], (None, False))
        if said_by_level:
            del fields[level_key]
    if time_key and (time := log_times.from_field(fields[time_key].strip('"'), now, live)):
        del fields[time_key]
    if level is None and not (time and message_key):
        return None
    message = _unquoted(fields.pop(message_key)) if message_key else ""
    stacks = ""
    for key in stack_keys:
        if "\\n" in fields[key]:
            stacks += f"\n{key}: {_unquoted(fields.pop(key)).rstrip()}"
    for key, value in fields.items():
        if value[:1] == '"' and _NEEDS_NO_QUOTES(value):
            value = value[1:-1]
        message += f" {key}={value}" if message else f"{key}={value}"
    return time, level, message + stacks


def _unquoted(value: str) -> str:
    if value[:1] != '"':
        return value
    if "\\" not in value:
        return value[1:-1]
    try:
        return _string(value)
    except ValueError:
        return value


def _text(text: str, now: int, live: bool) -> Parsed:
    time = None
    if (stamp := _LEADING_STAMP.match(text)) and (time := log_times.from_stamp(stamp, now, live)):
        text = text[stamp.end() :] or text
    if lead := _LEADING_LEVEL.match(text):
        word = lead[1] or lead[2] or lead[3]
        level = _LEVELS.get(word.lower())
        if word in _SAID_BY_LEVEL and not lead[3]:
            text = text[lead.end() :] or text
        if time is None and (stamp := _LEADING_STAMP.match(text)):
            time = log_times.from_stamp(stamp, now, live)
        return time, level, text
    if start := _OTHER_START.match(text):
        return time or _inner_time(text, now, live), _level_of_start(start), text
    if time is None and ":" in text and _HAS_CLOCK.search(text, 0, _HEADER_CHARACTERS):
        time = _inner_time(text, now, live)
        if time and (access := _ACCESS_STATUS.search(text)):
            return time, {"4": Level.WARNING, "5": Level.ERROR}.get(access[1], Level.INFO), text
        has_header = True
    else:
        has_header = time is not None
    hint = _MAYBE_LEVEL.search(text, 0, 2 * _HEADER_CHARACTERS)
    if not hint:
        return time, None, text
    found = has_header and _LEVEL_IN_HEADER.search(text, hint.start(), _HEADER_CHARACTERS)
    found = found or _MARKED_LEVEL.search(text, max(0, hint.start() - 4), 2 * _HEADER_CHARACTERS)
    return time, _LEVELS.get((found[1] or found[2]).lower()) if found else None, text


def _inner_time(text: str, now: int, live: bool) -> int | None:
    """A stamp among a header's other parts. One in a sentence is not the time of the line."""
    if text[0] == "<":
        stamp = _LEADING_STAMP.match(text.partition(">")[2].removeprefix("1 "))
    else:
        stamp = _INNER_STAMP.search(text, 0, 2 * _HEADER_CHARACTERS)
        if stamp and text[stamp.start() - 1] == " ":
            return None
    return log_times.from_stamp(stamp, now, live) if stamp else None


def _level_of_start(start: re.Match[str]) -> Level:
    if start["priority"]:
        return _SYSLOG[int(start["priority"]) % 8]
    if start["glog"]:
        return _GLOG[start["glog"]]
    return Level.ERROR if start["failure"] else Level.WARNING
