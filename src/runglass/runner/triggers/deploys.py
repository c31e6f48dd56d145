"""A run when a pipeline's definition changes."""

from runglass.engine.items import digest
from runglass.model.status import Trigger
from runglass.runner.launch import prepare
from runglass.runner.triggers.base import Armed, Surroundings
from runglass.store import definitions, marks
from runglass.store.sql import Sql


class Deploys:
    def __init__(self, around: Surroundings) -> None:
        self._around = around

    async def tick(self, now: int) -> None:
        for armed in self._around.triggers("deploy"):
            with self._around.isolated(f"The deploy trigger of {armed.name}"):
                await self._compare(armed)

    async def _compare(self, armed: Armed) -> None:
        store, mark = self._around.store, armed.mark("deploy")
        seen, version = await store.read(marks.get, mark), digest(armed.definition.source)
        if seen == version:
            return
        store_run = prepare(store.home, armed.launch(Trigger.DEPLOY, "The definition changed"))

        def record(sql: Sql) -> None:
            if marks.advance(sql, mark, seen, version) and armed.name not in definitions.paused(
                sql
            ):
                store_run(sql)

        await store.commit(record)
