"""Indent XML by its tags alone: nothing is decoded, and no entity is expanded."""

import re

from runglass.formats.indent_json import MAX_DEPTH
from runglass.formats.jsonvalues import syntax_error
from runglass.model.errors import InputError

# Every kind of markup may also be ended by the end of data that was cut short.
_MARKUP = re.compile(
    rb"""<(?:
        ([^<>!?/\s"']++)(?:\s[^<>"']*+)?(?<!/)>[^<]*+</\1>  # a whole leaf, for speed
      | (?![!?\s])(?:[^<>"']++|"[^"<]*+(?:"|\Z)|'[^'<]*+(?:'|\Z))*+(?:>|\Z)
      | !--.*?(?:-->|\Z)
      | !\[CDATA\[.*?(?:\]\]>|\Z)
      | \?.*?(?:\?>|\Z)
      | !(?:[^"'\[>]++|"[^"]*+"?|'[^']*+'?
           |\[(?:<!--.*?(?:-->|\Z)|"[^"]*+"?|'[^']*+'?|[^\]])*+\]?)*+>?
      |
    )""",
    re.VERBOSE | re.DOTALL,
)
_NAME = re.compile(rb"</?([^\s/>]*)")
_PRESERVE = re.compile(rb"""\sxml:space\s*=\s*["']preserve""")
_INDENTS = [b"\n" + b"  " * depth for depth in range(MAX_DEPTH + 1)]
_SLASH, _BANG, _QUESTION = b"/!?"


def indent_xml(data: bytes) -> bytes:
    """Only the space between an element's children changes, and only if it holds no text."""
    output, original = bytearray(), memoryview(data)
    # Each open element's name, where its content starts in the output and in the data,
    # and whether its own parent holds text.
    parents: list[tuple[bytes, int, int, bool]] = []
    has_text = has_children = False
    end = 0
    for markup in _MARKUP.finditer(data):
        tag, start = markup[0], markup.start()
        if start > end and not data[end:start].isspace():
            if not parents:
                raise _fault("text outside any element", data, end)
            has_text = True
        end, indent = markup.end(), _INDENTS[len(parents)]
        if end == len(data) and not tag.endswith(b">"):
            has_text = has_text or tag.startswith(b"<![")
        elif len(tag) < 3:
            raise _fault("a < that starts no tag", data, start)
        elif tag[1] == _SLASH:
            if not parents or tag[2:-1].rstrip() != parents[-1][0]:
                raise _fault("this end tag matches no open element", data, start)
            _, written, content, parent_has_text = parents.pop()
            indent = _INDENTS[len(parents)]
            if has_text or not has_children:
                del output[written:]
                output += original[content:start]
                indent = b""
            has_text, has_children = parent_has_text, True
        elif tag[1] in (_BANG, _QUESTION):
            has_text = has_text or tag.startswith(b"<![")
        elif tag[-2] == _SLASH or tag.rfind(b"<"):
            has_children = True
        elif len(parents) == MAX_DEPTH:
            raise InputError(f"The XML is nested more than {MAX_DEPTH} deep, too deep to prettify")
        else:
            written = len(output) + len(indent) + len(tag)
            parents.append((_NAME.findall(tag)[0], written, end, has_text))
            has_text, has_children = b"xml:space" in tag and bool(_PRESERVE.search(tag)), False
        output += indent
        output += tag
    output += original[end:]
    has_text = has_text or bool(data[end:].strip())
    for _, written, content, parent_has_text in reversed(parents):
        if has_text:
            del output[written:]
            output += original[content:]
        has_text = parent_has_text
    return bytes(memoryview(output)[output.startswith(b"\n") :])


def _fault(reason: str, data: bytes, offset: int) -> InputError:
    return syntax_error("XML", reason, data[:offset])
