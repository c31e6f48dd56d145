"""An OTLP/JSON file: a run for each trace, and for each service whose records have no trace."""

from typing import IO

from runglass.capture.importers.otlp import json_text
from runglass.capture.importers.otlp.merging import merge
from runglass.capture.importers.otlp.signals import Signals
from runglass.capture.importers.source import Source
from runglass.capture.importers.staging import Imported, Naming
from runglass.model.errors import InputError
from runglass.store.database import Store


async def read(store: Store, source: Source, naming: Naming, _: IO[bytes]) -> list[Imported]:
    signals = Signals(source.modified)
    json_text.read_into(signals, source.whole(), lambda share: source.progress(share / 2))
    if not signals.spans and not signals.records:
        raise InputError("It holds no spans and no log records", "Metrics are not imported.")
    return await merge(
        store, signals, naming, live=False, progress=lambda share: source.progress((1 + share) / 2)
    )
