"""Which names of headers, fields, parameters and variables hold secrets."""

import re
from functools import lru_cache

from runglass.record.patterns import compiled

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORDS = frozenset({"password", "passwd", "passphrase", "pwd", "pass", "passcode"})
_ALWAYS = _PASSWORDS | {
    *("secret", "secrets", "signature", "sig", "credential", "credentials", "jwt", "bearer"),
    *("authorization", "auth", "cookie", "apikey", "accesskey", "secretkey", "privatekey"),
}
_KINDS_OF_KEY = frozenset(
    {
        *("api", "secret", "private", "access", "auth", "signing", "encryption", "license"),
        *("subscription", "client", "app", "application", "master", "shared", "consumer"),
        *("account", "functions", "admin", "service"),
    }
)
_PLACE_KEEPERS = re.compile(
    "page|next|prev|continuation|cursor|pagination|sync|delta|skip|resume|start|idempotency|last"
)
_SUFFIXES = ("confirmation", "confirm", "value", "string", "base", "b", "v", "sha")
_DOUBTFUL = re.compile(r"(?i)(?:sess(?:ion)?[_-]?(?:id|key)|secret[_-]?id|^(?:x-)?session)$")
_ORDINARY_VALUES = frozenset(
    {
        *("", "true", "false", "null", "none", "nil", "yes", "no", "on", "off", "undefined"),
        *("required", "missing", "invalid", "incorrect", "[filtered]", "[redacted]", "<redacted>"),
    }
)
_COMPLAINT = rb"""(?ix) (?:must|should|may|cannot|can't|does|did|could)[ ]
                   (?:not|be|contain|have|include|match|differ|start)\b
    | (?:is[ ]|was[ ])?(?:too[ ](?:short|long|weak|common)|not[ ](?:set|found|valid|given|provided))
    | (?:is|was|field|value|this[ ]field[ ]is)[ ](?:required|missing|invalid|incorrect|empty|wrong)
    | at[ ]least[ ]\d | permission[ ]denied | no[ ]such[ ] | (?:has|was)[ ]expired"""
_TOKEN = re.compile(r"[\w+/=%.~:!-]{16,}", re.ASCII)
_CHANGE_OF_KIND = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z](?![a-z]{3}))")
_WITH_DIGIT = re.compile(r"(?!\d{4}-\d\d-\d\d)(?=\D*\d)\S{8,}")
_MIN_VARIABLE_LENGTH = 6


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    while words and words[-1] in _SUFFIXES:
        words.pop()
    if not words or words[0] in ("has", "is", "use", "require", "requires"):
        return False
    last = words[-1]
    if last == "key":
        return len(words) > 1 and words[-2] in _KINDS_OF_KEY
    if last == "verifier":
        return len(words) > 1 and words[-2] in ("code", "oauth", "pkce")
    if last.endswith("token"):
        spelled = "".join(words)
        return not _PLACE_KEEPERS.search(spelled) or bool(re.search("auth|access|api", spelled))
    if last == "pass":
        return len(words) > 1 and words[-2] not in ("first", "second", "last", "next", "tests")
    return last in _ALWAYS or last.endswith(("password", "secret"))


@lru_cache(maxsize=4096)
def is_doubtful_name(name: str) -> bool:
    """Its value is a secret only if it `looks_random`: a session's id may be a row's number."""
    return bool(_DOUBTFUL.search(name))


@lru_cache(maxsize=4096)
def is_password_name(name: str) -> bool:
    """A password can look like any word, so its value gets no benefit of the doubt."""
    return any(word in name.lower() for word in _PASSWORDS)


def looks_random(value: str) -> bool:
    """Like a generated key, and unlike a number, a date, a path or words that are joined up."""
    if not _TOKEN.fullmatch(value := value[:128].rstrip(",;.)}]'")):
        return False
    changes = len(_CHANGE_OF_KIND.findall(value))
    return changes * 8 >= len(value) or (changes >= 2 and value.isalnum())


def could_be_key(value: str) -> bool:
    """A weaker test than `looks_random`: one word of some length, with a digit, and no date."""
    return bool(_WITH_DIGIT.fullmatch(value))


def is_complaint(text: bytes) -> bool:
    """Whether it begins as what a validator says of a field: "must be 8 characters"."""
    return bool(compiled(_COMPLAINT).match(text))


def is_ordinary_value(value: str) -> bool:
    return value.lower() in _ORDINARY_VALUES or not value.strip("*•")


def is_placeholder(value: str) -> bool:
    """Whether it only says where a secret goes, as in a template."""
    return value.startswith(("{{", "${")) or value in ("%s", "?")


def is_secret_variable(name: str, value: str) -> bool:
    """Whether to mask an environment variable's value wherever it appears."""
    if name in ("PWD", "OLDPWD") or len(value) < _MIN_VARIABLE_LENGTH or is_ordinary_value(value):
        return False
    if name.upper().endswith("CREDENTIALS") and value.startswith(("/", "~", "./")):
        return False
    return is_secret_name(name) or (name.upper().endswith("_KEY") and len(value) >= 16)
