"""Compression of everything that is stored in bulk."""

import threading

import zstandard


class _Codecs(threading.local):
    """zstandard's contexts are costly to make, and can't be shared between threads."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(data: bytes) -> bytes:
    return _codecs.compressor.compress(data)


def decompress(data: bytes) -> bytes:
    return _codecs.decompressor.decompress(data)
