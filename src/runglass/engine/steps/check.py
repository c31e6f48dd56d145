"""`check`: an assertion. Items pass through, and each that breaks it is a finding."""

from runglass.engine.failures import Finding
from runglass.engine.steps.base import Handler, given
from runglass.engine.task import Task
from runglass.formats import jsonvalues


class CheckStep(Handler):
    async def handle(self, task: Task) -> None:
        check, scope = given(self.context.definition.check), task.scope
        holds = check.that.value(scope)
        task.put(task.item.value)
        if not holds:
            finding = check.finding.text(scope) if check.finding else f"not {check.that.source}"
            evidence = check.evidence.value(scope) if check.evidence else task.item.value
            raise Finding(f"{finding}. Evidence: {jsonvalues.dumps(evidence).decode()}", "finding")
