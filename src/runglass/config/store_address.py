"""Which database holds a home's history."""

import os
import re
from dataclasses import dataclass, field

from runglass.config.home import Home
from runglass.model.errors import InputError, StoreError

VARIABLE = "RUNGLASS_STORE"
OWN_FILE = "sqlite"
"""Stands for the file in the home, which is the default."""

_PATTERN = rf"(?:{OWN_FILE}|postgres(?:ql)?://.*)$"
_HANDED_DOWN = "RUNGLASS_RUNNERS_STORE"
# Taken out of the environment, so that the programs which a worker starts don't get the password.
_runners_store = os.environ.pop(_HANDED_DOWN, None)


@dataclass(slots=True, frozen=True)
class StoreAddress:
    home: Home
    url: str | None = field(default=None, repr=False)
    """PostgreSQL's, or None for the home's own file."""

    @classmethod
    def of(cls, home: Home) -> "StoreAddress":
        if chosen := _runners_store or os.environ.get(VARIABLE, "").strip():
            return cls.parse(home, chosen, VARIABLE)
        return cls.parse(home, _from_settings(home), f"store in {home.settings}")

    @classmethod
    def parse(cls, home: Home, text: object, source: str) -> "StoreAddress":
        if not isinstance(text, str) or not re.match(_PATTERN, text):
            # The text may hold a password, so it is not repeated.
            raise StoreError(
                f"{source} is not the address of a store",
                f"Give postgresql://user@host/database, or {OWN_FILE} for the home's own file.",
            )
        if "@" in re.sub(r"^\w+://(?![^/@]*\?\w+=)[^/@]*@", "", text):
            raise StoreError(
                f"{source} can be read in more than one way",
                "In the password, percent-encode @ as %40 and / as %2F.",
            )
        return cls(home, None if text == OWN_FILE else text)

    def workers_environment(self) -> dict[str, str]:
        """Keeps a worker on its runner's store, whatever becomes of the settings meanwhile."""
        return {**os.environ, _HANDED_DOWN: self.url or OWN_FILE}

    def exists(self) -> bool:
        """False once the home is deleted, as a demo's is. Opening the store would make it again."""
        return (self.home.store if self.url else self.home.database).exists()

    @property
    def digest(self) -> str:
        """The same for a database whatever the password and the options of the connection."""
        from hashlib import sha256

        url, place = self.url or "", str(self).partition("://")[2]
        parts = re.findall(r"[?&]((?:host|hostaddr|port|dbname|service)=[^&]*)", url)
        if not place.partition("/")[2]:  # The database may then be named after the user.
            parts += re.findall(r"(?<=://)[^:/@]*(?=[^/@]*@)|(?<=[?&])user=[^&]*", url)
        return sha256(os.fsencode(" ".join([place, *sorted(parts)]))).hexdigest()[:16]

    def __str__(self) -> str:
        """Without a password."""
        if self.url is None:
            return str(self.home.database)
        scheme, _, rest = self.url.partition("://")
        return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def has_password(address: str) -> bool:
    return bool(re.search(r"://[^/@]*:[^/@]+@|[?&](ssl)?password=", address))


def _from_settings(home: Home) -> object:
    """Every command asks, so the file is parsed only if it may name a store."""
    try:
        # Without NULs, a key can be looked for in any Unicode encoding.
        text = home.settings_unparsed().replace(b"\0", b"")
    except FileNotFoundError:
        return OWN_FILE
    except OSError as error:
        if not os.access(home.path, os.X_OK) or os.path.lexists(home.database):
            return OWN_FILE  # Those who share a home need not be able to read its settings.
        raise StoreError(f"Cannot read {home.settings}: {error.strerror}") from None
    if not re.search(rb"(?mi)^[^#\n=]*\bstore\b[\"' \t]*=", text):
        return OWN_FILE
    from runglass.config.files import parse_toml, read_text

    try:
        return parse_toml(read_text(home.settings), home.settings).get("store", OWN_FILE)
    except InputError as error:
        raise StoreError(f"Cannot tell which store to use. {error.message}", error.hint) from None
