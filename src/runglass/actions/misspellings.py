"""Names in settings and triggers that just miss a pipeline's, and so apply to nothing."""

import asyncio
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from runglass.config.catalog import Catalog
from runglass.config.home import Home
from runglass.config.pipeline import Definition
from runglass.config.settings import Settings
from runglass.config.store_address import StoreAddress
from runglass.model.errors import InputError, RunglassError

_LIKENESS = 0.8


def misspelt_names(
    home: Home, catalog: Catalog, settings: dict[Path, Settings], definitions: list[Definition]
) -> list[InputError]:
    """A recorded job has no file, so a name that is merely unknown is no fault."""
    known = catalog.definitions | {each.pipeline.name: each for each in definitions}
    folded = {name.casefold(): name for name in known}
    spelt_right = {*known, *(path.stem for path in catalog.problems)}
    suspects = [
        (where, name, folded[nearest[0]])
        for where, name, user in _uses(settings, definitions, known.values())
        if name not in spelt_right
        and (nearest := get_close_matches(name.casefold(), folded.keys() - {user}, 1, _LIKENESS))
    ]
    if not suspects:
        return []
    with ThreadPoolExecutor(1) as thread:  # The caller may be in an event loop.
        recorded = thread.submit(asyncio.run, _recorded_names(home)).result()
    return [
        InputError(f"{where}: no pipeline or recorded job is named {name!r}. Did you mean {meant}?")
        for where, name, meant in suspects
        if name not in recorded
    ]


def _uses(
    settings: dict[Path, Settings], definitions: list[Definition], known: Iterable[Definition]
) -> Iterator[tuple[str, str, str]]:
    """Where each name is written, the name, and the pipeline that it can't mean, if any."""
    kinds = {
        each.pipeline.name.casefold(): (each.pipeline.name, each.pipeline.kind) for each in known
    }
    for path, each in settings.items():
        for name, age in each.retention.pipelines.items():
            alike = kinds.get(name.casefold())
            if not alike or each.retention.age_of(*alike) != age:
                yield f"{path}: retention.pipelines", name, ""
        for rule in each.notifications.rules:
            for name in rule.pipeline:
                if set(name).isdisjoint("*?["):
                    yield f"{path}: the rule {rule.label}", name, ""
    for definition in definitions:
        for trigger in definition.pipeline.triggers:
            if trigger.after:
                yield (
                    f"{definition.path}: after",
                    trigger.after,
                    definition.pipeline.name.casefold(),
                )


async def _recorded_names(home: Home) -> list[str]:
    from runglass.store import history
    from runglass.store.database import Store

    with suppress(RunglassError):
        if StoreAddress.of(home).exists():
            async with Store(home, readonly=True) as store:
                return (await store.read(history.known_values))["pipeline"]
    return []
