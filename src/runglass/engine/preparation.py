"""What a run needs before its first step: secrets, variables, input, cursor and earlier output."""

from typing import Any

from runglass.config.expressions import Scope, new_scope
from runglass.config.pipeline import Pipeline
from runglass.config.secrets import required_secrets
from runglass.engine import renames, reuse, starting_point
from runglass.engine.context import RunContext
from runglass.engine.digests import digest
from runglass.engine.items import Spool, value_of
from runglass.model import times
from runglass.model.errors import RunglassError
from runglass.model.payloads import Payload
from runglass.model.runs import RUN_LEVEL, Run, Step
from runglass.model.status import Level, Status
from runglass.record.sealing import Learn
from runglass.store import runs
from runglass.store.database import Store

INPUT_ORIGIN = "input"


async def prepare(context: RunContext) -> starting_point.StartingPoint:
    """Fill in the context's scope and first item."""
    run, pipeline = context.run, context.definition.pipeline
    context.recording.log(
        Level.INFO,
        f"Preparing {run.name}, revision {run.revision}, in {run.environment}"
        + (" as a dry run: no write will be sent" if context.dry_run else ""),
    )
    names = pipeline.secret_names(run.environment)
    secrets = required_secrets(context.store.home, run.environment, names)
    for name, value in [*pipeline.credentials, *secrets.items()]:
        context.declare_secret(name, value)
    context.scope = base_scope(run, pipeline, secrets)
    context.scope["input"] = await _load_input(context)
    if pipeline.is_sync:
        context.ledger_names = await renames.ledger_names(
            context.store, context.ledger, pipeline, keep=not context.dry_run
        )
    return await starting_point.load(context)


def base_scope(run: Run, pipeline: Pipeline, secrets: dict[str, str]) -> Scope:
    moment = times.iso(run.root_time)
    described = {"id": run.id, "pipeline": run.name, "environment": run.environment}
    scope = new_scope(secrets=secrets, run=described | {"time": moment, "date": moment[:10]})
    scope["vars"] = variables(pipeline.variables(run.environment), scope)
    return scope


def variables(templates: dict[str, Any], scope: Scope) -> dict[str, Any]:
    """Each may use the ones above it."""
    values: dict[str, Any] = {}
    for name, template in templates.items():
        values[name] = template.value(scope | {"vars": values})
    return values


async def stored_input(store: Store, run: Run, learn: Learn | None = None) -> tuple[Any, Payload]:
    """Its value, and the payload that holds it."""
    stored: Payload | None = Payload(b"{}")
    if run.has_input:
        stored = await anext(reuse.stored_output(store, run.id, RUN_LEVEL, run.owner, learn), None)
    if stored is None:
        raise RunglassError("The trigger's input is no longer stored")
    return value_of(stored.data, stored.media_type), stored


async def _load_input(context: RunContext) -> Any:
    value, stored = await stored_input(context.store, context.run, context.learn_secret)
    spool = Spool()
    # Separate runs can be compared by their records. In a sync, each run's input is a new one.
    context.input_origin = digest(context.run.root if context.in_a_sync else stored.data)
    spool.append(stored.data, stored.media_type, context.input_origin)
    context.outputs[None] = (RUN_LEVEL, spool)
    return value


async def reusable_steps(context: RunContext) -> tuple[list[Step], int, list[Step]]:
    """The steps that an earlier attempt finished, and those to take from the run being retried."""
    run, store, pipeline = context.run, context.store, context.definition.pipeline
    # Failures wait for a retry: reading again could make a write that is done look new.
    usable = (Status.SUCCESS, Status.WARNINGS)
    own = await store.read(reuse.complete_steps, run, pipeline, usable) if run.payloads else []
    earlier_run, wanted = run.reuses
    if not wanted:
        return own, 0, []
    original = await store.read(runs.get, earlier_run)
    earlier = await store.read(reuse.complete_steps, original, pipeline, usable)
    if len(earlier) < wanted:
        raise RunglassError(f"Run {earlier_run} no longer has the output that this run needs")
    return own, earlier_run, earlier[:wanted]
