"""Commands that mean the same in sh, bash and zsh, typed or run from a file.

Their text holds only printable characters and line ends, so it is safe to show and to paste.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from runglass.formats.display import plain
from runglass.model.masks import Spelling
from runglass.model.transactions import from_wire, to_wire

_CHARACTERS_A_LINE = 500
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_ENCODER = r"""as_SPELLING() { printf %s "$1" | od -An -v -tu1 | LC_ALL=C awk '{
  for (i = 1; i <= NF; i++) { n = $i + 0; c = sprintf("%c", n)
    STATEMENTS
    printf "%s", c } }'; }"""
_PERCENT = 'c = c ~ /[A-Za-z0-9._~-]/ ? c : sprintf("%%%02X", n)'
_STATEMENTS = {
    Spelling.URL: [_PERCENT],
    Spelling.FORM: [_PERCENT, 'if (n == 32) c = "+"'],
    Spelling.JSON: [
        r'if (n == 34 || n == 92) c = "\\" c',
        r'if (n < 32) c = sprintf("\\u%04x", n)',
        r'if (n ~ /^(8|9|10|12|13)$/) c = "\\" substr("btn.fr", n - 7, 1)',
    ],
}


@dataclass(slots=True, frozen=True)
class Variable:
    """A shell variable's value, in some spelling."""

    name: str
    spelling: Spelling = Spelling.PLAIN
    prefix: str = ""

    @property
    def is_encoded(self) -> bool:
        return self.spelling not in (Spelling.PLAIN, Spelling.OTHER)


Piece = bytes | Variable


def word(*pieces: Piece) -> str:
    """One argument. It cannot hold a NUL."""
    spelled = ""
    for is_literal, run in groupby(pieces, key=lambda piece: isinstance(piece, bytes)):
        group = list(run)
        if is_literal:
            spelled += _literal(from_wire(b"".join(p for p in group if isinstance(p, bytes))))
        else:
            spelled += "".join(_expansion(p) for p in group if isinstance(p, Variable))
    return spelled or "''"


def writer(pieces: Sequence[Piece]) -> str:
    """A command that writes exactly these bytes. printf is built in, so no size limit applies."""
    commands = [
        _bytes_writer(piece) if isinstance(piece, bytes) else f"printf %s {_expansion(piece)}"
        for piece in pieces
        if piece
    ]
    if len(commands) > 1:
        return "{\n" + "".join(f"  {command}\n" for command in commands) + "}"
    return commands[0] if commands else "printf ''"


def encoder_functions(variables: Iterable[Variable]) -> list[str]:
    """The definitions that the expansions of these variables need."""
    used = {variable.spelling for variable in variables}
    return [
        _ENCODER.replace("SPELLING", spelling).replace("STATEMENTS", "\n    ".join(statements))
        for spelling, statements in _STATEMENTS.items()
        if spelling in used
    ]


def comment(sentence: str) -> str:
    """Interactive zsh runs `#` as a command, so a comment holds nothing that a shell acts on."""
    text = plain(" ".join(sentence.split())).replace("'", "’").replace(";", ",")
    return "# " + " ".join(re.sub(r"[!\"$&()*<>?\[\\\]^`{|}~=#]", " ", text).split())


def continued(lines: Iterable[str]) -> str:
    return " \\\n  ".join(lines)


def _quoted(text: str) -> str:
    return "\\'".join(f"'{part}'" if part else "" for part in text.split("'"))


def _literal(text: str) -> str:
    if text.isprintable():
        return _quoted(text)
    spelled = ""
    # Command substitution would drop a line end, so that one stands for itself.
    for is_shown, run in groupby(text, key=lambda c: c.isprintable() or c == "\n"):
        part = "".join(run)
        spelled += _quoted(part) if is_shown else f"\"$(printf %b '{_escaped(part)}')\""
    return spelled


def _expansion(variable: Variable) -> str:
    value = f'"${{{variable.name}:?}}"'
    if variable.spelling is Spelling.BASE64:
        # Inside double quotes, bash expands history even between single quotes.
        prefix = re.sub(r"""[!"'`]""", lambda found: _octal(found[0]), _escaped(variable.prefix))
        return f"\"$(printf %b%s '{prefix}' {value} | base64 | tr -d '\\n')\""
    return f'"$(as_{variable.spelling} {value})"' if variable.is_encoded else value


def _bytes_writer(data: bytes) -> str:
    text = from_wire(data)
    sample = text[:4096].translate({9: " ", 10: " ", 13: " "})
    if "\0" in text or sum(not c.isprintable() for c in sample) > len(sample) / 4:
        return continued(["printf %s", *_cut(b64encode(data).decode())]) + " | base64 -d"
    lines = [
        _quoted(_escaped(part)) for line in text.splitlines(keepends=True) for part in _cut(line)
    ]
    return continued([f"printf %b {lines[0]}", *lines[1:]])


def _cut(text: str) -> list[str]:
    """Short lines, since a terminal takes at most a few thousand bytes in each."""
    return [text[at : at + _CHARACTERS_A_LINE] for at in range(0, len(text), _CHARACTERS_A_LINE)]


def _escaped(text: str) -> str:
    """As printf's `%b` reads it."""
    for character, escape in _ESCAPES.items():
        text = text.replace(character, escape)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else _octal(c) for c in text)


def _octal(character: str) -> str:
    return "".join(f"\\0{byte:03o}" for byte in to_wire(character))
