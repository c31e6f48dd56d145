"""Clearing away what an abandoned run had staged."""

import asyncio

from runglass.config.secrets import required_secrets
from runglass.engine import preparation
from runglass.engine.failures import StepError
from runglass.engine.places import staging
from runglass.engine.places.access import place_for
from runglass.engine.revisions import definition_to_run
from runglass.formats import words
from runglass.model.errors import RunglassError
from runglass.model.runs import Run
from runglass.record.masking import Masker
from runglass.store import definitions, runs
from runglass.store.database import Store

_PATIENCE_SECONDS = 60


async def clear_staged_files(store: Store, run: Run) -> str:
    """Says what came of it, with no secret. A server that is out of reach is no error here."""
    masker = Masker()
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return f"Removed {words.count(await _discard(store, run, masker), 'staged file')}"
    except (RunglassError, StepError, TimeoutError) as error:
        reason = masker.text(str(error) or "timed out")
        return f"Its staged files, named like {staging.staged_name(run, '*')}, may remain: {reason}"


async def _discard(store: Store, run: Run, masker: Masker) -> int:
    stored = await store.read(definitions.get, run.name, run.revision)
    definition = definition_to_run(store.home, stored, run.environment)
    pipeline, steps = definition.pipeline, await store.read(runs.steps, run)
    # Earlier steps have cleared up after themselves.
    begun = [step.name for step in steps if step.type == "publish" and not step.parent]
    config = pipeline.steps[pipeline.index_of(begun[-1])].files if begun else None
    if config is None:
        return 0
    secrets = required_secrets(store.home, run.environment, pipeline.secret_names(run.environment))
    for name, value in secrets.items():
        masker.declare(name, value)
    scope = preparation.base_scope(run, pipeline, secrets)
    scope["input"] = (await preparation.stored_input(store, run))[0]
    place = place_for(config, scope, definition.folder)
    try:
        return await staging.discard(place, run, config, scope)
    except Exception as error:
        raise place.explain(error) or error from None
    finally:
        await place.close()
