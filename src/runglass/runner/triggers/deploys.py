"""A run when a pipeline's definition changes."""

from runglass.config.pipeline import Definition, load_definition
from runglass.engine.digests import digest
from runglass.model.errors import InputError
from runglass.model.status import Trigger
from runglass.runner.launch import prepare
from runglass.runner.triggers.base import Armed, Surroundings
from runglass.store import definitions, marks
from runglass.store.sql import Sql


class Deploys:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        # Each version is looked at once, or two runners whose files differ would deploy in turns.
        self._settled: dict[str, str] = {}

    async def tick(self, now: int) -> None:
        for armed in self._around.triggers("deploy"):
            with self._around.isolated(f"The deploy trigger of {armed.name}"):
                await self._compare(armed)

    async def _compare(self, armed: Armed) -> None:
        store, mark = self._around.store, armed.mark("deploy")
        version = digest(armed.definition.source)
        if self._settled.get(mark) == version:
            return
        seen = await store.read(marks.get, mark)
        if seen == version:
            self._settled[mark] = version
            return
        if not _is_on_disk(armed.definition):
            return
        store_run = prepare(store.home, armed.launch(Trigger.DEPLOY, "The definition changed"))

        def record(sql: Sql) -> bool:
            is_ours = marks.advance(sql, mark, seen, version)
            if is_ours and armed.name not in definitions.paused(sql):
                store_run(sql)
            return is_ours

        if await store.commit(record):
            self._settled[mark] = version


def _is_on_disk(definition: Definition) -> bool:
    """Another runner may have seen an edit, and deployed it, before this one reads the files."""
    try:
        return load_definition(definition.path).source == definition.source
    except InputError:
        return False
