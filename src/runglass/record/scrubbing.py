"""Making each kind of event fit to store: secrets masked and sealed, sizes within limits."""

import re
import zlib
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate

from runglass.config.home import Home
from runglass.formats.display import settle, strip_colour
from runglass.model.events import CursorSaved, Event, RunFinished, RunQueued, TokensUsed
from runglass.model.logs import MAX_LINE_CHARACTERS, LogLine
from runglass.model.masks import Spelling
from runglass.model.operations import Operation, Write, WriteState
from runglass.model.payloads import Payload
from runglass.model.runs import Step
from runglass.model.transactions import (
    MAX_BODY_BYTES,
    Body,
    BodyState,
    Transaction,
    from_wire,
    header,
    to_wire,
)
from runglass.record.masking import Masker, Redaction
from runglass.record.recognition import Found
from runglass.record.sealing import (
    Message,
    Owner,
    Position,
    seal_bytes,
    seal_position,
    seal_transaction,
)
from runglass.record.usage import tokens_in

MAX_SENTENCE = 1000
MAX_NAME = 200

_SCREENED_TOGETHER = 64
_TEXT_FIELDS: dict[type, dict[str, int]] = {
    RunQueued: {"name": MAX_NAME, "group": MAX_NAME, "environment": MAX_NAME},
    Step: {"name": MAX_NAME, "type": MAX_NAME, "error": MAX_SENTENCE},
    Operation: {"item": MAX_NAME, "error_type": MAX_NAME, "detail": MAX_SENTENCE},
    Write: {"item": MAX_NAME, "note": MAX_SENTENCE},
    RunFinished: {"error": MAX_SENTENCE},
}
_STRAY_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_OPEN_KEY = b"-----BEGIN PRIVATE KEY-----\n"


