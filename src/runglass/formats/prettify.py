"""Indent JSON, JSON Lines and XML, changing nothing but insignificant white space."""

from runglass.formats.indent_json import indent_json
from runglass.formats.indent_xml import indent_xml
from runglass.formats.jsonvalues import BOM
from runglass.formats.media import Shape, charset, shape_of
from runglass.model.errors import InputError


def prettify(data: bytes, media_type: str | None = None) -> bytes:
    """The result is in the same charset. Data that was cut short is indented up to the cut."""
    encoding = charset(media_type)
    if encoding not in ("utf-8", "ascii"):
        try:
            return prettify(data.decode(encoding).encode()).decode().encode(encoding)
        except UnicodeError:
            raise InputError(f"This is not in {encoding}, its declared charset") from None
    mark, content = (BOM, data[len(BOM) :]) if data.startswith(BOM) else (b"", data)
    if not content or content.isspace():
        raise InputError("There is nothing to prettify: this is empty")
    shape = shape_of(content, media_type)
    if shape is Shape.XML:
        return mark + indent_xml(content)
    try:
        return mark + indent_json(content)
    except InputError:
        if shape in (Shape.JSON, Shape.JSON_LINES) or content.lstrip().startswith((b"{", b"[")):
            raise
    kind = "binary data" if shape is Shape.BINARY else "none of them"
    raise InputError(f"Only JSON, JSON Lines and XML can be prettified, and this is {kind}")
