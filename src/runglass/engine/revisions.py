"""Storing a definition as a revision, and trusting one enough to run it."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from runglass.config import keys
from runglass.config.catalog import Catalog
from runglass.config.files import read_text
from runglass.config.home import Home, inside
from runglass.config.pipeline import Definition, load_definition, parse_definition
from runglass.config.settings import load_settings
from runglass.model import times
from runglass.model.errors import InputError, RunglassError
from runglass.model.runs import Revision
from runglass.record.masking import Masker, Redaction
from runglass.record.sealing import seal_bytes, unseal_bytes
from runglass.store.definitions import SealedRevision


def masked_source(definition: Definition, masker: Masker) -> tuple[str, Redaction]:
    for name, value in definition.pipeline.credentials:
        masker.declare(name, value)
    source, redaction = definition.source.encode(), Redaction()
    return redaction.apply("body", source, masker.find(source)).decode(errors="replace"), redaction


def sealed_revision(home: Home, definition: Definition, masker: Masker) -> SealedRevision:
    masked, redaction = masked_source(definition, masker)
    path = _stored_path(home, definition.path)
    revision = Revision(definition.pipeline.name, 0, times.now(), path, masked)
    signature = keys.sign(home, _signed(revision.path, definition.source.encode()))
    owner = (revision.pipeline, "")
    sealed = seal_bytes(home, masked.encode(), redaction.masks, redaction.originals, owner)
    return SealedRevision(revision, redaction.masks, sealed, signature)


@lru_cache(maxsize=64)
def _stored_path(home: Home, path: Path) -> str:
    """Relative to the home, so that it is the same revision on each host, wherever its home is."""
    return str(path.relative_to(home.path) if path.parent == home.pipelines else path)


def trusted_definition(home: Home, stored: SealedRevision) -> Definition:
    """Writing the store is not enough to have something run: this user must have signed it, or
    it must be what the home's own pipeline file says."""
    revision, path = stored.revision, inside(home.path, stored.revision.path)
    owner = (revision.pipeline, "")
    source = unseal_bytes(home, revision.source.encode(), stored.masks, stored.sealed, owner)
    signed = keys.signed_by_me(home, _signed(revision.path, source), *stored.signature.split())
    if not signed and not _is_installed(home, path, source):
        raise RunglassError(
            f"Revision {revision.number} of {revision.pipeline} was stored by another user",
            f"It can run here only from a file in {home.pipelines}.",
        )
    definition = parse_definition(source.decode(), path)
    if definition.pipeline.name != revision.pipeline:
        raise RunglassError(
            f"Revision {revision.number} of {revision.pipeline} defines {definition.pipeline.name}"
        )
    return definition


def definition_to_run(home: Home, stored: SealedRevision, environment: str) -> Definition:
    """The environment picks a run's secrets, and it comes from the store as well."""
    definition = trusted_definition(home, stored)
    if environment not in definition.pipeline.environments:
        try:
            default = load_settings(home).environment
        except InputError:
            default = environment  # A bad edit of the settings stops no run.
        definition.pipeline.environment(environment, default)
    return definition


def then_and_now(home: Home, stored: SealedRevision) -> tuple[Definition | None, Definition]:
    """The revision's own definition, if it can be trusted, and today's of that pipeline."""
    name, then = stored.revision.pipeline, None
    with suppress(RunglassError):
        then = trusted_definition(home, stored)
    # A path from the store is followed only once its revision is trusted.
    if then and then.path.exists():
        now = load_definition(then.path)
        if now.source != then.source and not _in_trusted_hands(home, then.path):
            raise RunglassError(
                f"{then.path} has changed, and belongs to another user",
                "Read it, and start it with: runglass run FILE",
            )
        if now.pipeline.name == name:
            return then, now
    return then, Catalog(home).find(name)


def _in_trusted_hands(home: Home, path: Path) -> bool:
    """A name in a folder such as /tmp may have been taken by someone else since it was signed."""
    owners = {path.lstat().st_uid, path.stat().st_uid}
    return path.parent == home.pipelines or owners <= {0, os.geteuid(), home.path.stat().st_uid}


def _signed(path: str, source: bytes) -> bytes:
    return b"revision\0" + path.encode(errors="surrogateescape") + b"\0" + source


def _is_installed(home: Home, path: Path, source: bytes) -> bool:
    try:
        return path in home.pipeline_files() and read_text(path).encode() == source
    except InputError:
        return False
