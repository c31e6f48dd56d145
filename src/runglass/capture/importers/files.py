"""Importing one file: nothing of a bad one, and nothing that is there already."""

import tempfile
from importlib import import_module

from runglass.capture.importers import documents, source
from runglass.capture.importers.detection import Format, format_of
from runglass.capture.importers.staging import Imported, Naming
from runglass.model.errors import InputError, RunglassError
from runglass.store.database import Store

_SPOOL_IN_MEMORY_BYTES = 8 * 1024 * 1024


async def import_file(
    store: Store,
    path: str,
    naming: Naming | None = None,
    chosen: Format | None = None,
    progress: source.Progress = lambda _: None,
) -> list[Imported]:
    """Raises InputError, naming the file, the place and the cause, if it is bad."""
    try:
        with (
            source.opened(path, progress) as file,
            tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY_BYTES) as spool,
        ):
            reader = import_module(f"{__package__}.{chosen or format_of(file)}")
            found: list[Imported] = await reader.read(store, file, naming or Naming(), spool)
            return found
    except InputError as error:
        raise documents.within(path, error) from None
    except UnicodeEncodeError:
        raise InputError(f"{path}: A name or value holds half of a character") from None
    except MemoryError:
        raise InputError(f"{path}: There is not enough memory to import it", "Split it.") from None
    except OSError as error:
        raise RunglassError(f"{path}: Cannot import it: {error.strerror}") from None
