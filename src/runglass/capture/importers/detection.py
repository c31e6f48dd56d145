"""Telling formats apart by how a file begins."""

import re
from enum import StrEnum

from runglass.capture.importers import documents
from runglass.capture.importers.source import Source
from runglass.formats.media import Shape, shape_of
from runglass.formats.slips import packing_of
from runglass.model.errors import InputError


class Format(StrEnum):
    HAR = "har"
    OTLP = "otlp"
    JOURNAL = "journal"
    LOG = "log"


_STRING = rb'"(?:[^"\\]|\\.)*+"'
_SIGNS = {
    Format.JOURNAL: re.compile(rb'\{[^\n]*?"event"\s*:\s*"journal"'),
    Format.OTLP: re.compile(
        rb"(?:\[\s*)?\{\s*(?:%b\s*:\s*(?:%b|[\w.-]+)\s*,\s*)*+" % (_STRING, _STRING)
        + rb'"(?:resource_?(?:[Ss]pans|[Ll]ogs|[Mm]etrics)"\s*:|batches"\s*:\s*\[\s*\{)'
    ),
    # Container and ECS logs have a `log` key too, but not with these inside.
    Format.HAR: re.compile(
        rb'\{(?:[^\n]*?|[ \t\r]*+\n(?s:.*?))"log"\s*:\s*\{\s*'
        rb'"(?:version|creator|browser|pages|entries|comment|_\w+)"'
    ),
}
_ONE_DOCUMENT = re.compile(rb'\{[ \t\r]*+\n\s*+"|\[[ \t\r]*+\n\s*+[{"\[]|\[\s*[{\[]\s*["{\[]')
_WRAPPING = re.compile(rb"\A(?:(?:```|//|#)[^\n]*\n\s*)+")
_AS_LOG = "To import it as a log, add --format log."


def format_of(source: Source) -> Format:
    head = source.head
    if not head:
        raise InputError("The file is empty")
    if packing := packing_of(head):
        raise InputError(f"This is {packing}", "Unpack it, and import what is inside.")
    # A log that was rotated in place starts with NULs, and a crash can leave a few within one.
    if shape_of(head.lstrip(b"\0")[:4096].replace(b"\0", b"\1"), None) is Shape.BINARY:
        raise InputError("This is not UTF-8 text", "HAR, OTLP/JSON, journals and logs must be.")
    # Pasted from a ticket, it is still no log. Its reader will name the line that does not belong.
    unwrapped = _WRAPPING.sub(b"", head)
    for candidate, sign in _SIGNS.items():
        if sign.match(unwrapped):
            return candidate
    suffix = source.path.suffix.lower()
    if suffix == ".har":
        # A broken HAR file must be refused with its fault, and not pass for a log.
        return Format.HAR
    one_line = suffix == ".json" and b"\n" not in head.rstrip()
    if one_line or _ONE_DOCUMENT.match(head):
        documents.decode(source.whole(), object)
        raise InputError("This JSON is not HAR, OTLP or a journal", _AS_LOG)
    return Format.LOG
