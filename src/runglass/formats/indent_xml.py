"""Indent XML by its tags alone: nothing is decoded, and no entity is expanded."""

import re

from runglass.formats.indent_json import MAX_DEPTH
from runglass.formats.jsonvalues import syntax_error
from runglass.model.errors import InputError

# Every kind of markup may also be ended by the end of data that was cut short.
_MARKUP = re.compile(
    rb"""(<(?:
        ([^<>!?/\s"']++)(?:\s[^<>"']*+)?(?<!/)>[^<]*+</\2>  # a whole leaf, for speed
      | (?![!?\s])(?:[^<>"']++|"[^"<]*+(?:"|\Z)|'[^'<]*+(?:'|\Z))*+(?:>|\Z)
      | !--.*?(?:-->|\Z)
      | !\[CDATA\[.*?(?:\]\]>|\Z)
      | \?.*?(?:\?>|\Z)
      | !(?:[^"'\[>]++|"[^"]*+"?|'[^']*+'?
           |\[(?:<!--.*?(?:-->|\Z)|"[^"]*+"?|'[^']*+'?|[^\]])*+\]?)*+>?
      |
    ))""",
    re.VERBOSE | re.DOTALL,
)
_NAME = re.compile(rb"</?([^\s/>]*)")
_PRESERVE = re.compile(rb"""\sxml:space\s*=\s*["']preserve""")
_INDENTS = [b"\n" + b"  " * depth for depth in range(MAX_DEPTH + 1)]
_SLASH, _BANG, _QUESTION = b"/!?"


def indent_xml(data: bytes) -> bytes:
    """Only the space between an element's children changes, and only if it holds no text."""
    original = _MARKUP.split(data)
    del original[2::3]  # the names of whole elements, which leaves text and markup by turns
    pieces = original.copy()
    parents: list[tuple[bytes, int, bool]] = []
    has_text = has_children = False
    last = len(original) - 2
    for index in range(1, len(original), 2):
        gap, tag = original[index - 1], original[index]
        if gap and not gap.isspace():
            if not parents:
                raise _fault("text outside any element", original, index - 1)
            has_text = True
        pieces[index - 1] = _INDENTS[len(parents)]
        if index == last and not original[-1] and not tag.endswith(b">"):
            has_text = has_text or tag.startswith(b"<![")
        elif len(tag) < 3:
            raise _fault("a < that starts no tag", original, index)
        elif tag[1] == _SLASH:
            if not parents or tag[2:-1].rstrip() != parents[-1][0]:
                raise _fault("this end tag matches no open element", original, index)
            _, start, parent_has_text = parents.pop()
            pieces[index - 1] = _INDENTS[len(parents)]
            if has_text or not has_children:
                pieces[start:index] = original[start:index]
            has_text, has_children = parent_has_text, True
        elif tag[1] in (_BANG, _QUESTION):
            has_text = has_text or tag.startswith(b"<![")
        elif tag[-2] == _SLASH or tag.rfind(b"<"):
            has_children = True
        elif len(parents) == MAX_DEPTH:
            raise InputError(f"The XML is nested more than {MAX_DEPTH} deep, too deep to prettify")
        else:
            parents.append((_NAME.findall(tag)[0], index + 1, has_text))
            has_text, has_children = b"xml:space" in tag and bool(_PRESERVE.search(tag)), False
    has_text = has_text or bool(original[-1].strip())
    for _, start, parent_has_text in reversed(parents):
        if has_text:
            pieces[start:] = original[start:]
        has_text = parent_has_text
    return b"".join(pieces).removeprefix(b"\n")


def _fault(reason: str, pieces: list[bytes], index: int) -> InputError:
    return syntax_error("XML", reason, b"".join(pieces[:index]))
