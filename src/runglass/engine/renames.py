"""A sync's ledger outlives edits, so a write step that is renamed keeps its first name there."""

import json

from runglass.config.pipeline import Pipeline, templates
from runglass.config.steps import StepDefinition
from runglass.engine.items import digest
from runglass.store import marks
from runglass.store.database import Store


async def ledger_names(
    store: Store, ledger: str, pipeline: Pipeline, *, keep: bool
) -> dict[str, str]:
    """By step id. A new step is a renamed one if a step that is gone wrote to the same place."""
    mark, today = f"writers/{ledger}", {step.id: step for step in pipeline.steps if step.is_write}
    stored = await store.read(marks.get, mark)
    known: dict[str, list[str]] = json.loads(stored or "{}")
    for step_id, step in today.items():
        target = _target(step)
        gone = (old for old, (_, place) in known.items() if old not in today and place == target)
        if step_id in known:
            name = known[step_id][0]
        elif old_id := next(gone, None):
            name = known.pop(old_id)[0]
        else:
            name, taken = step_id, {name for name, _ in known.values()}
            while name in taken:
                name += "+"
        known[step_id] = [name, target]
    if keep and json.dumps(known) != stored:
        await store.commit(marks.put, mark, json.dumps(known))
    return {step_id: known[step_id][0] for step_id in today}


def _target(step: StepDefinition) -> str:
    if step.http:
        return digest(step.http.method, str(step.http.url.source))
    function = step.python.function if step.python else ""
    return digest(function, *(str(part.source) for part in templates(step.files or step.command)))
