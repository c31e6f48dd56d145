"""The store's format, and the migrations that bring either kind of database to it."""

import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from runglass.model.errors import StoreError

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
FORMAT_VERSION = len(MIGRATIONS)


def checked(version: int, store: object) -> int:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{store} has format {version}, and this runglass reads up to {FORMAT_VERSION}",
            "Upgrade runglass. The store was not changed.",
        )
    return version


def statements(script: str) -> Iterator[str]:
    # `executescript` would commit, and a migration must be one transaction.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    if re.sub(r"--.*", "", statement).strip():
        yield statement
