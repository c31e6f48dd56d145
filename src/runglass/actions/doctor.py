"""Checks of a home, each with how to mend what it finds. None sends a message."""

import asyncio
import os
import shutil
import stat
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from runglass.actions import checking
from runglass.actions.runner_state import runner_state
from runglass.config.catalog import Catalog
from runglass.config.home import Home
from runglass.config.secrets import required_secrets
from runglass.config.settings import Settings, load_settings
from runglass.config.store_address import StoreAddress, has_password
from runglass.formats import words
from runglass.model.errors import (
    InputError,
    RunglassError,
    StoreDamagedError,
    StoreError,
    StoreUnreachableError,
    suggest,
)
from runglass.notify.receivers import address_of, named_receivers
from runglass.notify.wake import lacks_secrets
from runglass.record.sealing import seal, unseal
from runglass.runner import moving
from runglass.store import (
    deliveries,
    marks,
    outbox,
    queue,
    restored,
    retry_times,
    search_index,
    shared_keys,
    unsent,
    upkeep,
)
from runglass.store.database import Store

_LARGEST_INDEX_CHECK = 500 * 10**6
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "ceph", "fuse.sshfs", "fuse.glusterfs")

State = Literal["ok", "warning", "problem"]


@dataclass(slots=True, frozen=True)
class Finding:
    subject: str
    state: State
    message: str
    mend: str | None = None


async def examine(home: Home) -> AsyncIterator[Finding]:
    """Goes on past whatever is broken, the store and the settings included."""
    try:
        settings = load_settings(home)
    except InputError as error:
        settings = None
        mend = "Mend that line. Until then, only a runner that is already up notifies or prunes."
        yield Finding("settings", "problem", str(error), mend)
    last_errors: dict[tuple[str, str], str] = {}
    is_guest = False
    try:
        async with Store(home) as store:
            is_guest = await store.read(shared_keys.is_guest)
            async for finding in _store(store, settings or Settings()):
                yield finding
            yield await _runner(store, settings or Settings())
            if notice := await store.read(restored.notice):
                yield Finding("runner", "warning", *notice)
            if notice := await store.read(restored.key_notice):
                yield Finding("permissions", "warning", *notice)
            last_errors = await store.scan(deliveries.last_errors)
    except StoreError as error:
        mend = f"Check that you may read and write {home.store}."
        if isinstance(error, StoreUnreachableError):
            mend = "Check the server, and the address in RUNGLASS_STORE or config.toml."
        yield Finding("store", "problem", error.message, error.hint or mend)
    for finding in _unsent(home):
        yield finding
    for finding in (*_permissions(home, settings, is_guest), *_pipelines(home, settings)):
        yield finding
    if settings and is_guest:
        if settings.notifications.groups or settings.retention.model_fields_set:
            message = "This host lacks the store's secret.key, so it neither notifies nor prunes"
            mend = "Move its [notifications] and [retention] to the runners."
            yield Finding("settings", "warning", message, mend)
    elif settings:
        for finding in await asyncio.to_thread(list, _channels(home, settings, last_errors)):
            yield finding


