"""Opening a connection to PostgreSQL, and bringing its database to the current format."""

import os
from pathlib import Path
from typing import Any

import psycopg
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL
from psycopg.types.numeric import Int8Dumper

from runglass.config.host import this_host
from runglass.config.store_address import StoreAddress
from runglass.model.errors import StoreError
from runglass.store import versions
from runglass.store.postgres import dialect
from runglass.store.postgres.driver import Driver

TAKE_TURN = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'runglass')})"

# So that either side notices a cut network in about ten seconds. An address may set its own.
_CLIENT = {
    "application_name": "runglass",
    "client_encoding": "UTF8",
    "connect_timeout": 5,
    "keepalives_idle": 4,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
# libpq would take these from PGPASSWORD and the like, which a recorded job sets for itself.
_NOT_FROM_VARIABLES = dict.fromkeys(
    ("host", "hostaddr", "port", "dbname", "user", "password", "options"), ""
)
_SESSION = {
    "search_path": "runglass",
    "tcp_keepalives_idle": "4",
    "tcp_keepalives_interval": "2",
    "tcp_keepalives_count": "3",
    # The turn to write is taken inside the transaction, whose snapshot must not be older.
    "default_transaction_isolation": "read committed",
    # Every query has an index made for it, and must use it before there are statistics too.
    "enable_seqscan": "off",
    "jit": "off",
}


class _WholeNumber(Loader):
    """PostgreSQL's sum of whole numbers is a decimal."""

    def load(self, data: Any) -> int:
        return int(data)


def connect(address: StoreAddress, longest_silence: float | None = None) -> Driver:
    try:
        given = conninfo_to_dict(address.url or "")
    except psycopg.ProgrammingError:
        # The reason would quote the address, password and all.
        raise StoreError(
            f"The address of the store {address} is not valid",
            "Check its options, and percent-encode the password.",
        ) from None
    options: dict[str, Any] = _CLIENT | ({} if "service" in given else _NOT_FROM_VARIABLES) | given
    driver = Driver.connect(autocommit=True, **options)
    driver.longest_silence = longest_silence
    driver.adapters.register_loader("numeric", _WholeNumber)
    # One type for every size of number, so that a statement is prepared once.
    driver.adapters.register_dumper(int, Int8Dumper)
    settings = _SESSION | {"runglass.host": this_host()}
    driver.execute(
        "SELECT set_config(name, value, false) FROM unnest(%s::text[], %s::text[]) s (name, value)",
        (list(settings), list(settings.values())),
    )
    return driver


def prepare(driver: Driver, address: StoreAddress, *, readonly: bool) -> bool:
    """Returns whether the store can only be read."""
    if _checked_version(driver, address) < versions.FORMAT_VERSION:
        if readonly:
            raise StoreError(
                f"{address} is empty, or needs an upgrade", "Open it once as a user who may write."
            )
        usual, driver.longest_silence = driver.longest_silence, None  # An upgrade may be long.
        _migrate(driver, address)
        driver.longest_silence = usual
    [(may_write,)] = driver.execute(
        "SELECT has_table_privilege('runs', 'INSERT')"
        " AND current_setting('transaction_read_only') = 'off'"
    )
    return readonly or not may_write


def _migrate(driver: Driver, address: StoreAddress) -> None:
    from procrastinate.schema import SchemaManager

    [(encoding,)] = driver.execute("SELECT current_setting('server_encoding')")
    if encoding != "UTF8":
        raise StoreError(
            f"{address} has the encoding {encoding}", "Make a database with ENCODING 'UTF8'."
        )
    with driver.transaction():
        driver.execute(TAKE_TURN.encode())
        # Another process may have migrated while this one waited for its turn.
        version = _checked_version(driver, address)
        if version == 0:
            if not driver.execute("SELECT FROM pg_namespace WHERE nspname = 'runglass'").rowcount:
                driver.execute("CREATE SCHEMA runglass")
            driver.execute(SchemaManager.get_schema())
        for migration in versions.MIGRATIONS[version:]:
            statements = map(dialect.definition, versions.statements(migration.read_text()))
            driver.execute(os.linesep.join(filter(None, statements)).encode())
            if (own := Path(__file__).parent / "migrations" / migration.name).exists():
                driver.execute(own.read_bytes())
        driver.execute(SQL("UPDATE format SET version = {}").format(versions.FORMAT_VERSION))


def _checked_version(driver: Driver, address: StoreAddress) -> int:
    listed = "SELECT FROM pg_tables WHERE schemaname = 'runglass' AND tablename = 'format'"
    if not driver.execute(listed.encode()).rowcount:
        return 0
    [(version,)] = driver.execute("SELECT version FROM runglass.format")
    return versions.checked(version, address)
