"""Working out what a retry would do, and making it."""

from dataclasses import dataclass, field

from runglass.config.pipeline import Definition, Pipeline, templates
from runglass.engine import reuse
from runglass.engine.revisions import then_and_now, trusted_definition
from runglass.formats import words
from runglass.insight.safety import overtaken
from runglass.model import times
from runglass.model.errors import InputError, RunglassError, StoreError
from runglass.model.operations import Write, WriteState
from runglass.model.runs import RUN_LEVEL, TRIAL_DETAILS, Run
from runglass.model.status import RETRYABLE, Category, Status, Trigger
from runglass.runner.launch import Launch, enqueue
from runglass.runner.retry_risks import risks_to_done_writes
from runglass.store import definitions, ledger, overlap, runs
from runglass.store.database import Store
from runglass.store.sql import Sql


@dataclass(slots=True, frozen=True)
class RetryChoices:
    from_step: str | None = None
    own_revision: bool = False
    """Use the definition as it was for the run, not today's."""
    repeat_writes: bool = False


@dataclass(slots=True)
class RetryPlan:
    run: Run
    choices: RetryChoices
    refusal: str | None = None
    """Why it can't be retried."""
    definition: Definition | None = None
    starts_at: str | None = None
    """The first step that will run again."""
    reused: tuple[int, int] = (0, 0)
    """The run whose output is taken, and for how many leading steps."""
    done: dict[str, int] = field(default_factory=dict)
    """The writes that are done, counted by step."""
    unknown: list[Write] = field(default_factory=list)
    risks: list[str] = field(default_factory=list)
    """How a write might be repeated. With any, a person must confirm."""
    notes: list[str] = field(default_factory=list)
    overtaken: bool = False
    """One of the risks is that a later run has written the same records."""
    forgotten: int = 0
    """If a risk is that later runs' writes have been pruned, the newest of those runs."""

    def sentences(self) -> list[str]:
        """What the retry will do, apart from its risks."""
        said = [f"It picks up at step {self.starts_at}."] if self.starts_at else []
        if self.done and not self.choices.repeat_writes:
            counts = ", ".join(f"{number:,} in {step}" for step, number in self.done.items())
            said.append(f"It skips the writes that are done: {counts}.")
        return [*said, *self.notes]


async def plan_pipeline_retry(store: Store, run: Run, choices: RetryChoices) -> RetryPlan:
    plan = RetryPlan(run, choices)
    try:
        _check_retryable(run, choices)
        stored = await store.read(definitions.get, run.name, run.revision)
        own: Definition | None
        if choices.own_revision:
            own = current = trusted_definition(store.home, stored)
        else:
            own, current = then_and_now(store.home, stored)
        if own and own.source != current.source:
            plan.notes.append(f"It uses today's definition, changed since revision {run.revision}.")
        elif own and run.failure_category == Category.SETUP:
            plan.notes.append("Its definition is the same, so the setup failure may recur.")
        plan.definition = current
        await store.read(_fill_in, plan, current.pipeline, own.pipeline if own else None)
    except RunglassError as error:
        # With a definition at hand, bad input is the asker's mistake, such as a step's name.
        if isinstance(error, StoreError) or (plan.definition and isinstance(error, InputError)):
            raise
        plan.refusal = str(error)
    return plan


async def make_retry(
    store: Store, plan: RetryPlan, cause: str, *, scheduled: bool = False, now: int | None = None
) -> int:
    """Queue the retry. Its risks have been accepted, so its unknown writes will be sent again."""
    run, choices = plan.run, plan.choices
    assert plan.definition is not None
    kept = {key: run.details[key] for key in TRIAL_DETAILS if key in run.details}
    details = kept | {
        "root": run.root,
        "time": run.root_time,
        "reuse": plan.reused,
    }
    if choices.repeat_writes:
        details["repeat_writes"] = True
    if plan.reused[1]:
        details["read_by"] = run.read_by
    if plan.overtaken:
        details["despite_later_runs"] = True
    if plan.forgotten:
        details["despite_pruned"] = plan.forgotten
    lineage = {"ledger": run.ledger, "retry_number": run.retry_number + scheduled}
    if choices.from_step:
        lineage |= {"rerun_of": run.id, "from_step": choices.from_step}
    else:
        lineage["retry_of"] = run.id
    launch = Launch(plan.definition, run.environment, Trigger.RETRY, cause, time=now or times.now())
    launch.details, launch.lineage = details, lineage
    if run.has_input:
        launch.input = await anext(reuse.stored_output(store, run.id, RUN_LEVEL, run.owner), None)
        if launch.input is None:
            raise RunglassError(f"The input of run {run.id} is no longer stored")

    def only_once(sql: Sql) -> None:
        latest = runs.get(sql, run.id)
        _check_retryable(latest, choices)
        if scheduled and latest.next_retry_at is None:
            raise RunglassError(f"The scheduled retry of run {run.id} was cancelled")
        if run.ledger and plan.unknown:
            identities = [write.identity for write in plan.unknown]
            ledger.settle(sql, run.ledger, identities, WriteState.REJECTED, cause)

    return await enqueue(store, launch, only_once)


