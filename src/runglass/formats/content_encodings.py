"""Undoing the Content-Encoding of a body."""

import zlib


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
    members: list[bytes] = []
    while limit > 0 and (not members or data.startswith(b"\x1f\x8b")):
        inflater = zlib.decompressobj(31)
        members.append(inflater.decompress(data, limit))
        data, limit = inflater.unused_data, limit - len(members[-1])
    return b"".join(members)
