"""Writing a run to a file. Secrets stay masked, and their sealed originals stay here."""

import re
from collections.abc import Callable, Iterator

from runglass.actions.exports import har, journal
from runglass.actions.summarising import incident_note
from runglass.model.errors import InputError, suggest
from runglass.model.runs import Run
from runglass.store import runs
from runglass.store.database import Store
from runglass.store.sql import Sql

FORMATS = {"journal": ".jsonl", "har": ".har", "markdown": ".md"}
"""Each format's file extension."""

_WRITERS = {"journal": journal.pieces, "har": har.pieces}
_BLOCK_BYTES = 256 * 1024


async def export(store: Store, run: Run, format: str, write: Callable[[bytes], object]) -> None:
    """The run as it is now. `write` is called on this thread, with whole lines."""
    _check(format)
    if format == "markdown":
        note = await incident_note(store, await store.read(runs.get, run.id))
        write(note.encode(errors="replace"))
        return
    # Each block is read in a transaction of its own, so a slow reader never holds up the store.
    borrowed = Sql()

    def everything() -> Iterator[bytes]:
        yield from _WRITERS[format](borrowed, runs.get(borrowed, run.id))

    def next_block(sql: Sql, pieces: Iterator[bytes]) -> bytes:
        borrowed.connection = sql.connection
        block = bytearray()
        for piece in pieces:
            block += piece
            if len(block) >= _BLOCK_BYTES:
                break
        return bytes(block)

    pieces = everything()
    while block := await store.scan(next_block, pieces):
        write(block)


def file_name(run: Run, format: str) -> str:
    """Such as `order-sync-4821.jsonl`. It names no folder, whatever the run is called."""
    _check(format)
    name = re.sub(r"[^\w.-]+", "-", run.name)[:50].strip(".-") or "run"
    return f"{name}-{run.id}{FORMATS[format]}"


def _check(format: str) -> None:
    if format not in FORMATS:
        raise InputError(f"{format!r} is not a format", suggest(format, FORMATS))
