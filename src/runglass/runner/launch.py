"""Putting a pipeline run on the queue."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from runglass.config.home import Home
from runglass.config.pipeline import Definition
from runglass.config.secrets import available_secrets
from runglass.engine.preparation import INPUT_ORIGIN
from runglass.engine.revisions import sealed_revision
from runglass.model import times
from runglass.model.errors import InputError, RunglassError
from runglass.model.events import RunFinished, RunQueued
from runglass.model.payloads import Payload
from runglass.model.runs import DEFAULT_TIME_LIMIT_MS, SYNC_LEDGER, TRIAL_DETAILS
from runglass.model.status import Level, Status, Trigger
from runglass.record.masking import Masker
from runglass.record.recording import Recording
from runglass.runner import moving
from runglass.store import definitions, restored, runs, writer
from runglass.store.database import Store
from runglass.store.sql import Sql


@dataclass(slots=True)
class Launch:
    definition: Definition
    environment: str
    trigger: Trigger
    cause: str
    """The first line of its log: who or what started it."""
    input: Payload | None = None
    time: int = field(default_factory=times.now)
    details: dict[str, Any] = field(default_factory=dict)
    lineage: dict[str, Any] = field(default_factory=dict)
    """The fields of `RunQueued` that tie a retry to its original."""
    uuid: str | None = None
    """Set where the same cause may arrive twice, and must make one run."""
    skipped: bool = False
    """Record it as skipped, for its `cause`, and don't run it."""


class PausedError(RunglassError):
    def __init__(self, name: str, *, by_restore: bool) -> None:
        why = ", since the store was restored from a backup and it could repeat writes" * by_restore
        super().__init__(
            f"{name} is paused{why}", f"Unpause it with: runglass pipelines unpause {name}"
        )


async def enqueue(
    store: Store, launch: Launch, guard: Callable[[Sql], object] | None = None
) -> int:
    """Returns the run's id once it is on disk. `guard` shares the transaction, and may raise."""
    store.require_writable()
    await moving.before_running(store)
    prepared = prepare(store.home, launch)

    def guarded(sql: Sql) -> int:
        if guard:
            guard(sql)
        return prepared(sql)

    return await store.commit(guarded)


def prepare(home: Home, launch: Launch) -> Callable[[Sql], int]:
    """Mask and pack a run outside any transaction. The result stores it, inside one."""
    pipeline = launch.definition.pipeline
    masker = masker_for(home, launch.definition, launch.environment)
    revision = sealed_revision(home, launch.definition, masker)
    recording = Recording(home, masker, clock=lambda: launch.time, uuid=launch.uuid)
    queued = _queued(launch, recording.uuid)
    recording.emit(queued)
    recording.log(Level.INFO, launch.cause)
    if launch.input:
        launch.input.origin, launch.input.label = INPUT_ORIGIN, "input"
        recording.payload(launch.input)
    if launch.skipped:
        recording.emit(RunFinished(Status.SKIPPED, launch.time, launch.cause))
    batch = recording.take()

    def store(sql: Sql) -> int:
        if launch.uuid and (earlier := runs.by_uuid(sql, launch.uuid)):
            return earlier.id
        if pipeline.name in definitions.paused(sql) and not launch.details.get("dry_run"):
            raise PausedError(pipeline.name, by_restore=restored.is_held(sql, pipeline.name))
        queued.revision = definitions.save(sql, revision)
        run_id = writer.apply(sql, batch)
        assert run_id is not None
        return run_id

    return store


def masker_for(home: Home, definition: Definition, environment: str) -> Masker:
    masker = Masker()
    with suppress(InputError):  # The run itself reports a bad secrets file.
        names = definition.pipeline.all_secret_names
        for name, value in available_secrets(home, environment, names).items():
            masker.declare(name, value)
    return masker


def _queued(launch: Launch, uuid: str) -> RunQueued:
    pipeline, details = launch.definition.pipeline, dict(launch.details)
    if launch.input:
        details["input"] = True
    if pipeline.notify:
        details["notify"] = [rule.for_a_run() for rule in pipeline.notify]
    if pipeline.limits.time != DEFAULT_TIME_LIMIT_MS:
        details["time_limit"] = pipeline.limits.time
    queued = RunQueued(
        pipeline.name,
        launch.trigger,
        launch.time,
        pipeline.kind,
        pipeline.group,
        launch.environment,
        pipeline.priority,
        details=details,
        **launch.lineage,
    )
    if not any(map(details.get, TRIAL_DETAILS)):
        queued.retry_schedule = pipeline.retry.schedule
    if not queued.ledger and pipeline.is_sync:
        queued.ledger = f"{SYNC_LEDGER}{pipeline.name}/{launch.environment}"
    elif not queued.ledger and any(step.is_write for step in pipeline.steps):
        queued.ledger = uuid
    return queued
