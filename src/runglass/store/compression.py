"""Compression of everything that is stored in bulk."""

import threading

import zstandard

from runglass.model.errors import StoreDamagedError


class _Codecs(threading.local):
    """zstandard's contexts are costly to make, and can't be shared between threads."""

    def __init__(self) -> None:
        # SQLite has no checksums, so without these a damaged body would pass for the real one.
        self.compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(data: bytes) -> bytes:
    return _codecs.compressor.compress(data)


def decompress(data: bytes) -> bytes:
    try:
        return _codecs.decompressor.decompress(data)
    except (zstandard.ZstdError, MemoryError, TypeError):
        raise StoreDamagedError("a record can't be unpacked") from None
