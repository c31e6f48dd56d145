"""What a run did, in the words of its kind."""

from runglass.formats import words
from runglass.model.operations import Operation, Outcome
from runglass.model.runs import Run, Step
from runglass.model.status import Kind, Status
from runglass.model.summary import Claim
from runglass.store import operations
from runglass.store.sql import Sql

MAX_LISTED = 50

_TROUBLE = (Outcome.FAILED, Outcome.NEEDS_REVIEW)
_WORDING = {
    Kind.SYNC: ("row", "added"),
    Kind.FILES: ("file", "delivered"),
    Kind.REPORT: ("document", "issued"),
}
_STATES = {
    Outcome.PROCESSED: "done",
    Outcome.FAILED: "failed",
    Outcome.NEEDS_REVIEW: "needs review",
    Outcome.WAITING: "waiting",
}


def tally(sql: Sql, run: Run, steps: list[Step]) -> str | None:
    """Such as "37 rows added, 3 failed"."""
    totals = operations.totals(sql, run.id) if run.operations else {}

    def total(outcome: Outcome) -> int:
        return totals.get((True, outcome), 0) + totals.get((False, outcome), 0)

    if run.kind in _WORDING:
        noun, verb = _WORDING[run.kind]
        done = f"{words.count(totals.get((True, Outcome.PROCESSED), 0), noun)} {verb}"
    else:
        done = f"{words.count(total(Outcome.PROCESSED), 'operation')} done"
    parts = [done] if total(Outcome.PROCESSED) or (totals and run.kind in _WORDING) else []
    if failed := total(Outcome.FAILED):
        parts.append(f"{failed:,} failed" if parts else f"{words.count(failed, 'item')} failed")
    checks = [step for step in steps if step.type == "check"]
    findings = sum(step.items_failed for step in checks)
    if (to_review := total(Outcome.NEEDS_REVIEW) - findings) > 0:
        parts.append(f"{to_review:,} to review")
    if waiting := total(Outcome.WAITING):
        parts.append(f"{waiting:,} waiting")
    if findings:
        parts.insert(0, f"needs attention, {words.count(findings, 'finding')}")
    elif checks and run.status is Status.SUCCESS:
        parts.insert(0, "healthy")
    return ", ".join(parts) or None


def details(sql: Sql, run: Run, steps: list[Step]) -> list[str]:
    """Each file's state for a run of files; otherwise each item that needs a look."""
    outcomes = tuple(Outcome) if run.kind is Kind.FILES else _TROUBLE
    listed = operations.page(sql, run.id, 0, MAX_LISTED + 1, outcomes) if run.operations else []
    by_number = {step.number: step for step in steps}
    lines: list[str] = [
        Claim(_line(operation, by_number.get(operation.step)), call=operation.call)
        for operation in listed[:MAX_LISTED]
    ]
    return [*lines, "…and more"] if len(listed) > MAX_LISTED else lines


def _line(operation: Operation, step: Step | None) -> str:
    if step and step.type == "check" and operation.outcome is Outcome.NEEDS_REVIEW:
        return f"{step.name}: {operation.detail}"
    where = f" in {step.name}" if step else ""
    state = f"{operation.item}: {_STATES[operation.outcome]}{where}"
    return f"{state}: {operation.detail}" if operation.detail else state
