"""Runs for files that appear or change, once they have stopped growing."""

import json

from runglass.config.host import this_host
from runglass.engine.places.local import LocalPlace
from runglass.engine.places.patterns import Pattern
from runglass.formats import words
from runglass.model.status import Trigger
from runglass.runner.launch import prepare
from runglass.runner.triggers.base import Armed, Surroundings
from runglass.store import definitions, marks, queue
from runglass.store.sql import Sql

_Stamps = dict[str, str]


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
        pattern, mark = Pattern.parse(text), armed.mark("files", text)
        # Before the listing, so that what another runner handles meanwhile is never undone.
        seen = await store.read(marks.get, mark)
        entries = await LocalPlace(armed.definition.folder).list(pattern.folder, deep=pattern.deep)
        files = pattern.describe(entries)
        stamps = {file["name"]: f"{file['size']} {file['modified']}" for file in files}
        before, self._last_look[mark] = self._last_look.get(mark, {}), stamps
        # Hosts may or may not see the same folder, so each keeps a list, and heeds all of them.
        lists: dict[str, _Stamps] = json.loads(seen or "{}")
        handled = lists.get(host := this_host() if store.shared else "", {})
        known = {entry for listed in lists.values() for entry in listed.items()}
        settled = {name: stamp for name, stamp in stamps.items() if before.get(name) == stamp}
        new = {name for name, _ in settled.items() - known}
        changed = [file for file in files if file["name"] in new]
        remembered = {name: stamp for name, stamp in handled.items() if name in stamps} | settled
        if remembered == handled or await store.read(_must_wait, armed):
            return
        cause = f"{words.count(len(changed), 'file')} changed in {text}"
        launch = armed.launch(Trigger.FILES, cause, {"files": changed})
        store_run = prepare(store.home, launch)

        def record(sql: Sql) -> None:
            if marks.advance(sql, mark, seen, json.dumps(lists | {host: remembered})) and changed:
                store_run(sql)

        await store.commit(record)


def _must_wait(sql: Sql, armed: Armed) -> bool:
    """The files are not forgotten: they start the next run."""
    paused = armed.name in definitions.paused(sql)
    return paused or queue.active_run(sql, armed.name, armed.environment) is not None
