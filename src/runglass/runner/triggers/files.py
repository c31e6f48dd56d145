"""Runs for files that appear or change, once they have stopped growing."""

import asyncio
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from runglass.config.host import this_host
from runglass.engine.places.local import LocalPlace
from runglass.engine.places.patterns import Pattern
from runglass.formats import words
from runglass.model.status import Trigger
from runglass.runner.launch import Launch, prepare
from runglass.runner.triggers import handled_files
from runglass.runner.triggers.base import Armed, Surroundings
from runglass.store import definitions, marks, queue
from runglass.store.sql import Sql

_Stamps = dict[str, str]
"""The size and time of each file, by its `_key`."""


class FileWatches:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._last_look: dict[str, _Stamps] = {}

    async def tick(self, now: int) -> None:
        for armed in self._around.triggers("files"):
            with self._around.isolated(f"The file trigger of {armed.name}"):
                await self._look(armed)

    async def _look(self, armed: Armed) -> None:
        assert armed.trigger.files is not None
        store, text = self._around.store, armed.trigger.files.text(armed.scope())
        # One list for all of a pipeline's patterns, so that editing one resends nothing.
        pattern, mark, start = Pattern.parse(text), armed.mark("files"), armed.definition.folder
        watch = armed.mark("files", text)
        # Before the listing, so that what another runner handles meanwhile is never undone.
        seen = await store.read(marks.get, mark)
        entries = await LocalPlace(start).list(pattern.folder, deep=pattern.deep)
        files = {_key(start, file["path"]): file for file in pattern.describe(entries)}
        stamps = {key: f"{file['size']} {file['modified']}" for key, file in files.items()}
        before, self._last_look[watch] = self._last_look.get(watch, {}), stamps
        # Hosts may or may not see the same folder, so each keeps a list, and heeds all of them.
        lists: dict[str, handled_files.Handled] = json.loads(seen or "{}")
        handled = lists.get(host := this_host() if store.shared else "", {})
        fresh = {
            key: stamp
            for key, stamp in stamps.items()
            if before.get(key) == stamp and (key not in handled or handled[key][0] != stamp)
        }
        gone = await asyncio.to_thread(_gone, start, pattern, handled.keys() - stamps.keys())
        if not (fresh or gone):
            return
        # A run may move its file aside and back, which must not start the next run.
        if await store.read(queue.active_run, armed.name, armed.environment) is not None:
            return
        if armed.name in await store.read(definitions.paused):
            fresh = {}  # They are not forgotten: they start a run once it is resumed.
            if not gone:
                return
        found = await asyncio.to_thread(handled_files.sort_out, start, fresh, lists, host)
        remembered = {key: entry for key, entry in handled.items() if key not in gone} | found.all
        launch = _launch(armed, text, [files[key] for key in found.changed], len(found.same))
        store_run = prepare(store.home, launch)

        def record(sql: Sql) -> None:
            is_first = marks.advance(sql, mark, seen, json.dumps(lists | {host: remembered}))
            if is_first and (found.changed or found.same):
                store_run(sql)

        await store.commit(record)


def _launch(armed: Armed, pattern: str, changed: list[dict[str, Any]], same: int) -> Launch:
    """Files that were only saved again are told of, for whoever expected a run."""
    passed = f"{words.count(same, 'file')} saved again with the same content"
    if not changed:
        return replace(armed.launch(Trigger.FILES, f"{passed} in {pattern}"), skipped=True)
    cause = f"{words.count(len(changed), 'file')} changed in {pattern}"
    cause += f". Left out: {passed}" if same else ""
    return armed.launch(Trigger.FILES, cause, {"files": changed})


def _key(start: Path, path: str) -> str:
    """The same however a pattern spells the folder, and wherever the home is moved."""
    return os.path.normpath(start / path).removeprefix(f"{os.path.normpath(start)}/")


def _gone(start: Path, pattern: Pattern, keys: set[str]) -> set[str]:
    """Only of the folder that was just listed: another may be out of reach for a while."""
    folder = Path(os.path.normpath(start / pattern.folder))
    paths = {key: Path(os.path.normpath(start / key)) for key in keys}
    return {
        key
        for key, path in paths.items()
        if (path.is_relative_to(folder) if pattern.deep else path.parent == folder)
        and not os.path.lexists(path)
    }
