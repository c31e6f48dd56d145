"""Highlighting, one line at a time, so that its cost does not depend on the document's size."""

import json
import re

from runglass.formats.display import plain
from runglass.formats.media import Shape
from runglass.tui.drawing.spans import Line, Span

_STRING = r'(?:[^"\\]|\\.)*'
_JSON = re.compile(
    rf'(?P<key>"{_STRING}"(?=\s*:))|(?P<string>"{_STRING}(?:"|\\?$))|(?P<number>[-+\w.]+)'
)
_XML = re.compile(
    r'(?P<muted><!--.*?(?:-->|$))|(?P<key></?[\w:.?!-]+|[/?]?>)|(?P<string>(?<==)"[^"<]*")'
)
_FORM = re.compile(r"(?P<key>(?<![^&])[^&=]+(?==))|(?P<muted>[&=])")
_STRING_END = re.compile(rf'{_STRING}(?:"|\\?$)')
_MEMBER = re.compile(rf'( *)(?:"({_STRING})": )?(.*)')
_ESCAPES = re.compile(r"\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})+)")
_PATTERNS = {Shape.JSON: _JSON, Shape.JSON_LINES: _JSON, Shape.XML: _XML, Shape.FORM: _FORM}


def highlighted(text: str, shape: Shape, *, in_string: bool = False) -> Line:
    text = plain(text)
    if (pattern := _PATTERNS.get(shape)) is None:
        return [Span(text)]
    between = "muted" if pattern is _JSON else ""
    line: Line = []
    position = 0
    if in_string and pattern is _JSON and (rest := _STRING_END.match(text)):
        line, position = [Span(rest[0], "string")], rest.end()
    for token in pattern.finditer(text, position):
        if token.start() > position:
            line.append(Span(text[position : token.start()], between))
        line.append(Span(token[0], token.lastgroup or ""))
        position = token.end()
    return [*line, Span(text[position:], between)]


def _unescaped(escape: re.Match[str]) -> str:
    """Letters beyond ASCII as themselves. Anything unprintable stays as it was written."""
    letters: str = json.loads(f'"{escape[1]}"') if escape[1] else escape[0]
    return letters if letters.isprintable() else escape[0]


def tree_line(text: str, folded_lines: int | None) -> Line:
    """A line of indented JSON as a branch or a leaf."""
    member = _MEMBER.match(plain(_ESCAPES.sub(_unescaped, text)))
    assert member
    indent, key, value = member[1], member[2], member[3].removesuffix(",")
    marker = "▸ " if folded_lines else "▾ " if value in ("{", "[") else "  "
    line = [Span(indent + marker, "muted")]
    if key is not None:
        line += [Span(key, "key"), Span(": ", "muted")]
    if folded_lines:
        return [*line, Span("{…}" if value == "{" else "[…]", "muted")]
    return line + highlighted(value, Shape.JSON)
