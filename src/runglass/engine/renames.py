"""A sync's ledger outlives edits, so a write step that is renamed keeps its first name there."""

import json
from dataclasses import asdict, dataclass, field

from runglass.config.pipeline import Pipeline, templates
from runglass.config.steps import StepDefinition
from runglass.engine.digests import digest
from runglass.store import marks
from runglass.store.database import Store


@dataclass(slots=True)
class Writer:
    """A write step as the ledger knows it."""

    name: str
    step: str
    target: str
    beside: list[str] = field(default_factory=list)
    """The writers that have been in one definition with it, and so are certainly others."""


@dataclass(slots=True, frozen=True)
class Names:
    own: str
    perhaps: tuple[Writer, ...] = ()
    """Steps that are gone, any of which may be this one before a change of name and destination."""


async def ledger_names(
    store: Store, ledger: str, pipeline: Pipeline, *, keep: bool
) -> dict[str, Names]:
    """By step id."""
    mark = f"writers/{ledger}"
    stored = await store.read(marks.get, mark)
    gone = [Writer(**fields) for fields in json.loads(stored or "[]")]
    today = _recognised({step.id: _target(step) for step in pipeline.steps if step.is_write}, gone)
    for writer in today:
        writer.beside = sorted({*writer.beside, *(other.name for other in today)})
    known = json.dumps([asdict(writer) for writer in sorted(today + gone, key=lambda w: w.name)])
    if keep and known != stored:
        await store.commit(marks.put, mark, known)
    return {
        writer.step: Names(writer.name, tuple(old for old in gone if old.name not in writer.beside))
        for writer in today
    }


def _recognised(targets: dict[str, str], known: list[Writer]) -> list[Writer]:
    """Takes today's steps out of `known`. A destination says more than a name, which may be
    given to another step."""
    taken, found = {writer.name for writer in known}, {}
    for by_name, by_target in ((True, True), (False, True), (True, False)):
        for step, target in targets.items():
            alike = (
                writer
                for writer in known
                if (writer.step == step, writer.target == target) == (by_name, by_target)
            )
            if step not in found and (writer := next(alike, None)):
                known.remove(writer)
                found[step] = Writer(writer.name, step, target, writer.beside)
    for step in sorted(targets.keys() - found.keys()):
        name = step
        while name in taken:
            name += "+"
        found[step] = Writer(name, step, targets[step])
    return list(found.values())


def _target(step: StepDefinition) -> str:
    if step.http:
        return digest(step.http.method, str(step.http.url.source))
    function = step.python.function if step.python else ""
    return digest(function, *(str(part.source) for part in templates(step.files or step.command)))
