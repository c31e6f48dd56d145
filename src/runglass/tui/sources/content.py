"""A body or a payload, in each of the ways that it can be shown."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum

from runglass.formats import media, words
from runglass.formats.apart import reformatted
from runglass.formats.fields import Field, form_fields
from runglass.formats.media import Shape
from runglass.model.errors import InputError
from runglass.model.transactions import BodyState
from runglass.tui.drawing.spans import Line, Span
from runglass.tui.sources.base import Held
from runglass.tui.sources.document import Bytes, Document, Hex
from runglass.tui.sources.tree import Tree

FIRST_BYTES = 64 * 1024
"""Enough for the first screens. The rest is read when the user goes into the view."""

_JSON = (Shape.JSON, Shape.JSON_LINES)
_MAX_FIELD_CHARACTERS = 20_000
_STATES = {
    BodyState.CUT: "Only part of this was recorded",
    BodyState.MISSING: "This was never recorded",
    BodyState.EXPIRED: "This has expired and is no longer stored",
}


class Mode(StrEnum):
    FORM = "form"
    PRETTY = "pretty"
    RAW = "raw"
    SCHEMA = "schema"


@dataclass(slots=True)
class Content:
    what: str
    stem: str
    """Of the name of a file to save it in."""
    data: bytes
    size: int
    media_type: str | None
    state: BodyState
    read_whole: Callable[[], Awaitable[bytes]]

    @property
    def partial(self) -> bool:
        return 0 < len(self.data) < self.size

    @property
    def shape(self) -> Shape:
        return media.shape_of(self.data, self.media_type)

    @property
    def modes(self) -> tuple[Mode, ...]:
        if (shape := self.shape) in _JSON:
            return tuple(Mode)
        if shape in (Shape.FORM, Shape.MULTIPART):
            return Mode.FORM, Mode.RAW
        return (Mode.PRETTY, Mode.RAW) if shape is Shape.XML else (Mode.RAW,)


@dataclass(slots=True)
class Rendition:
    mode: Mode
    lines: Bytes | Held[Line]
    data: bytes
    """What a copy or a file gets."""
    remark: str = ""


def render(content: Content, wanted: Mode) -> Rendition:
    """Slow for a large body. What cannot be shown as wanted is shown raw, with the reason."""
    modes = content.modes
    mode = wanted if wanted in modes else modes[0] if wanted is not Mode.RAW else Mode.RAW
    remark = _STATES.get(content.state, "")
    try:
        rendition = _render(content, mode)
    except InputError as error:
        rendition = _render(content, Mode.RAW)
        remark = remark or ("" if content.partial else error.message)
    rendition.remark = remark
    return rendition


def _render(content: Content, mode: Mode) -> Rendition:
    data, media_type, shape = content.data, content.media_type, content.shape
    if shape is Shape.BINARY:
        return Rendition(mode, Hex(data), data)
    if mode is Mode.SCHEMA:
        schema = reformatted("schema", _utf8(data, media_type))
        return Rendition(mode, Document(schema, Shape.JSON), schema)
    if mode is Mode.FORM and shape not in _JSON:
        if (fields := form_fields(data, media_type)) is None:
            raise InputError("Its fields cannot be told apart, or are too many to list")
        width = min(24, max((len(field.name) for field in fields), default=0))
        return Rendition(mode, Held([_field_line(field, width) for field in fields]), data)
    shown = data if mode is Mode.RAW else reformatted("pretty", data, media_type)
    document = Document(_utf8(shown, media_type), shape)
    if mode is Mode.FORM:
        return Rendition(mode, Tree(document), data)
    return Rendition(mode, document, shown)


def _utf8(data: bytes, media_type: str | None) -> bytes:
    if media.charset(media_type) == "utf-8":
        return data.removeprefix(b"\xef\xbb\xbf")
    return media.decode(data, media_type).encode(errors="replace")


def _field_line(field: Field, width: int) -> Line:
    line = [Span(f"{field.name[:_MAX_FIELD_CHARACTERS]:<{width}}  ", "key")]
    if field.filename is not None or (field.size and not field.value):
        described = (field.filename, field.media_type, words.size(field.size))
        return [*line, Span(" · ".join(filter(None, described)), "muted")]
    more = "… (raw shows all)" * (len(field.value) > _MAX_FIELD_CHARACTERS)
    return [*line, Span(field.value[:_MAX_FIELD_CHARACTERS]), Span(more, "muted")]
