"""Runs that follow the end of another pipeline's run."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from runglass.engine.digests import digest
from runglass.model.runs import Run
from runglass.model.status import Status, Trigger
from runglass.runner.launch import PausedError, prepare
from runglass.runner.triggers.base import Armed, Surroundings
from runglass.store import marks, outbox, runs
from runglass.store.sql import Sql

MARK = "followers"
_PAGE = 200


class _Place(NamedTuple):
    """How far one pipeline has followed the outbox. The mark holds them all, by name."""

    reached: int
    file: str


class Followers:
    def __init__(self, around: Surroundings) -> None:
        self._around = around

    async def tick(self, now: int) -> None:
        if await self._around.lacking("followers"):
            return  # All runners keep one list of places, and this one would drop theirs.
        while await self._follow_page():
            pass

    async def _follow_page(self) -> bool:
        """Returns whether there may be more."""
        store = self._around.store
        seen = await store.read(marks.get, MARK)
        triggers = list(self._around.triggers("after"))
        files = {armed.name: armed.definition.path.name for armed in triggers}
        places, waiting = await self._places(seen, files)
        ended = []
        if places:
            start = min(place.reached for place in places.values())
            ended = await store.read(outbox.finished_after, start, _PAGE)
        ends = {run_id: entry for entry, run_id in ended}
        followers: list[Callable[[Sql], int]] = []
        for run in reversed(await store.read(runs.get_many, set(ends)) if ends else []):
            behind = [armed for armed in triggers if places[armed.name].reached < ends[run.id]]
            followers += self._followers(run, behind)
        last = max(ends.values(), default=0)
        moved = {name: _Place(max(at.reached, last), at.file) for name, at in places.items()}
        value = json.dumps(moved | waiting, sort_keys=True)

        def record(sql: Sql) -> None:
            if marks.advance(sql, MARK, seen, value):
                for store_run in followers:
                    with suppress(PausedError):
                        store_run(sql)

        if value != (seen or "{}"):
            await store.write(record)
        return len(ended) == _PAGE

    async def _places(
        self, seen: str | None, files: dict[str, str]
    ) -> tuple[dict[str, _Place], dict[str, _Place]]:
        """Those of the pipelines that follow now, and of those that wait for a file's mending."""
        catalog, stored = self._around.catalog, json.loads(seen or "{}")
        known = {name: _Place(*place) for name, place in stored.items()}
        broken = {path.name for path in catalog.problems}
        waiting = {
            name: place
            for name, place in known.items()
            if name not in catalog.definitions and place.file in broken
        }
        reached = {name: known[name].reached for name in files if name in known}
        if new := files.keys() - reached.keys():
            # A newcomer joins the others, or else starts from now.
            now = await self._around.store.read(outbox.last_place)
            reached |= dict.fromkeys(new, max(reached.values(), default=now))
        return {name: _Place(reached[name], file) for name, file in files.items()}, waiting

    def _followers(self, run: Run, triggers: list[Armed]) -> Iterator[Callable[[Sql], int]]:
        is_real = not (run.is_trial or run.is_imported)
        for armed in triggers if is_real else ():
            trigger = armed.trigger
            if trigger.after != run.name or run.status not in trigger.on:
                continue
            with self._around.isolated(f"The after trigger of {armed.name}"):
                if armed.environment != run.environment:
                    continue
                about = {
                    "run": run.id,
                    "pipeline": run.name,
                    "status": run.status,
                    "error": run.error,
                }
                cause = f"Follows run {run.id} of {run.name} ({run.status})"
                launch = armed.launch(Trigger.PIPELINE, cause, None if trigger.input else about)
                launch.details["chain"] = chain = [*run.details.get("chain", ()), run.name]
                launch.uuid = digest(run.uuid, armed.name)
                if armed.name in chain:
                    launch.cause = (
                        f"It would start itself again: {' → '.join([*chain, armed.name])}"
                    )
                    launch.skipped = True
                    if run.status is Status.SKIPPED:
                        continue
                yield prepare(self._around.store.home, launch)
