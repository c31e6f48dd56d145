"""Retrying runs by hand, and settling the writes whose outcome is unknown."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from runglass.actions.people import current_user
from runglass.actions.starting import have_run
from runglass.capture import rerun
from runglass.formats import words
from runglass.model.errors import RunglassError
from runglass.model.operations import Write, WriteState
from runglass.model.runs import Run
from runglass.model.status import Kind, Trigger
from runglass.runner.retries import RetryChoices, RetryPlan, make_retry, plan_pipeline_retry
from runglass.store import ledger, transactions
from runglass.store.database import Store

__all__ = ["Retried", "RetryChoices", "RetryPlan", "plan_retry", "retry", "settle_writes"]

_LISTED_WRITES = 10


@dataclass(slots=True)
class Retried:
    made: dict[int, int] = field(default_factory=dict)
    """The new run's id, by the id of the run that it retries."""
    refused: dict[int, str] = field(default_factory=dict)


async def plan_retry(store: Store, run: Run, choices: RetryChoices | None = None) -> RetryPlan:
    """What a retry would do. It changes nothing."""
    choices = choices or RetryChoices()
    if _is_command(run):
        return await _plan_command(store, run, choices)
    plan = await plan_pipeline_retry(store, run, choices)
    if plan.definition and not plan.definition.pipeline.retry.manual:
        plan.refusal = f"{run.name} does not allow manual retries (retry.manual)"
    return plan


async def retry(store: Store, plans: Iterable[RetryPlan], *, accept_risks: bool) -> Retried:
    """Make each retry that can be made, and see that it runs."""
    store.require_writable()
    result, queued = Retried(), []
    try:
        for plan in plans:
            try:
                result.made[plan.run.id] = made = await _carry_out(store, plan, accept_risks)
            except RunglassError as error:
                result.refused[plan.run.id] = str(error)
            else:
                if not _is_command(plan.run):
                    queued.append(made)
    finally:
        if queued:
            have_run(store, queued)
    return result


async def _carry_out(store: Store, plan: RetryPlan, accept_risks: bool) -> int:
    run = plan.run
    if plan.refusal:
        raise RunglassError(plan.refusal)
    if plan.risks and not accept_risks:
        raise RunglassError(f"Run {run.id} was not retried. {' '.join(plan.risks)}")
    if _is_command(run):
        return await rerun.start_again(store, run)
    return await make_retry(store, plan, f"{current_user()} retried run {run.id}")


async def settle_writes(store: Store, run: Run, writes: Iterable[Write], *, done: bool) -> int:
    """Take a person's word that these writes were applied, or were not and may be sent again."""
    state, verdict = (WriteState.DONE, "done") if done else (WriteState.REJECTED, "to send again")
    identities = [write.identity for write in writes]
    note = f"{current_user()} marked it as {verdict}"
    return await store.commit(ledger.settle, run.ledger or "", identities, state, note)


def _is_command(run: Run) -> bool:
    return run.kind is Kind.COMMAND and run.revision is None and run.trigger is not Trigger.API


async def _plan_command(store: Store, run: Run, choices: RetryChoices) -> RetryPlan:
    command = await rerun.stored_command(store, run)
    plan = RetryPlan(run, choices, command.refusal)
    if choices != RetryChoices():
        plan.refusal = plan.refusal or "A command can only be run again as a whole"
    plan.notes = [f"It runs {command.command_line} in {command.cwd}", *command.notes]
    total, listed = await store.scan(transactions.writes, run.id, _LISTED_WRITES)
    plan.notes += [
        f"Earlier write: {call.method} {call.url} → {call.status or call.error}" for call in listed
    ]
    seen = f"{words.count(total, 'write')} observed" if total else "No writes observed"
    plan.risks.append(f"{seen}. The whole command runs again, and may repeat anything that it did.")
    return plan