async def _store(store: Store, settings: Settings) -> AsyncIterator[Finding]:
    if damage := await store.scan(upkeep.damage):
        raise StoreDamagedError(damage[0], store.address)
    size, runs = await store.read(upkeep.total_bytes), await store.read(upkeep.run_count)
    held = f"{words.count(runs, 'run')} in {words.size(size)}"
    yield Finding(
        "store", "ok", f"{store.address} {'answers' if store.shared else 'is sound'}: {held}"
    )
    if store.shared and not store.readonly and not await store.read(shared_keys.seals_alike):
        message = "This home's public.key is not the store's, so no runner can open its secrets"
        yield Finding("permissions", "problem", message, f"Copy a runner's to {store.home.path}.")
    if not store.shared and (kind := file_system(store.home.store)).startswith(
        _NETWORK_FILE_SYSTEMS
    ):
        message = f"It is on a network file system ({kind}), where a second machine would damage it"
        yield Finding("store", "warning", message, "Keep the home on a local disk.")
    free, budget = shutil.disk_usage(store.home.store).free, settings.retention.size
    if not store.shared and free < settings.notifications.low_disk:
        mend = "Set ages or a size under [retention] in config.toml, then: runglass prune"
        yield Finding("size", "warning", f"Only {words.size(free)} of the disk is free", mend)
    elif budget and await store.scan(upkeep.used_bytes) > budget:
        yield Finding(
            "size", "warning", f"Over its budget of {words.size(budget)}", "runglass prune"
        )
    elif store.shared:
        yield Finding("size", "ok", "Not checked: the database's disk can't be seen from here")
    else:
        yield Finding("size", "ok", f"{words.size(free)} of the disk is free")
    if store.readonly:
        place = store.address if store.shared else store.home.store
        mend = f"To record or retry, you need to be able to write {place}."
        yield Finding("permissions", "warning", "You may only read the store", mend)
    elif size > _LARGEST_INDEX_CHECK:
        yield Finding("search", "ok", "Not checked: in a store this large, that would hold up runs")
    else:
        # Only SQLite's check is a write, and this one need not take the turn of every host.
        for problem in await (store.scan if store.shared else store.write)(search_index.check):
            yield Finding("search", "problem", problem, "runglass doctor --reindex")


def _unsent(home: Home) -> Iterator[Finding]:
    paths = home.unsent_files()
    for path in (damaged := [path for path in paths if path.suffix == unsent.DAMAGED]):
        yield Finding("unsent", "warning", f"{path} is damaged", "Its run can't be stored: rm it.")
    with suppress(StoreError):  # An address that can't be read has been reported.
        address = StoreAddress.of(home)
        ours = sum(unsent.is_for(address, path) for path in paths)
        for number, whose, mend in (
            (ours, "", "Once the store answers, any command sends what waits: runglass ls"),
            (
                len(paths) - len(damaged) - ours,
                " for another store",
                "Run any command with RUNGLASS_STORE set to the address that the job had.",
            ),
        ):
            if number:
                waits = f"{words.count(number, 'run')}{whose} {'wait' if number > 1 else 'waits'}"
                yield Finding("unsent", "warning", f"{waits} in {home.unsent}", mend)


def file_system(path: Path, mounts: Path = Path("/proc/self/mounts")) -> str:
    """Its type, or nothing where the system does not say."""
    lines = os.fsdecode(mounts.read_bytes()).splitlines() if mounts.exists() else []
    kinds = {
        Path(place.replace("\\040", " ")): kind for _, place, kind, *_ in map(str.split, lines)
    }
    path = path.resolve()
    return next((kinds[folder] for folder in (path, *path.parents) if folder in kinds), "")


async def _runner(store: Store, settings: Settings) -> Finding:
    try:
        await moving.refuse_if_left_behind(store)
    except RunglassError as error:
        return Finding("runner", "problem", error.message, error.hint)
    state, pipelines = await runner_state(store), Catalog(store.home).definitions.values()
    if state.serving:
        return Finding(
            "runner", "ok", f"serve is up, with {state.busy} of {state.concurrency} busy"
        )
    rules = [*settings.notifications.rules, *(r for d in pipelines for r in d.pipeline.notify)]
    queued = await store.read(queue.next_pending, 2**31)
    # On one machine, a helper sends them without serve.
    notified = await store.read(marks.get, outbox.NOTIFIED)
    idle = {
        "triggers": any(definition.pipeline.triggers for definition in pipelines),
        "scheduled retries": await store.read(retry_times.due_retries, 2**62),
        "queued runs": queued and not state.working,
        "rules with expect": any(rule.expect for rule in rules),
        "notifications": store.shared and notified and await store.read(deliveries.outstanding),
    }
    if waiting := [name for name, present in idle.items() if present]:
        message = f"serve is not running, and these need it: {', '.join(waiting)}"
        return Finding("runner", "warning", message, "Run it as a service: runglass serve")
    return Finding("runner", "ok", "serve is not running, and nothing needs it")