def _check_retryable(run: Run, choices: RetryChoices) -> None:
    if run.is_imported:
        raise RunglassError("An imported run is never executed")
    if run.revision is None:
        raise RunglassError(f"Run {run.id} was recorded by a program. Start that program again")
    if run.retried_in:
        raise RunglassError(f"Run {run.id} was already retried, in run {run.retried_in}")
    if run.status is Status.PAUSED:
        raise RunglassError(f"Run {run.id} is paused. Resume or abandon it")
    if run.status is Status.SUCCESS and not choices.from_step:
        raise RunglassError(f"Run {run.id} succeeded. It can only be rerun from a chosen step")
    if run.status not in RETRYABLE | {Status.SUCCESS}:
        raise RunglassError(f"Run {run.id} is {run.status}, so there is nothing to retry")


def _fill_in(sql: Sql, plan: RetryPlan, pipeline: Pipeline, before: Pipeline | None) -> None:
    run = plan.run
    if run.details.get("contents_expired"):
        expired = f"The payloads of run {run.id} have expired"
        if run.has_input:
            raise RunglassError(f"{expired}, and a retry needs its input")
        if plan.choices.from_step and pipeline.index_of(plan.choices.from_step):
            raise RunglassError(f"{expired}. Rerun from {pipeline.steps[0].id}")
        plan.notes.append(f"{expired}, so no earlier output is used.")
    plan.reused = _reusable(sql, plan, pipeline, before)
    start = plan.reused[1]
    plan.starts_at = pipeline.steps[start].id if start < len(pipeline.steps) else None
    if run.is_dry_run:
        return
    plan.done = ledger.done_by_step(sql, run.ledger, runs.lineage(sql, run))
    plan.unknown = ledger.unknown(sql, run.ledger)
    if plan.unknown:
        writes = words.count(len(plan.unknown), "write")
        plan.risks.append(f"{writes} of unknown outcome would be sent again.")
    plan.risks += risks_to_done_writes(
        plan.done, start, pipeline, before, repeat=plan.choices.repeat_writes
    )
    if start and (later_run := overtaken(sql, run)):
        plan.risks.append(later_run)
        plan.overtaken = True
    sends_old_records = start and any(step.is_write for step in pipeline.steps[start:])
    if sends_old_records and (pruned := overlap.forgotten_rival(sql, run)):
        plan.risks.append(f"{pruned}.")
        plan.forgotten = pruned.run


def _reusable(
    sql: Sql, plan: RetryPlan, pipeline: Pipeline, before: Pipeline | None
) -> tuple[int, int]:
    run, chosen = plan.run, plan.choices.from_step
    usable = (Status.SUCCESS, Status.WARNINGS) if chosen else (Status.SUCCESS,)
    source, complete = run.id, len(reuse.complete_steps(sql, run, pipeline, usable))
    earlier, wanted = run.reuses
    if complete < wanted:
        # It ended before it had taken over all of the earlier output.
        for original in runs.get_many(sql, [earlier]):
            found = len(reuse.complete_steps(sql, original, pipeline, usable))
            complete, source = max((complete, source), (min(found, wanted), earlier))
    if chosen:
        if complete < (start := pipeline.index_of(chosen)):
            lacking = pipeline.steps[complete].id
            raise RunglassError(f"Run {run.id} lacks the output of {lacking}. Rerun from there")
        return source, start
    if run.status is Status.WARNINGS and run.failure_category is None:
        return source, 0  # Checking the same items again could only give the same findings.
    return source, min(complete, _unchanged_steps(before, pipeline, run.environment))


def _unchanged_steps(before: Pipeline | None, now: Pipeline, environment: str) -> int:
    if before is None:
        return len(now.steps)
    same_variables = before.variables(environment) == now.variables(environment)
    for index, (old, new) in enumerate(zip(before.steps, now.steps, strict=False)):
        computes_with_vars = not new.goes_outside and any("vars" in t.names for t in templates(new))
        if old != new or (computes_with_vars and not same_variables):
            return index
    return len(now.steps)
