"""The filter language, shared by the filter bar and the command line.

Terms are separated by spaces and must all hold. A term is a bare word, `key:a,b` (any of them)
or `key!=a,b` (none of them). Double quotes keep spaces, commas and colons inside a value;
between them, a double quote is written twice.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from runglass.model import times
from runglass.model.errors import InputError, suggest
from runglass.model.operations import Outcome
from runglass.model.status import Kind, Status, Trigger

MAX_TERMS = 100

CHOICES: dict[str, tuple[str, ...]] = {
    "status": tuple(Status),
    "env": (),
    "pipeline": (),
    "group": (),
    "kind": tuple(Kind),
    "trigger": tuple(Trigger),
    "is": ("unresolved", "resolved", "active", "retried"),
    "since": (),
    "until": (),
    "id": (),
    "problem": (),
    "remote": (),
}
"""Each key, with its values where they are fixed."""

OPERATION_CHOICES = CHOICES | {
    "status": tuple(Outcome),
    "step": (),
    "type": (),
    "item": (),
    "error": (),
}
"""For operations, where `status` is the outcome and the period is of the operation's own time."""

_KEY_ALIASES = {"environment": "env", "name": "pipeline", "after": "since", "before": "until"}
_VALUE_ALIASES = {"warning": "warnings", "fail": "failed", "ok": "success", "queued": "pending"}
_VALUE_ALIASES |= {"sending": "running", "sent": "success", "not-sent": "failed"}
_TIME_EXAMPLES = ("1h", "today", "yesterday", "2d", "7d", "30d")
_UNIT = "|".join(times.UNITS)
_CURLY_QUOTES = str.maketrans("\u201c\u201d", '""')
_TOKEN = re.compile(
    # A time may be typed with spaces: `since:2026-12-01 14:30`, `since:2 days ago`.
    r"(?i:since|until|after|before)[:=]"
    rf"(?:[\d-]{{8,10}} \d\d?:[\d:.+Z-]*|[\d.]+ (?:{_UNIT})(?: ago)?|\w+ ago)(?!\S)"
    r'|(?:"[^"]*"?|,\s++(?![-!]?[A-Za-z]++(?::|!?=))|[^\s"])++'
)
_KEYED = re.compile(r"(?P<not>[-!])?(?P<key>[A-Za-z]+)(?P<sign>!=|==?|:)(?P<value>.*)", re.DOTALL)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"?')
_VALUE = re.compile(r'(?:"[^"]*"?|[^,"])+')


@dataclass(slots=True, frozen=True)
class Term:
    key: str
    values: tuple[str, ...]
    negated: bool = False


@dataclass(slots=True, frozen=True)
class Filter:
    words: tuple[str, ...] = ()
    """Case-folded parts of a pipeline's name. A number also matches that run."""
    terms: tuple[Term, ...] = ()
    since: int | None = None
    until: int | None = None
    """Exclusive."""

    def values(self, key: str) -> tuple[str, ...]:
        """The values asked for under a key, for a picker to show."""
        return tuple(
            value
            for term in self.terms
            if term.key == key and not term.negated
            for value in term.values
        )


def parse(
    text: str, now: int | None = None, choices: Mapping[str, Sequence[str]] = CHOICES
) -> Filter:
    """Read a filter. A key without a value is ignored, since it is still being typed."""
    tokens = _tokens(text)
    if len(tokens) + text.count(",") > MAX_TERMS:
        raise InputError(f"A filter can hold at most {MAX_TERMS} words and values")
    moment = times.now() if now is None else now
    words: list[str] = []
    terms: list[Term] = []
    starts: list[int] = []
    ends: list[int] = []
    for token in tokens:
        keyed = _KEYED.fullmatch(token)
        if token in ("OR", "NOT"):
            hint = "Write it like status:failed,warnings or env!=staging."
            raise InputError(f"A filter has no {token}", hint)
        if token == "AND":
            continue
        if not keyed:
            words.append(_unquote(token).casefold())
            continue
        key, negated = _canonical_key(keyed["key"]), bool(keyed["not"]) != (keyed["sign"] == "!=")
        if key not in choices:
            raise InputError(f"There is no filter {keyed['key']!r}", suggest(key, choices))
        if not (values := _values(keyed["value"])):
            continue
        if key not in ("since", "until"):
            terms.append(Term(key, tuple(_checked(key, v, choices[key]) for v in values), negated))
        elif negated or len(values) > 1:
            raise InputError(f"{key} takes one time", f"Write it like {key}:2d.")
        elif key == "since":
            starts.append(_period(values[0], moment)[0])
        else:
            ends.append(_period(values[0], moment)[1])
    return Filter(
        tuple(filter(None, words)), tuple(terms), max(starts, default=None), min(ends, default=None)
    )


