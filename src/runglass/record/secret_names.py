"""Which names of headers, fields, parameters and variables hold secrets."""

import re
from functools import lru_cache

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
_ORDINARY_VALUES = frozenset(
    {"", "true", "false", "null", "none", "nil", "yes", "no", "on", "off", "undefined"}
)
_MIN_VARIABLE_LENGTH = 6


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    while words and words[-1] in ("confirmation", "confirm", "value", "base", "b", "v", "sha"):
        words.pop()
    if not words or words[0] in ("has", "is", "use", "require", "requires"):
        return False
    last = words[-1]
    if last == "key":
        return len(words) > 1 and words[-2] in _KINDS_OF_KEY
    if last.endswith("token"):
        spelled = "".join(words)
        return not _PLACE_KEEPERS.search(spelled) or bool(re.search("auth|access|api", spelled))
    if last == "pass":
        return len(words) > 1 and words[-2] not in ("first", "second", "last", "next", "tests")
    return last in _ALWAYS or last.endswith(("password", "secret"))


def is_password_name(name: str) -> bool:
    """A password can look like any word, so its value gets no benefit of the doubt."""
    return any(word in name.lower() for word in _PASSWORDS)


def is_ordinary_value(value: str) -> bool:
    return value.lower() in _ORDINARY_VALUES or not value.strip("*•")


def is_secret_variable(name: str, value: str) -> bool:
    """Whether to mask an environment variable's value wherever it appears."""
    if name in ("PWD", "OLDPWD") or len(value) < _MIN_VARIABLE_LENGTH or is_ordinary_value(value):
        return False
    if name.upper().endswith("CREDENTIALS") and value.startswith(("/", "~", "./")):
        return False
    return is_secret_name(name) or (name.upper().endswith("_KEY") and len(value) >= 16)
