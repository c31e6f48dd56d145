"""How a retry might fail to recognise a write that is done, and so send it again."""

from runglass.config.pipeline import Pipeline
from runglass.config.steps import StepDefinition
from runglass.formats import words


def risks_to_done_writes(
    done: dict[str, int], start: int, now: Pipeline, before: Pipeline | None, *, repeat: bool
) -> list[str]:
    """`done` counts the writes by step, and `start` is the first step that runs again."""
    risks = []
    ids = [step.id for step in now.steps]
    for name, number in done.items():
        writes = f"{words.count(number, 'write')} done in {name}"
        if name not in ids:
            if any(step.is_write for step in now.steps[start:]):
                risks.append(f"{writes} can't be recognised: that step is gone or renamed.")
            continue
        index = ids.index(name)
        step, old = now.steps[index], _step_named(before, name)
        same_key = step.key and (old is None or old.key == step.key)
        if index < start:
            continue
        if repeat:
            risks.append(f"{writes} would be sent again.")
        elif old and _record_sources(before, name) != _record_sources(now, name):
            risks.append(f"{writes} may not be recognised: its source has changed.")
        elif old and start < index and _file_moved_unnoticed(before, old, step):
            risks.append(f"{writes} may not be recognised: its path has changed.")
        elif now.depends_on_batching(index) and any(
            now.steps[earlier].batch for earlier in now.upstream(index) if earlier >= start
        ):
            risks.append(f"{writes} may not be recognised: its batches may form differently.")
        elif not same_key and (source := _read_again(now, index, start)):
            risks.append(
                f"{source} is read again, and a record that has changed since would be sent"
                f" again despite the {writes}."
            )
    return risks


def _file_moved_unnoticed(
    before: Pipeline | None, old: StepDefinition, new: StepDefinition
) -> bool:
    """Such a file is recognised only if it would hold exactly the same records again."""
    if not (before and old.files and old.files.write and new.files):
        return False
    return old.files.write != new.files.write and not before.traces_file_records


def _step_named(pipeline: Pipeline | None, name: str) -> StepDefinition | None:
    return next((step for step in pipeline.steps if step.id == name), None) if pipeline else None


def _record_sources(pipeline: Pipeline | None, name: str) -> list[str]:
    """The steps that gave this step's items their identity."""
    if pipeline is None:
        return []
    earlier = (pipeline.steps[index] for index in pipeline.upstream(pipeline.index_of(name)))
    return [
        f"{step.id} {step.checkpoint and step.checkpoint.cursor.source}"
        for step in earlier
        if step.makes_records
    ]


def _read_again(pipeline: Pipeline, index: int, start: int) -> str | None:
    for earlier in pipeline.upstream(index):
        step = pipeline.steps[earlier]
        if earlier >= start and step.makes_records and not step.is_write:
            return step.id
    return None
