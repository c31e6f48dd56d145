"""Moving the history between SQLite and PostgreSQL."""

import asyncio
import shutil
from pathlib import Path

from runglass.actions.backup import write_file
from runglass.config.home import Home
from runglass.config.store_address import OWN_FILE, VARIABLE, StoreAddress
from runglass.formats import words
from runglass.model.errors import InputError, RunglassError
from runglass.runner import moving
from runglass.store import copying, history, moves, presence, unsent, upkeep
from runglass.store.database import Store
from runglass.store.sql import Sql
from runglass.store.sqlite import files

_State = tuple[int, object, list[int | None]]
"""The number of runs, their fingerprint, and the progress of pipelines."""


def migrate(home: Home, target: str, report: copying.Report) -> str:
    """Blocks. Returns what to tell the user. The source is only read."""
    source = StoreAddress.of(home)
    is_url = "://" in target
    if is_url == bool(source.url):
        other = (
            f"{OWN_FILE}, a folder or a .db file" if is_url else "postgresql://user@host/database"
        )
        raise InputError(f"The store {source} is of that kind already", f"Give {other}.")
    runs, before, progress = asyncio.run(_state(source, at_rest=True))
    if waiting := sum(unsent.is_for(source, path) for path in home.unsent_files()):
        raise RunglassError(
            f"The copy would lack {words.count(waiting, 'run')} from {home.unsent}",
            "Any other command stores what waits there, such as runglass ls. Then try again.",
        )
    if is_url:
        address = StoreAddress.parse(home, target, "The target")
        copying.copy(source, address, report)
        asyncio.run(_open_once(address))
        moving.note_copied(home)
        place, use = str(address), f"set store in {home.settings}, or {VARIABLE}, to its address"
    else:
        place, use = _to_file(source, target, report, progress)
    if asyncio.run(_state(source))[1] != before:
        raise RunglassError(
            f"Runs were recorded in {source} meanwhile, and {place} lacks them",
            "Stop the jobs that record there, and migrate again into an empty store.",
        )
    return f"Copied and verified {words.count(runs, 'run')} in {place}. To use it, {use}."


def _to_file(
    source: StoreAddress, target: str, report: copying.Report, progress: list[int | None]
) -> tuple[str, str]:
    home, path = source.home, Path(target).expanduser().absolute()
    if target == OWN_FILE:
        file, use = home.database, f"remove store from {home.settings}, and unset {VARIABLE}"
    elif path.suffix in (".db", ".sqlite", ".sqlite3"):
        file, use = (
            path,
            "retire the database, and make it store/history.db in a home with these keys",
        )
    else:
        others = "copy pipelines/, secrets/ and config.toml there without its store line"
        file, use = Home(path).database, f"{others}, unset {VARIABLE}, and give --home {path}"
    # A log that was left behind may hold the last runs of a file that was moved away.
    if file.exists() or files.log_bytes(file):
        raise InputError(
            f"{file if file.exists() else files.log_of(file)} exists",
            f"Close any explorer that has it open, and move {file}* away. Or choose another place.",
        )
    if file == Home(path).database:
        _new_home(home, Home(path))
    write_file(source, file, report)
    for each in (home, Home(path)):
        if file == each.database:
            moving.note_returned(each, source, progress)
    return str(file), use


def _new_home(old: Home, new: Home) -> None:
    try:
        for folder in (new.path, new.store):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        for key in old.path.glob("*.key"):
            if not (new.path / key.name).exists():
                shutil.copy(key, new.path)
    except OSError as error:
        raise RunglassError(f"Cannot make the home {new.path}: {error.strerror}") from None


async def _open_once(address: StoreAddress) -> None:
    """So that it has this home's public key before any other host offers one."""
    async with Store(address.home, address=address):
        pass


async def _state(source: StoreAddress, *, at_rest: bool = False) -> _State:
    def look(sql: Sql) -> _State:
        if at_rest and any(presence.living(sql, role) for role in ("runner", "worker", "job")):
            # A queued run would then be executed from each store.
            raise RunglassError(
                f"A runner or a recorded job is using {source}",
                "Stop runglass serve, let active runs end, and try again.",
            )
        return upkeep.run_count(sql), history.fingerprint(sql), moves.progress(sql)

    async with Store(source.home, readonly=True) as store:
        return await store.read(look)