def parse_finished(text: str, choices: Mapping[str, Sequence[str]] = CHOICES) -> Filter:
    """Read a filter that is no longer being typed. An empty `env:$UNSET` must not match all."""
    wanted = parse(text, choices=choices)
    for token in _tokens(text):
        if (keyed := _KEYED.fullmatch(token)) and not _values(keyed["value"]):
            raise InputError(f"The filter {keyed['key']} has no value", "Put no space before it.")
    return wanted


def is_term(text: str) -> bool:
    """Whether it is a key and a value, as `since:2d` is."""
    keyed = _KEYED.fullmatch(text)
    return (
        keyed is not None
        and _canonical_key(keyed["key"]) in CHOICES
        and bool(_values(keyed["value"]))
    )


def with_values(text: str, key: str, values: Iterable[str]) -> str:
    """`text` with its terms for `key` replaced, as a picker does. No values removes them."""
    kept = [
        # An open quote would swallow what is added after it.
        token + '"' * (token.count('"') % 2)
        for token in _tokens(text)
        if not ((keyed := _KEYED.fullmatch(token)) and _canonical_key(keyed["key"]) == key)
    ]
    if spelled := ",".join(map(quote, values)):
        kept.append(f"{key}:{spelled}")
    return " ".join(kept)


def quote(value: str) -> str:
    return (
        '"' + value.replace('"', '""') + '"' if re.search(r'[\s,:="\u201c\u201d]', value) else value
    )


def _tokens(text: str) -> list[str]:
    # Chats and documents curl the quotes of a filter that is pasted from them.
    return _TOKEN.findall(text if '"' in text else text.translate(_CURLY_QUOTES))


def _values(text: str) -> list[str]:
    return [value for part in _VALUE.findall(text) if (value := _unquote(part.strip()))]


def _unquote(text: str) -> str:
    return _QUOTED.sub(lambda quoted: quoted[1].replace('""', '"'), text)


def complete(
    text: str, known: Mapping[str, Sequence[str]], choices: Mapping[str, Sequence[str]] = CHOICES
) -> list[str]:
    """Whole filters that finish the last word of `text`.

    `known` holds the values in use for `pipeline`, `env` and `group`.
    """
    tokens = _tokens(text)
    if not tokens or not text.endswith(tokens[-1]):
        return []
    if keyed := _KEYED.fullmatch(tokens[-1]):
        key, typed = _canonical_key(keyed["key"]), keyed["value"].rpartition(",")[2].lstrip()
        examples = _TIME_EXAMPLES if key in ("since", "until") else ()
        options = [quote(value) for value in choices.get(key) or known.get(key) or examples]
    else:
        typed = tokens[-1]
        options = [*map(quote, known.get("pipeline", ())), *(f"{key}:" for key in choices)]
    stem = text[: len(text) - len(typed)]
    return [
        stem + option
        for option in options
        if _unquote(option).casefold().startswith(_unquote(typed).casefold()) and option != typed
    ]


def _canonical_key(key: str) -> str:
    return _KEY_ALIASES.get(key.lower(), key.lower())


def _checked(key: str, value: str, allowed: Sequence[str]) -> str:
    if key in ("id", "problem"):
        value = value.removeprefix("#")
    if key == "id" and not is_run_id(value):
        raise InputError(f"{value!r} is not a run id")
    if key == "problem" and not is_run_id(value):
        raise InputError(f"{value!r} is not a problem's number", "`runglass problems` lists them.")
    if not allowed:
        return value
    for word in (value.lower(), _VALUE_ALIASES.get(value.lower())):
        if word is not None and word in allowed:
            return word
    raise InputError(f"{value!r} is not a value of {key}", suggest(value, allowed))


def is_run_id(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 18


def _period(text: str, now: int) -> tuple[int, int]:
    """The start and end of what `text` names: a whole local day, or one moment."""
    spelled = text.lower()
    today = times.local_day(now)
    if spelled in ("today", "yesterday"):
        return times.day_bounds(today - timedelta(days=spelled == "yesterday"))
    if age := re.fullmatch(r"(?:now-|-)?([\d.]+\s*[a-z].*?)(?: ago)?", text, re.IGNORECASE):
        moment = max(0, now - times.parse_duration(age[1]))
        return moment, moment
    if re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}", text):
        raise InputError(f"{text!r} is not a date with its year first", "Write it like 2026-12-01.")
    try:
        if day := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", spelled):
            return times.day_bounds(date(*map(int, day.groups())))
        written = f"{today}T{text}" if re.match(r"\d\d?:", text) else text.upper()
        if spelled != "now" and not re.match(r"\d{4}-", written):
            raise ValueError
        padded = re.sub(r"(?<=[T ])(?=\d:)", "0", written)
        moment = now if spelled == "now" else times.from_datetime(datetime.fromisoformat(padded))
    except (ValueError, OverflowError):
        raise InputError(
            f"{text!r} is not a time",
            "Write an age like 2d, a date like 2026-12-01, or a time like 2026-12-01T14:30.",
        ) from None
    return moment, moment
