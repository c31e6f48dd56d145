"""Bodies and payloads, a window at a time. Only stored, masked bytes are ever read."""

import codecs

from runglass.formats import media
from runglass.insight.documents import Document
from runglass.mcp.bounds import WINDOW_BYTES
from runglass.model.transactions import BodyState


def window(
    data: bytes, size: int, media_type: str | None, state: BodyState, offset: int
) -> Document:
    """`data` is the start of the content, at least to the end of the window."""
    described: Document = {"size": size, "media_type": media.essence(media_type)[:100] or None}
    described |= {"state": state, "text": None, "next_offset": None}
    if media.shape_of(data, media_type) is media.Shape.BINARY:
        return described | {"binary": True}
    end = min(len(data), offset + WINDOW_BYTES)
    more = offset < end < size
    # It keeps back a character that the window cuts in two, which then begins the next one.
    decoder = codecs.getincrementaldecoder(_charset(data, media_type))("replace")
    text = decoder.decode(data[offset:end], final=not more).encode(errors="replace").decode()
    following = end - len(decoder.getstate()[0]) if more else None
    return described | {"text": text.removeprefix("\ufeff"), "next_offset": following}


def _charset(data: bytes, media_type: str | None) -> str:
    """With its byte order, which only the first window could tell."""
    charset = media.charset(media_type)
    if charset in ("utf-16", "utf-32"):
        return charset + ("-be" if data.startswith((b"\xfe\xff", b"\0\0\xfe\xff")) else "-le")
    return charset
