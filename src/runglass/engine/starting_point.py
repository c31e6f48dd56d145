"""Where a sync's run reads from: the saved cursor, or for a retry the original's."""

from dataclasses import dataclass, field
from typing import Any

from runglass.engine.checkpoint import check_saved
from runglass.engine.context import RunContext
from runglass.engine.items import rank
from runglass.formats import jsonvalues, words
from runglass.model.runs import Run
from runglass.model.status import Level, Status
from runglass.record.sealing import unseal_position
from runglass.store import cursors, ledger, runs
from runglass.store.sql import Sql


@dataclass(slots=True)
class StartingPoint:
    saved: Any = None
    is_own: bool = False
    """It reads from the saved cursor, and not for an earlier run."""
    read_again_for: list[int] = field(default_factory=list)
    doubt: str | None = None
    """Why it may not meet the items that an earlier run left."""


async def load(context: RunContext) -> StartingPoint:
    run, steps = context.run, context.definition.pipeline.steps
    found = next(((n, step.checkpoint) for n, step in enumerate(steps) if step.checkpoint), None)
    if found is None:
        return StartingPoint()
    index, checkpoint = found
    stored, earlier, placed_since = await context.store.read(_look_up, run, context.ledger)
    saved, start = _opened(context, stored), checkpoint.start.value(context.scope)
    limit, reads = context.cursor_limit, run.reuses[1] <= index
    command = f"runglass pipelines cursor {run.name} --env {run.environment}"
    check_saved(saved, start, command)
    limit.expect(saved, start, command)
    if placed_since:
        limit.block()  # What was read before then says nothing of the records from there on.

    point, cursor = StartingPoint(saved), saved
    # A run that failed left the cursor alone, so the saved one has passed nothing of its own.
    stretches = [one.details[cursors.STRETCH] for one in earlier if cursors.STRETCH in one.details]
    if stretches:
        cursor, end = _opened(context, stretches[0][0]), _opened(context, stretches[-1][1])
        point.read_again_for = [one.id for one in earlier] if reads else []
        if reads and end is not None and (saved is None or rank(saved) != rank(end)):
            # Records beyond are other runs' work, which an edit could make look new.
            limit.end_at(end)
            context.recording.log(Level.INFO, f"Leaving the records after {end} to other runs")
    elif reads:
        troubled = [one.id for one in earlier if one.status is Status.WARNINGS]
        if troubled and saved is not None:
            limit.block()  # A stretch of its own would pass for the original's.
            point.doubt = (
                f"The cursor that run {troubled[0]} read from is not known, so its items may not"
                f" have been read again. To go back for them: {command} --set VALUE"
            )
        point.is_own = point.doubt is None
    cursor = context.scope["cursor"] = start if cursor is None else cursor
    where = "the beginning" if cursor is None else f"the cursor {cursor}"
    context.recording.log(Level.INFO, f"Reading from {where}")
    return point


async def left_out(context: RunContext, point: StartingPoint) -> str | None:
    """Why a retry that went well has still not done what it was for."""
    if not point.read_again_for or context.run.is_trial:
        return point.doubt
    unsent = await context.store.read(cursors.unsent, context.ledger, point.read_again_for)
    if not unsent:
        return None
    return (
        f"{words.count(len(unsent), 'item')} still not sent, such as {unsent[0]}:"
        " the source no longer gives it, or a step left it out"
    )


def _look_up(sql: Sql, run: Run, book: str) -> tuple[str | None, list[Run], bool]:
    behind = runs.lineage(sql, run)[1:]
    earlier = sorted(runs.get_many(sql, behind), key=lambda one: one.id) if behind else []
    return ledger.cursor(sql, book), earlier, cursors.was_placed_since(sql, book, run.read_by)


def _opened(context: RunContext, stored: str | None) -> Any:
    if stored is None:
        return None
    opened = unseal_position(context.store.home, stored, "cursor", context.run.owner)
    if opened != stored:
        context.learn_secret("cursor", opened.removeprefix('"').removesuffix('"').encode())
    return jsonvalues.loads(opened)
