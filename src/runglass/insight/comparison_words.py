"""A comparison as both front ends lay it out."""

from collections.abc import Callable

from runglass.formats import words
from runglass.model.comparison import LIKELY_WEIGHT, Change, Comparison
from runglass.model.runs import Run, Step

STEP_TITLES = ("Step", "Status", "Items out", "Time")


def heading(found: Comparison) -> str:
    def named(run: Run) -> str:
        return f"{run.id} ({run.status}, {words.moment(run.queued_at)})"

    assert found.other
    return f"From run {named(found.other)} to run {named(found.run)}"


def nothing_to_compare(run: Run) -> str:
    return f"{run.name} has no good run in {run.environment} before run {run.id}"


def grouped(found: Comparison) -> dict[str, list[Change]]:
    groups: dict[str, list[Change]] = {}
    for change in found.changes:
        title = "Likeliest to matter" if change.weight >= LIKELY_WEIGHT else "Lesser changes"
        groups.setdefault(title, []).append(change)
    return groups


def step_row(then: Step | None, now: Step | None) -> list[str]:
    def both(fact: Callable[[Step], str]) -> str:
        old, new = ((fact(step) if step else "") or "–" for step in (then, now))
        return old if old == new else f"{old} → {new}"

    either = now or then
    assert either
    return [
        either.name,
        both(lambda step: step.status),
        both(lambda step: f"{step.items_out:,}"),
        both(lambda step: words.duration(step.duration_ms)),
    ]