def _permissions(home: Home, settings: Settings | None, is_guest: bool) -> Iterator[Finding]:
    anyone, writers = stat.S_IRWXO, stat.S_IWGRP | stat.S_IWOTH
    secret = [home.secret_key, home.path / "signing.key", *home.secrets.glob("*.env")]
    if settings and has_password(settings.store):
        secret.append(home.settings)
    trusted = [home.path, home.settings, home.public_key, home.pipelines, *home.pipeline_files()]
    found = []
    for paths, bits, exposure, change in (
        ([*secret, home.store], anyone, "is open to every user", "o-rwx"),
        (trusted, writers, "can be changed by other users", "go-w"),
    ):
        for path in paths:
            if os.access(path, os.F_OK) and path.stat().st_mode & bits & _reach(home, path.parent):
                mend = f"chmod {change} {path}"
                found.append(Finding("permissions", "problem", f"{path} {exposure}", mend))
    try:
        if not is_guest:
            unseal(home, seal(home, [b"check"]))
    except RunglassError as error:
        mend = "Without the key that goes with public.key, no secret can be shown or retried."
        found.append(Finding("permissions", "warning", error.message, mend))
    yield from found or [Finding("permissions", "ok", "The keys and secrets are private")]


def _reach(home: Home, folder: Path) -> int:
    """The permission bits that count inside a folder: those of users who can get into it."""
    bits = stat.S_IRWXG | stat.S_IRWXO
    for mode in (home.path.stat().st_mode, folder.stat().st_mode):
        bits &= (stat.S_IRWXG * bool(mode & stat.S_IXGRP)) | (
            stat.S_IRWXO * bool(mode & stat.S_IXOTH)
        )
    return bits


def _pipelines(home: Home, settings: Settings | None) -> Iterator[Finding]:
    files, problems = checking.check(home, [])
    # Broken settings come first, and have been reported.
    for problem in (problems := problems[settings is None :]):
        yield Finding("pipelines", "problem", str(problem), "Mend it, then: runglass check")
    environment = (settings or Settings()).environment
    for name, definition in Catalog(home).definitions.items():
        try:
            required_secrets(home, environment, definition.pipeline.secret_names(environment))
        except InputError as error:
            yield Finding("pipelines", "warning", f"{name}: {error.message}", error.hint)
    if not problems:
        yield Finding("pipelines", "ok", words.count(files, "valid file"))


def _channels(
    home: Home, settings: Settings, last_errors: dict[tuple[str, str], str]
) -> Iterator[Finding]:
    wanted = settings.notifications
    if not wanted.groups:
        yield Finding("channels", "ok", "No notification groups are set up")
        return
    from runglass.notify.channels import channel_of

    in_use = set()
    for group in wanted.groups:
        test = f"runglass notifications test {group}"
        for name, receiver in named_receivers(settings, group).items():
            try:
                in_use.add(channel := channel_of(address_of(home, settings, receiver).url))
            except InputError as error:
                mend = error.hint or f"Mend its URL in config.toml, then: {test}"
                state: State = "warning" if lacks_secrets(home) else "problem"
                yield Finding("channels", state, f"{group}: {name}: {error.message}", mend)
                continue
            if error_text := last_errors.get((group, name)):
                message = f"{group}: {name}: its last delivery failed: {error_text}"
                yield Finding("channels", "warning", message, f"Once it is back: {test}")
            else:
                yield Finding("channels", "ok", f"{group}: {name} is a valid {channel} receiver")
    for channel in sorted({*wanted.disabled.channels, *wanted.disabled.on_channel} - in_use):
        message = f"notifications.disabled names {channel}, which no receiver is on"
        yield Finding("channels", "warning", message, suggest(channel, in_use))
