"""Whether a retry could repeat a write."""

from runglass.formats import words
from runglass.insight.sampling import result_of
from runglass.model.runs import Run, Step
from runglass.model.status import RETRYABLE
from runglass.model.summary import Claim, Safety, Summary
from runglass.store import ledger, overlap, runs, transactions
from runglass.store.sql import Sql

_LISTED = 5


def add_writes(sql: Sql, run: Run, steps: list[Step], summary: Summary) -> None:
    done = ledger.done_by_step(sql, run.ledger, runs.lineage(sql, run)) if run.ledger else {}
    summary.writes_done = sum(done.values())
    summary.writes_unknown = run.unknown_writes if run.ledger else 0
    open_to_retry = run.status in RETRYABLE and not run.retried_in and not run.is_imported
    if open_to_retry and run.ledger and not run.is_dry_run:
        # Runs of a sync share a ledger, so a retry also meets what later ones left in doubt.
        summary.writes_unknown = ledger.count_unknown(sql, run.ledger)
    numbers = {step.name: step.number for step in steps}
    skipped = ", which a retry skips" if open_to_retry else ""
    summary.writes = [
        *_unknown(sql, run, summary.writes_unknown),
        *(
            Claim(f"{words.count(count, 'write')} done in {name}{skipped}.", step=numbers.get(name))
            for name, count in done.items()
        ),
    ]
    if open_to_retry and run.is_pipeline:
        summary.safety, verdict = _verdict(sql, run, summary)
        summary.writes.insert(0, verdict)
    elif open_to_retry:
        summary.safety = Safety.UNKNOWN
        summary.writes[:0] = _observed(sql, run)


def settle_verdict(summary: Summary, risks: list[str], refusal: str | None) -> None:
    """Finish an open verdict with what planning the retry has shown."""
    if refusal:
        summary.writes[0] = f"It can't be retried as it stands. {refusal}"
    elif risks:
        summary.safety = Safety.CHECK
        summary.writes[0] = f"Check first. {' '.join(risks)}"
    else:
        summary.safety = Safety.SAFE
        summary.writes[0] = "Yes. No write is in doubt, and a retry repeats none that is done."


def _verdict(sql: Sql, run: Run, summary: Summary) -> tuple[Safety, str]:
    if run.is_dry_run:
        return Safety.SAFE, "Yes. Its retry is a dry run too, and sends no write."
    if summary.writes_unknown:
        writes = words.count(summary.writes_unknown, "write")
        return Safety.CHECK, f"Not yet. {writes} may or may not have been applied."
    if risk := overtaken(sql, run):
        return Safety.CHECK, Claim(f"Check first. {risk}", **dict(risk.links))
    if (
        summary.writes_done
        or run.details.get("contents_expired")
        or overlap.forgotten_rival(sql, run)
    ):
        plan = f"runglass retry {run.id} --dry-run"
        return Safety.UNKNOWN, f"No write is in doubt. `{plan}` shows any other risk."
    return Safety.SAFE, "Yes. No write is done or in doubt, so there is none to repeat."


def overtaken(sql: Sql, run: Run) -> Claim | None:
    """A later run has written a record whose write failed in this one.

    A retry that starts at the first step reads afresh, so it risks no more than any run does.
    What the run never reached is compared by the retry itself, which holds it back.
    """
    if not run.ledger or run.failed_step in (None, 1):
        return None
    own = runs.lineage(sql, run)
    own_steps = {step.name for step in runs.steps(sql, run)}
    for step, records in overlap.unwritten(sql, run.ledger, own).items():
        for rival in overlap.rivals(sql, records, run.read_by, own):
            if rival.competes_with(step, own_steps):
                return Claim(f"{rival}.", run=rival.run)
    return None


def _unknown(sql: Sql, run: Run, total: int) -> list[str]:
    if not total:
        return []
    claims: list[str] = []
    for write in ledger.unknown(sql, run.ledger, _LISTED):
        evidence = {"call": write.call} if write.run == run.id else {"run": write.run}
        reason = f": {words.shorten(write.note, 120)}" if write.note else ""
        claims.append(Claim(f"Unknown: {write.item} in {write.step}{reason}", **evidence))
    if (more := total - len(claims)) > 0:
        claims.append(f"…and {more:,} more of unknown outcome.")
    return claims


def _observed(sql: Sql, run: Run) -> list[str]:
    """Only a job's recorded calls are seen, so it is never called safe."""
    total, listed = transactions.writes(sql, run.id, _LISTED)
    if not total:
        return ["No writes observed. It may have changed files or databases, which are not seen."]
    return [
        f"{words.count(total, 'write')} observed. Running it again may repeat any of them.",
        *(
            Claim(f"{c.method} {words.shorten(c.url, 100)} → {result_of(c)}", call=c.n)
            for c in listed
        ),
        *([f"…and {total - len(listed):,} more."] if total > len(listed) else []),
    ]
