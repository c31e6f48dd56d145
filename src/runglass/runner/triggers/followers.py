"""Runs that follow the end of another pipeline's run."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from runglass.engine.digests import digest
from runglass.model.runs import Run
from runglass.model.status import Status, Trigger
from runglass.runner.launch import PausedError, prepare
from runglass.runner.triggers.base import Surroundings
from runglass.store import marks, outbox, runs
from runglass.store.sql import Sql

MARK = "followers"
_PAGE = 200


class Followers:
    def __init__(self, around: Surroundings) -> None:
        self._around = around

    async def tick(self, now: int) -> None:
        if await self._around.lacking("followers"):
            return  # All runners keep one place, and this one would pass their runs by.
        store = self._around.store
        seen = await store.read(marks.get, MARK)
        if next(self._around.triggers("after"), None) is None:
            if seen is not None and not self._around.catalog.problems:
                await store.write(marks.forget_others, MARK, set())
        elif seen is None:
            await store.write(lambda sql: marks.advance(sql, MARK, None, outbox.last_place(sql)))
        else:
            while await self._follow_page():
                pass

    async def _follow_page(self) -> bool:
        """Returns whether there may be more."""
        store = self._around.store
        seen = await store.read(marks.get, MARK)
        ended = await store.read(outbox.finished_after, int(seen or 0), _PAGE)
        if seen is None or not ended:
            return False
        finished = await store.read(runs.get_many, {run_id for _, run_id in ended})
        followers = [follower for run in reversed(finished) for follower in self._followers(run)]

        def record(sql: Sql) -> None:
            if marks.advance(sql, MARK, seen, ended[-1][0]):
                for store_run in followers:
                    with suppress(PausedError):
                        store_run(sql)

        await store.write(record)
        return len(ended) == _PAGE

    def _followers(self, run: Run) -> Iterator[Callable[[Sql], int]]:
        is_real = not (run.is_trial or run.is_imported)
        for armed in self._around.triggers("after") if is_real else ():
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
