"""Storing a definition as a revision, and trusting one enough to run it."""

from pathlib import Path

from runglass.config import keys
from runglass.config.home import Home
from runglass.config.pipeline import Definition, parse_definition, written_credentials
from runglass.config.validation import read_text
from runglass.model import times
from runglass.model.errors import InputError, RunglassError
from runglass.model.runs import Revision
from runglass.record.masking import Masker, Redaction
from runglass.record.sealing import seal, unseal_bytes
from runglass.store.definitions import SealedRevision


def sealed_revision(home: Home, definition: Definition, masker: Masker) -> SealedRevision:
    for name, value in written_credentials(definition.pipeline):
        masker.declare(name, value)
    source, redaction = definition.source.encode(), Redaction()
    masked = redaction.apply("body", source, masker.find(source)).decode(errors="replace")
    revision = Revision(definition.pipeline.name, 0, times.now(), str(definition.path), masked)
    signature = keys.sign(home.path, _signed(revision.path, source))
    return SealedRevision(revision, redaction.masks, seal(home, redaction.originals), signature)


def trusted_definition(home: Home, stored: SealedRevision) -> Definition:
    """Writing the store is not enough to have something run: this user must have signed it, or
    it must be what the home's own pipeline file says."""
    revision, path = stored.revision, Path(stored.revision.path)
    source = unseal_bytes(home, revision.source.encode(), stored.masks, stored.sealed)
    signed = keys.signed_by_me(home.path, _signed(revision.path, source), stored.signature)
    if not signed and not _is_installed(home, path, source):
        raise RunglassError(
            f"Revision {revision.number} of {revision.pipeline} was stored by another user",
            f"It can run here only from a file in {home.pipelines}.",
        )
    return parse_definition(source.decode(), path)


def _signed(path: str, source: bytes) -> bytes:
    return b"revision\0" + path.encode(errors="surrogateescape") + b"\0" + source


def _is_installed(home: Home, path: Path, source: bytes) -> bool:
    try:
        return path in home.pipeline_files() and read_text(path).encode() == source
    except InputError:
        return False
