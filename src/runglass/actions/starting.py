"""Starting a pipeline by hand."""

from collections.abc import Iterable

from runglass.actions.people import current_user
from runglass.config.pipeline import Definition
from runglass.config.settings import Settings, load_settings
from runglass.formats import jsonvalues
from runglass.model.errors import InputError
from runglass.model.payloads import Payload
from runglass.model.status import Trigger
from runglass.runner.detached import ensure_runner
from runglass.runner.launch import Launch, enqueue
from runglass.store.database import Store


async def queue_run(
    store: Store,
    definition: Definition,
    environment: str | None = None,
    input: bytes | None = None,
    *,
    dry_run: bool = False,
    until: str | None = None,
) -> int:
    """`input` is JSON. Follow this with `have_run`, unless the run is meant to wait for `serve`."""
    pipeline = definition.pipeline
    chosen = pipeline.environment(environment, load_settings(store.home).environment)
    launch = Launch(definition, chosen, Trigger.MANUAL, f"Started by {current_user()}")
    if input is not None:
        try:
            jsonvalues.loads(input)
        except InputError as error:
            raise InputError(f"The input: {error}") from None
        launch.input = Payload(input)
    if dry_run:
        launch.details["dry_run"] = True
    if until:
        launch.details["until"] = pipeline.steps[pipeline.index_of(until)].id
    return await enqueue(store, launch)


def have_run(store: Store, run_ids: Iterable[int]) -> None:
    """See that something executes these queued runs: `serve`, or else a runner of their own."""
    try:
        settings = load_settings(store.home)
    except InputError:
        settings = Settings()  # They are queued already, and an error here would strand them.
    ensure_runner(store.home, run_ids, settings.concurrency)
