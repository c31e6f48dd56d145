"""Indent JSON without reading its values, so that none of them can change."""

import re
from contextlib import suppress

import msgspec

from runglass.formats.jsonvalues import syntax_error
from runglass.model.errors import InputError

MAX_DEPTH = 200

_MAX_INDENT_BYTES = 2_000_000_000
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_CLOSERS = bytes.maketrans(b"[{", b"]}")
_SCALAR_BYTES = b"0123456789+-.eEtruefalsnNIiy"
_FAULT = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
_STAND_IN = b"7e0918273645546372819"
# What programs write and msgspec refuses, each with a valid spelling to wear meanwhile.
_DISGUISES = {
    b"NaN": _STAND_IN + b"1",
    b"Infinity": _STAND_IN + b"2",
    b"\\ud": b"\\u0000" + _STAND_IN + b"3",
    b"\\uD": b"\\u0000" + _STAND_IN + b"4",
}


def indent_json(data: bytes) -> bytes:
    """One document, or one on each line."""
    depth, unclosed = _nesting(data)
    _refuse_deep(data, depth)
    if not unclosed:
        with suppress(msgspec.DecodeError):
            return msgspec.json.format(data)
    if _STAND_IN in data:
        return _indent_documents(data, b"", {})
    disguises = {odd: valid for odd, valid in _DISGUISES.items() if odd in data}
    for odd, valid in disguises.items():
        data = data.replace(odd, valid)
    return _undisguised(_indent_documents(data, unclosed, disguises), disguises)


def _indent_documents(data: bytes, unclosed: bytes, disguises: dict[bytes, bytes]) -> bytes:
    end = len(data.rstrip())
    first_end = data.find(b"\n", len(data) - len(data.lstrip()), end)
    one_a_line = first_end > 0 and _is_whole(data[:first_end])
    *documents, last = data[:end].split(b"\n") if one_a_line else [data]
    indented = []
    offset = 0
    try:
        for document in documents:
            if document and not document.isspace():
                indented.append(msgspec.json.format(document))
            offset += len(document) + 1
        indented.append(_indent_cut(last, unclosed) if unclosed else msgspec.json.format(last))
    except msgspec.DecodeError as error:
        raise _fault(error, data, offset, disguises) from None
    return b"\n".join(indented)


def _is_whole(document: bytes) -> bool:
    try:
        msgspec.json.format(document, indent=-1)
    except msgspec.DecodeError:
        return False
    return True


def _indent_cut(data: bytes, unclosed: bytes) -> bytes:
    """Set the last token of a cut document aside, close it, indent it, and cut it again."""
    bare = _without_escapes(data).rstrip()
    end = len(bare)
    if bare.count(b'"') % 2:
        start, end = bare.rfind(b'"'), len(data)
    elif bare.endswith(b'"'):
        start = bare.rfind(b'"', 0, -1)
    else:
        start = len(bare.rstrip(_SCALAR_BYTES))
    head, token = data[:start].rstrip(), data[start:end]
    comma = b"" if head.endswith((b"[", b"{", b",", b":")) else b","
    filler = b'"%s"' % _STAND_IN
    value = b":0" if unclosed.endswith(b"{") and not head.endswith(b":") else b""
    indented = msgspec.json.format(
        head + comma + filler + value + unclosed[::-1].translate(_CLOSERS)
    )
    kept = indented[: indented.rindex(filler)]
    if comma:
        kept = kept.rstrip().removesuffix(b",") + b" "
    return kept + token if token else kept.rstrip()


def _refuse_deep(data: bytes, depth: int) -> None:
    """Indentation grows with depth, so that a small input could otherwise fill the memory."""
    if depth > MAX_DEPTH:
        raise InputError(f"The JSON is nested more than {MAX_DEPTH} deep, too deep to prettify")
    if 2 * depth * len(data) > _MAX_INDENT_BYTES < 2 * depth * data.count(b","):
        raise InputError("The JSON is too large and too deeply nested to prettify")


def _nesting(data: bytes) -> tuple[int, bytes]:
    """The depth (an upper bound, if cut) and the brackets left open, without a loop over bytes."""
    skeleton = _without_escapes(data).translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(skeleton.split(b'"')[::2])
    if b"[" * (MAX_DEPTH + 1) in brackets.replace(b"{", b"["):
        return MAX_DEPTH + 1, b""
    depth = 0
    while depth <= MAX_DEPTH:
        outer = brackets.replace(b"[]", b".").replace(b"{}", b".").translate(None, b".")
        if len(outer) == len(brackets):
            break
        brackets, depth = outer, depth + 1
    return depth + brackets.count(b"[") + brackets.count(b"{"), brackets


def _without_escapes(data: bytes) -> bytes:
    """The same length, with every remaining quote opening or closing a string."""
    return data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in data else data


def _undisguised(data: bytes, disguises: dict[bytes, bytes]) -> bytes:
    for odd, valid in disguises.items():
        data = data.replace(valid, odd)
    return data


def _fault(
    error: msgspec.DecodeError, data: bytes, offset: int, disguises: dict[bytes, bytes]
) -> InputError:
    if fault := _FAULT.match(str(error)):
        reason, position = fault[1], offset + int(fault[2])
    else:
        reason, position = "it ends too soon", offset
    return syntax_error("JSON", reason, _undisguised(data[:position], disguises))