class Scrubber:
    """Scrubs the events of one run, in the order of their batches."""

    def __init__(self, home: Home, masker: Masker, owner: Owner = ("", "")) -> None:
        """A run that is yet to be queued gives its `owner` with that event."""
        self._home = home
        self._owner = owner
        self._masker = masker
        self._inside_key = False

    def scrub(self, events: list[Event]) -> list[Event]:
        """Events of one kind keep their order. Calls go first, since they teach the masker."""
        lines = [event for event in events if type(event) is LogLine]
        others = [event for event in events if type(event) is not LogLine]
        others.sort(key=lambda event: type(event) is not Transaction)
        scrubbed: list[Event] = []
        clean: set[int] = set()
        for place, event in enumerate(others):
            if isinstance(event, Transaction):
                scrubbed.append(self._transaction(event))
                if event.response and (tokens := tokens_in(event.response.body.data)) is not None:
                    scrubbed.append(TokensUsed(tokens))
            elif isinstance(event, Payload):
                if place % _SCREENED_TOGETHER == 0:
                    clean = self._clean_records(others[place : place + _SCREENED_TOGETHER])
                scrubbed.append(self._payload(event, is_clean=event.n in clean))
            elif isinstance(event, CursorSaved):
                scrubbed.append(CursorSaved(self._position(event.cursor, "cursor")))
            elif isinstance(event, Write) and event.state is WriteState.ENCLOSED:
                scrubbed.append(event)  # It holds only digests, which must stay whole.
            else:
                for name, limit in _TEXT_FIELDS.get(type(event), {}).items():
                    setattr(event, name, self._sentence(getattr(event, name), limit))
                if isinstance(event, RunQueued):
                    self._owner = (event.name, event.environment)
                scrubbed.append(event)
        return [*scrubbed, *self._lines(lines)] if lines else scrubbed

    def _sentence(self, text: str | None, limit: int = MAX_SENTENCE) -> str | None:
        if not text:
            return text
        masked = " ".join(self._masker.text(text).splitlines())
        return masked if len(masked) <= limit else masked[: limit - 1] + "…"

    def _position(self, text: str, kind: Position) -> str:
        if self._masker.find(text.encode()):
            return seal_position(self._home, text, kind, self._owner)
        return text

    def _lines(self, lines: list[LogLine]) -> list[LogLine]:
        text = "\n".join([line.message for line in lines])
        if text.count("\n") >= len(lines):
            lines = [piece for line in lines for piece in _split(line)]
            text = "\n".join([line.message for line in lines])
        if "\r" in text or "\x1b" in text or "\b" in text:
            text = "\n".join([settle(line.message) for line in lines])
        data = text.encode(errors="backslashreplace")
        # Colour codes may stand between a name and its value, so look without them.
        bare = strip_colour(data.decode()).encode() if b"\x1b" in data else data
        messages = data.decode().split("\n")
        for index, message in self._masked_lines(bare).items():
            messages[index] = message
        for line, message in zip(lines, messages, strict=True):
            line.message = message if len(message) <= MAX_LINE_CHARACTERS else _cut(message)
        return lines

    def _masked_lines(self, data: bytes) -> dict[int, str]:
        """The lines that hold a secret, by index. A secret may run over several."""
        lead = _OPEN_KEY if self._inside_key else b""
        secrets = self._masker.find(lead + data)
        self._inside_key = bool(re.search(rb"BEGIN[A-Z ]+PRIVATE KEY-----[^-]*\Z", lead + data))
        if not secrets:
            return {}
        rows = data.split(b"\n")
        starts = list(accumulate((len(row) + 1 for row in rows), initial=len(lead)))
        by_row: dict[int, list[Found]] = {}
        for found in secrets:
            first = max(0, bisect_right(starts, found.start) - 1)
            for row in range(first, min(len(rows), bisect_right(starts, found.end - 1))):
                start, end = max(0, found.start - starts[row]), found.end - starts[row]
                by_row.setdefault(row, []).append(found._replace(start=start, end=end))
        return {
            row: Redaction().apply("", rows[row], found).decode(errors="replace")
            for row, found in by_row.items()
        }

    def _clean_records(self, events: list[Event]) -> set[int]:
        """One search for many small records is several times quicker than one for each."""
        records = {
            event.n: event.data
            for event in events
            if type(event) is Payload and len(event.data) < 2048 and event.data.endswith(b"}")
        }
        return set() if self._masker.find(b"\n".join(records.values())) else set(records)

    def _payload(self, payload: Payload, is_clean: bool) -> Payload:
        payload.label = self._sentence(payload.label, MAX_NAME) or ""
        if " " in payload.origin:  # Only then does it hold a cursor.
            payload.origin = self._position(payload.origin, "origin")
        if payload.masks or is_clean:
            return payload
        redaction = Redaction()
        body = self._body(redaction, "body", Body(payload.data, payload.state))
        payload.data, payload.state, payload.masks = body.data, body.state, redaction.masks
        payload.sealed = seal_bytes(
            self._home, payload.data, payload.masks, redaction.originals, self._owner
        )
        return payload

    def _transaction(self, call: Transaction) -> Transaction:
        if call.masks:
            # Masked elsewhere, as in a journal: new markers would shift the offsets of those.
            return call
        call, redaction = replace(call), Redaction()
        request = self._message(redaction, "", call.request)
        url = _wire(request.url)
        request.url = from_wire(redaction.apply("url", url, self._masker.find(url)))
        request.method = self._sentence(request.method, MAX_NAME) or ""
        call.request = request
        if call.response:
            call.response = self._message(redaction, "response.", call.response)
            call.response.reason = self._sentence(call.response.reason, MAX_NAME) or ""
        call.error = self._sentence(call.error)
        call.notes = [self._masker.text(note) for note in call.notes]
        call.masks = redaction.masks
        call.sealed = seal_transaction(self._home, call, redaction.originals)
        return call

    def _message(self, redaction: Redaction, side: str, message: Message) -> Message:
        headers = []
        for index, (name, text) in enumerate(message.headers):
            value = _wire(text)
            found = self._masker.find_in_header(name, value)
            if found:
                value = redaction.apply(f"{side}header:{index}", value, found)
            headers.append((name if name.isascii() else from_wire(_wire(name)), from_wire(value)))
        compressed = not side and header(message.headers, "content-encoding") is not None
        body = self._body(redaction, f"{side}body", message.body, compressed)
        return replace(message, headers=headers, body=body)

    def _body(self, redaction: Redaction, place: str, body: Body, compressed: bool = False) -> Body:
        data = body.data
        if not data:
            return body
        secrets = self._masker.find(data)
        if compressed and self._masker.find(_inflated(data)):
            secrets = [Found(0, len(data), "compressed_body", Spelling.OTHER)]
        if len(data) > MAX_BODY_BYTES:
            secrets = [found for found in secrets if found.start < MAX_BODY_BYTES]
            kept = max([MAX_BODY_BYTES, *(found.end for found in secrets[-1:])])
            body = Body(data[:kept], BodyState.CUT, original_size=len(data))
        if not secrets:
            return body
        return replace(body, data=redaction.apply(place, body.data, secrets))


def _split(line: LogLine) -> list[LogLine]:
    if "\n" not in line.message:
        return [line]
    return [
        replace(line, message=message, continued=line.continued or index > 0)
        for index, message in enumerate(line.message.removesuffix("\n").split("\n"))
    ]


def _cut(message: str) -> str:
    # The notice fits within the limit, so that a line is not cut again when it is imported.
    notice = f" … cut at {MAX_LINE_CHARACTERS:,} of {len(message):,} characters"
    return message[: MAX_LINE_CHARACTERS - len(notice)] + notice


def _wire(text: str) -> bytes:
    return text.encode() if text.isascii() else to_wire(_STRAY_SURROGATE.sub("\ufffd", text))


def _inflated(data: bytes) -> bytes:
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, MAX_BODY_BYTES)
    except zlib.error:
        return b""
