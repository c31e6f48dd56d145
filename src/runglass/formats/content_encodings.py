"""Undoing the Content-Encoding of a body."""

import gzip
import io
import zlib

_PIECE_BYTES = 256 * 1024


def outermost_first(content_encoding: str | None) -> list[str]:
    """The encodings that the header names, in the order in which to undo them."""
    return (content_encoding or "").lower().replace(",", " ").split()[::-1]


def decoded(data: bytes, encoding: str, limit: int) -> bytes | None:
    """At most `limit` bytes, however well it was compressed. None if it cannot be read."""
    try:
        match encoding:
            case "identity":
                return data
            case "gzip" | "x-gzip":
                return _gunzipped(data, limit)
            case "deflate":
                wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
                return zlib.decompressobj(15 if wrapped else -15).decompress(data, limit)
            case "zstd":
                from zstandard import ZstdDecompressor

                return ZstdDecompressor().stream_reader(data, read_across_frames=True).read(limit)
            case "br":
                import brotli

                return bytes(brotli.Decompressor().process(data, output_buffer_limit=limit))
    except Exception:
        # Each library has its own error for damaged data.
        return None
    return None


def _gunzipped(data: bytes, limit: int) -> bytes:
    """Of a body that was cut short, or has other bytes after its end, all that came before."""
    content = bytearray()
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        try:
            while piece := file.read1(min(limit - len(content), _PIECE_BYTES)):
                content += piece
        except (EOFError, gzip.BadGzipFile):
            if not data.startswith(b"\x1f\x8b"):
                raise
    return bytes(content)
