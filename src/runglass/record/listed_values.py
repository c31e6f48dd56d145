"""Several secrets under one name: the items of a list, or a column of a CSV file."""

import re
from collections.abc import Iterator

from runglass.model.transactions import from_wire
from runglass.record.patterns import compiled
from runglass.record.secret_names import (
    could_be_key,
    is_complaint,
    is_ordinary_value,
    is_password_name,
    is_placeholder,
    is_secret_name,
    looks_random,
)

_OPENING = rb"""(?:\\?["'])?[ \t]*+(?:=>|[:=])(?:(?:\s|\\n)*+(?P<bracket>\[)|[ ]*+(?=\r?\n))"""
_IN_BRACKETS = rb"""(?x)(?:[\s,]|\\n|null|None)*+b?(?:"(?P<double>(?:[^"\\\n]|\\.)*+)"
    | '(?P<single>(?:[^'\\\n]|\\.)*+)' | \\"(?P<nested>(?:[^"\\\n]|\\[^"])*+)\\")(?!\s*+:)"""
_IN_YAML = rb"""(?x)\r?\n[ ]*+-[ ]++(?:"(?P<double>[^"\n]*+)"|'(?P<single>[^'\n]*+)'
    | (?P<bare>\S++)(?<!:))(?:[ ]++\#[^\r\n]*+|[ ]*+)(?=\r?\n|\Z)"""
_HEADER = re.compile(rb"[^\n{}<>=]{1,4096}+\n")
_COLUMN_NAME = rb'(?:\xef\xbb\xbf)?\s*"?([\w.-]+(?: [\w.-]+){0,2})"?\s*'
_CELL = rb'(?:"(?P<quoted>(?:[^"]|"")*+)"?)?(?P<bare>[^%b\r\n]*+)(?P<end>\r\n|[\s\S]|\Z)'


def items(data: bytes, name_end: int) -> Iterator[tuple[int, int]]:
    """The start and end of each string of the list that follows a name, if one does."""
    if opening := compiled(_OPENING).match(data, name_end):
        pattern, at = compiled(_IN_BRACKETS if opening["bracket"] else _IN_YAML), opening.end()
        while item := pattern.match(data, at):
            yield item.span(item.lastgroup or 0)
            at = item.end()


def is_secret_item(name: str, item: bytes) -> bool:
    """Lists also hold the names of secrets, the words of a text and a validator's complaints."""
    value, plural = from_wire(item), name.lower().endswith("s")
    if is_ordinary_value(value) or is_complaint(item) or is_placeholder(value):
        return False
    if plural and (is_password_name(name) or name.lower().endswith("keys")):
        return True
    return could_be_key(value) or looks_random(value)


def cells(data: bytes) -> Iterator[tuple[int, int, str]]:
    """The start, end and column of each secret in data that begins with a row of names."""
    if not (header := _HEADER.match(data)):
        return
    separator = max((b",", b";", b"\t", b"|"), key=header[0].count)
    names = [compiled(_COLUMN_NAME).fullmatch(name) for name in header[0].split(separator)]
    secret = {
        column: name[1].decode().replace(" ", "_")
        for column, name in enumerate(names)
        if name and is_secret_name(name[1].decode())
    }
    if not secret or len(names) < 2:
        return
    column = 0
    for cell in compiled(_CELL % separator).finditer(data, header.end()):
        if column in secret:
            start, end = cell.span("bare" if cell["quoted"] is None else "quoted")
            if not is_ordinary_value(from_wire(data[start:end])):
                yield start, end, secret[column]
        column = column + 1 if cell["end"] == separator else 0
