"""The hidden names under which a run stages its files, and clearing them away."""

from runglass.config.expressions import Scope
from runglass.config.file_steps import Files
from runglass.engine import placement
from runglass.engine.digests import digest
from runglass.engine.places.base import Place, hidden_beside
from runglass.model.runs import Run


def staged_name(run: Run, path: str) -> str:
    return hidden_beside(path, _suffix(run))


async def discard(place: Place, run: Run, config: Files, scope: Scope) -> int:
    """Remove all that this run has staged, and say how many files that was.

    They are sought in the place itself: after a crash, the record may not name them all.
    """
    if config.path.names & {"item", "cursor"} or config.action == "copy":
        folder, deep = placement.fixed_folder(config.path, scope), True
    else:
        folder, deep = "".join(config.path.text(scope).rpartition("/")[:2]), False
    await place.connect()
    try:
        entries = await place.list(folder, deep=deep)
    except Exception as error:
        if (failure := place.explain(error)) and failure.type == "not_found":
            return 0
        raise
    names = {entry.path: entry.path.rpartition("/")[2] for entry in entries}
    # Half an upload has a further suffix.
    ours = [path for path, name in names.items() if name[0] == "." and _suffix(run) in name]
    for path in ours:
        await place.remove(path)
    return len(ours)


def _suffix(run: Run) -> str:
    return f"{digest(run.uuid)[:12]}.staged"
