"""A file that is being imported."""

import codecs
import gzip
import hashlib
import os
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO

from runglass.formats import words
from runglass.model import times
from runglass.model.errors import InputError

STDIN = "-"
MAX_FILE_BYTES = 20 * 1000**3
MAX_DOCUMENT_BYTES = 1000**3
"""For HAR and OTLP, which are read whole."""
MAX_EXPANSION = 200
EXPANSION_FROM_BYTES = 100 * 1000**2
"""Logs shrink 5 to 50 times. A small file that unzips far more is a mistake or a trap."""

_HEAD_BYTES = 256 * 1024
_BLOCK_BYTES = 1024 * 1024

Progress = Callable[[float], None]
"""Told the share of the file that has been read, from 0 to 1."""


@dataclass
class Source:
    path: Path
    modified: int
    size: int
    file: IO[bytes]
    progress: Progress

    @property
    def name(self) -> str:
        """What to call a run that has no name of its own."""
        return Path(self.path.name.removesuffix(".gz")).stem

    @cached_property
    def head(self) -> bytes:
        return self._rewound().read(_HEAD_BYTES).lstrip()

    @cached_property
    def uuid(self) -> str:
        """The same for the same content, so that importing it again adds nothing."""
        digest, reached = hashlib.sha256(), self.file.tell()
        for block in iter(partial(self._rewound().read, _BLOCK_BYTES), b""):
            digest.update(block)
        self.file.seek(reached)
        return digest.hexdigest()[:32]

    def whole(self) -> bytes:
        if self.size > MAX_DOCUMENT_BYTES:
            limit = words.size(MAX_DOCUMENT_BYTES)
            raise InputError(f"It is over the limit of {limit} for this format", "Split it.")
        return self._rewound().read()

    def lines(self, longest: int) -> Iterator[tuple[int, bytes]]:
        """Each line with its number."""
        for number, line in enumerate(iter(partial(self._rewound().readline, longest + 1), b""), 1):
            if len(line) > longest:
                raise InputError(f"Line {number} is over the limit of {words.size(longest)}")
            if not number % 4096 or len(line) > _HEAD_BYTES:
                self.progress(self.file.tell() / self.size)
            yield number, line

    def _rewound(self) -> IO[bytes]:
        self.file.seek(0)
        if self.file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            self.file.seek(0)
        return self.file


@contextmanager
def opened(name: str, progress: Progress) -> Iterator[Source]:
    """Pipes and gzip files are first copied to a nameless file, to be read more than once."""
    with ExitStack() as stack:
        path = Path("stdin" if name == STDIN else name)
        try:
            file: IO[bytes] = (
                sys.stdin.buffer if name == STDIN else stack.enter_context(path.open("rb"))
            )
            status = os.fstat(file.fileno())
            modified = status.st_mtime_ns // 1_000_000
            if not stat.S_ISREG(status.st_mode):
                modified = times.now()
                file = _copied(file, stack.enter_context(tempfile.TemporaryFile()))
            file.seek(0)
            if file.read(2) == b"\x1f\x8b":
                file = _unzipped(file, stack.enter_context(tempfile.TemporaryFile()))
            size = file.seek(0, os.SEEK_END)
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"Not valid gzip: {error}") from None
        except OSError as error:
            raise InputError(f"Cannot read it: {error.strerror}") from None
        _check_size(size)
        yield Source(path, modified, size, file, progress)


def _copied(file: IO[bytes], copy: IO[bytes]) -> IO[bytes]:
    while block := file.read(_BLOCK_BYTES):
        copy.write(block)
        _check_size(copy.tell())
    return copy


def _unzipped(file: IO[bytes], copy: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    with gzip.open(file) as unzipped:
        while block := unzipped.read(_BLOCK_BYTES):
            copy.write(block)
            _check_size(copy.tell())
            if copy.tell() > max(EXPANSION_FROM_BYTES, MAX_EXPANSION * file.tell()):
                hint = "If that is right, unzip it first."
                raise InputError(f"It unzips to over {MAX_EXPANSION} times its size", hint)
    return copy


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"It is over the limit of {words.size(MAX_FILE_BYTES)}", "Split it.")
