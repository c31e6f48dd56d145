"""A consistent copy of the store, made while it is in use."""

import sqlite3
import tempfile
from collections.abc import Callable
from pathlib import Path

from runglass.config.catalog import Catalog
from runglass.config.home import Home
from runglass.config.store_address import StoreAddress
from runglass.model.errors import InputError, RunglassError
from runglass.store import copying, restored
from runglass.store.copying import Report
from runglass.store.sql import Sql
from runglass.store.sqlite import files, replacing, upkeep


def back_up(home: Home, target: Path, report: Report, *, replace: bool = False) -> None:
    """Blocks. A SQLite file that appears whole or not at all, readable only by its owner."""
    source = StoreAddress.of(home)
    if not (source.url or source.exists()):
        raise InputError(f"There is no store in {home.path}")
    if target.is_dir():
        raise InputError(f"{target} is a folder", f"Name a file, like {target / 'history.db'}.")
    own = (home.secret_key, home.public_key, home.settings, home.path / "signing.key")
    if target.resolve().is_relative_to(home.store.resolve()) or target.resolve() in map(
        Path.resolve, own
    ):
        raise InputError(f"{target} belongs to the home that is being copied")
    if target.exists() and not (replace and target.is_file()):
        raise InputError(f"{target} exists", "Choose another name, or add --force to replace it.")

    def hold(sql: Sql) -> None:
        """Already, so that it is safe however it is put back."""
        restored.hold(sql, Catalog(home).definitions)
        restored.note_key(sql, home)

    write_file(source, target, report, hold)


def write_file(
    source: StoreAddress, target: Path, report: Report, edit: Callable[[Sql], None] | None = None
) -> None:
    try:
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as folder:
            draft = Home(Path(folder).absolute())
            draft.store.mkdir()
            if source.url:
                copying.copy(source, StoreAddress(draft), report)
            else:
                upkeep.copy(source.home, draft.database)
            if edit:
                with replacing.editing(draft) as sql:
                    edit(sql)
            draft.database.chmod(0o600)
            files.put_in_place(draft.database, target)
    except OSError as error:
        raise RunglassError(f"Cannot write {target}: {error.strerror}") from None
    except sqlite3.DatabaseError as error:
        raise RunglassError(f"Cannot copy the store to {target}: {error}") from None
