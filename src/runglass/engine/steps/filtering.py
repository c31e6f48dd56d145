"""`filter`: keeps the items for which a condition holds."""

from runglass.engine.steps.base import Handler, given
from runglass.engine.task import Task


class FilterStep(Handler):
    async def handle(self, task: Task) -> None:
        if given(self.context.definition.filter).value(task.scope):
            task.put(task.item.value)
