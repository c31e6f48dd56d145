"""Receivers' addresses, which come only from the settings, and their names without tokens."""

import re
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from runglass.config.home import Home
from runglass.config.notifications import SECRET, Receiver
from runglass.config.secrets import required_secrets
from runglass.config.settings import Settings
from runglass.model.masks import marker
from runglass.record.masking import Masker

RECEIVERS_AT_ONCE = 64
_HOST = re.compile(r"(?:[\w.‹›-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?")
_MAILBOX = re.compile(r"[\w.+-]+@[\w.-]+")
# In most other schemes, what stands where a host would is a token.
_SCHEMES_WITH_A_HOST = re.compile(r"(?:json|form|xml|http|mailto|gotify|apprise|mmost)s?")
_SHORTEST_TOKEN = 4


@dataclass(slots=True, frozen=True)
class Address:
    """A receiver with its secrets filled in."""

    url: str = field(repr=False)
    masker: Masker = field(repr=False)
    """Knows each part of the URL that could be a token."""


def named_receivers(settings: Settings, group: str) -> dict[str, Receiver]:
    """By a name that stays the same when a token is replaced, so a resend finds the new one."""
    seen: Counter[str] = Counter()
    found = {}
    for receiver in settings.notifications.groups.get(group, ()):
        name = receiver.name or public_name(receiver.url)
        seen[name] += 1
        found[name if seen[name] == 1 else f"{name} ({seen[name]})"] = receiver
    return found


def public_name(url: str) -> str:
    """Only parts that are known to be harmless: the scheme, a host, mailboxes and #channels."""
    url = SECRET.sub(lambda found: marker(found[1]), url.strip())
    scheme, separator, rest = url.partition("://")
    if not separator or not re.fullmatch(r"\w+", scheme):
        return url[: url.find("›") + 1] if url.startswith("‹") else "receiver"
    if scheme.lower().startswith("mailto"):
        asked = re.search(r"[?&]to=([^&]*)", rest)
        targets = asked[1] if asked else rest.partition("?")[0].partition("/")[2]
        whole = [part for part in re.split(r"[,/ ]", unquote(targets)) if _MAILBOX.fullmatch(part)]
        # A slash in a password would make its tail look like a mailbox.
        authority = rest.partition("/")[0]
        if whole and (asked or "@" in authority or ":" not in authority):
            return ", ".join(whole)
    if _SCHEMES_WITH_A_HOST.fullmatch(scheme.lower()):
        authority = re.split(r"[/?]", rest)[0]
        host = authority.rpartition("@")[2]
        if _HOST.fullmatch(host) and "@" not in rest.removeprefix(authority).partition("?")[0]:
            return f"{scheme}://{host}"
    rooms = re.findall(r"/(#[a-z][a-z\d_-]*)(?=[/?]|$)", rest)
    return f"{scheme}://…{''.join(f'/{room}' for room in rooms)}"


def address_of(home: Home, settings: Settings, receiver: Receiver) -> Address:
    # Never a run's environment: whoever can write the store chooses that.
    names = {found[1] for found in SECRET.finditer(receiver.url)}
    secrets = required_secrets(home, settings.environment, names)
    url = SECRET.sub(
        lambda found: quote(secrets[found[1]], safe="") if found[2] else secrets[found[1]],
        receiver.url,
    ).strip()
    masker = Masker()
    harmless = set(_pieces(public_name(receiver.url)))
    for piece in _pieces(re.sub(r"([?&])[^=&]*=", r"\1", url)):
        if len(piece) >= _SHORTEST_TOKEN and piece not in harmless:
            masker.declare("receiver", piece)
            masker.declare("receiver", unquote(piece))
    if login := re.search(r"://([^/@]+:[^/@]+)@", url):
        masker.declare("receiver", unquote(login[1]))  # As Basic authentication sends it.
    for name, value in secrets.items():
        masker.declare(name, value)
    return Address(url, masker)


def _pieces(url: str) -> list[str]:
    return re.split(r"[/:@?&, ]+", url)
