"""`batch`: lists of up to N items."""

from collections.abc import AsyncIterator, Hashable

from runglass.engine.book import Book
from runglass.engine.items import Item
from runglass.engine.steps.base import Handler, given
from runglass.engine.task import Task
from runglass.model.operations import Write, WriteState
from runglass.store import ledger


class BatchStep(Handler):
    async def units(self) -> AsyncIterator[Item]:
        """Items that were already sent never share a batch with those that weren't, so that a
        later step can skip or send each batch whole."""
        run, size = self.context.run, given(self.context.definition.batch)
        writers = await self._later_writes()
        filling: dict[Hashable, list[Item]] = {}
        for item in self.context.input:
            history: Hashable = ()
            if writers:
                identities = [book.identity(key) for book in writers for key in item.sources]
                identities += [old for b in writers for old, _ in b.former_identities(item.sources)]
                entries = await run.store.read(ledger.get, run.ledger, identities)
                history = tuple(map(_sending, entries))
            history = history, item.is_stand_in
            members = filling.setdefault(history, [])
            members.append(item)
            if len(members) == size:
                yield _batch(filling.pop(history))
        for members in filling.values():
            yield _batch(members)

    async def handle(self, task: Task) -> None:
        task.put(task.item.value)

    async def _later_writes(self) -> list[Book]:
        run, pipeline = self.context.run, self.context.run.definition.pipeline
        if await run.store.read(ledger.is_empty, run.ledger):
            return []
        return [
            Book(run, step.id)
            for index, step in enumerate(pipeline.steps)
            if step.is_write and self.context.index in pipeline.upstream(index)
        ]


def _sending(write: Write | None) -> Hashable:
    """Equal for items that went out in the same batch, and for all that have not gone out."""
    if write is None or write.state is WriteState.REJECTED:
        return None
    return write.run, write.time, write.call


def _batch(members: list[Item]) -> Item:
    return Item([item.value for item in members], "\n".join(item.origin for item in members))
