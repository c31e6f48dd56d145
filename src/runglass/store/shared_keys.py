"""On a store that several machines share, all seal to one key, and runners sign with one."""

from runglass.config import keys
from runglass.model.errors import RunglassError
from runglass.store import marks
from runglass.store.sql import Sql

_PUBLIC, _SIGNING = "keys/public", "keys/signing"


def agree(sql: Sql) -> None:
    """The first home to open the store gives it its public key. A new home takes that one.

    No home's key is ever replaced, or whoever can write the store could be sent its secrets.
    """
    home = sql.connection.home
    if (agreed := marks.get(sql, _PUBLIC)) is None:
        keys.create_key_pair(home.secret_key, home.public_key)
        _first_word(sql, _PUBLIC, keys.read_key(home.public_key).hex())
    elif not home.public_key.exists():
        keys.adopt_public_key(home.public_key, bytes.fromhex(agreed))


def seals_alike(sql: Sql) -> bool:
    return marks.get(sql, _PUBLIC) in (None, keys.read_key(sql.connection.home.public_key).hex())


def is_guest(sql: Sql) -> bool:
    """A host that only records or browses. Its own settings must not notify or prune for all."""
    home = sql.connection.home
    return sql.connection.shared and not (
        keys.is_pair(home.secret_key, home.public_key) and seals_alike(sql)
    )


def check_runner(sql: Sql) -> None:
    """Raises unless this home can open and trust what the other runners have stored."""
    home = sql.connection.home
    if is_guest(sql):
        lacking = "secret.key"
    elif _first_word(sql, _SIGNING, mine := keys.sign(home, b"runner")) != mine:
        lacking = "signing.key"
    else:
        return
    raise RunglassError(
        f"This host lacks the store's {lacking}, so it can't be a runner",
        f"Copy secret.key, public.key and signing.key from the first runner's home to {home.path}.",
    )


def _first_word(sql: Sql, name: str, value: str) -> str | None:
    sql.execute(
        "INSERT INTO marks VALUES (:name, :value) ON CONFLICT DO NOTHING", name=name, value=value
    )
    return marks.get(sql, name)
