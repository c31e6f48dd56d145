"""Making each kind of event fit to store: secrets masked and sealed, sizes within limits."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate

from runglass.config.home import Home
from runglass.formats.content_encodings import decoded, outermost_first
from runglass.formats.display import settle, strip_colour
from runglass.model.events import CursorSaved, Event, RunFinished, RunQueued, RunStarted, TokensUsed
from runglass.model.logs import MAX_LINE_CHARACTERS, LogLine
from runglass.model.masks import Mask, Spelling
from runglass.model.operations import Operation, Write, WriteState
from runglass.model.payloads import JSON_TYPE, Payload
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
from runglass.record.masking import Masker, Redaction, masked_further
from runglass.record.recognition import Found
from runglass.record.sealing import (
    Message,
    Owner,
    Position,
    seal_bytes,
    seal_position,
    seal_transaction,
)
from runglass.record.token_shapes import KEY_OPENING
from runglass.record.usage import tokens_in

MAX_SENTENCE = 1000
MAX_NAME = 200

_SCREENED_TOGETHER = 64
_MAX_PLAIN_NAMES = 256
_TEXT_FIELDS: dict[type, dict[str, int]] = {
    RunQueued: {"name": MAX_NAME, "group": MAX_NAME, "environment": MAX_NAME},
    RunStarted: {"host": MAX_NAME},
    Step: {"name": MAX_NAME, "type": MAX_NAME, "error": MAX_SENTENCE},
    Operation: {"item": MAX_NAME, "error_type": MAX_NAME, "detail": MAX_SENTENCE},
    Write: {"item": MAX_NAME, "note": MAX_SENTENCE},
    RunFinished: {"error": MAX_SENTENCE},
}
_STRAY_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_MAX_KEY_BYTES = 16 * 1024
_OPEN_KEY = b"-----BEGIN PRIVATE KEY-----\n"
_UNFINISHED_KEY = re.compile(KEY_OPENING + rb"[\sA-Za-z0-9+/=]*+\Z")


class Scrubber:
    """Scrubs the events of one run, in the order of their batches."""

    def __init__(self, home: Home, masker: Masker, owner: Owner = ("", "")) -> None:
        """A run that is yet to be queued gives its `owner` with that event."""
        self._home = home
        self._owner = owner
        self._masker = masker
        self._inside_key = False
        self._plain_names: set[str] = set()

    def scrub(self, events: list[Event]) -> list[Event]:
        """Events of one kind keep their order. What may teach the masker goes before what
        quotes it: calls, payloads, log lines, then names and errors."""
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
            else:
                if isinstance(event, RunQueued):
                    self._mask_fields(event)
                    self._owner = (event.name, event.environment)
                scrubbed.append(event)
        lines = self._lines(lines) if lines else lines
        for event in others:
            if isinstance(event, Write) and event.state is WriteState.ENCLOSED:
                continue  # It holds only digests, which must stay whole.
            if type(event) in _TEXT_FIELDS and type(event) is not RunQueued:
                self._mask_fields(event)
        return [*scrubbed, *lines]

    def _mask_fields(self, event: Event) -> None:
        for name, limit in _TEXT_FIELDS[type(event)].items():
            setattr(event, name, self._sentence(getattr(event, name), limit))

    def _sentence(self, text: str | None, limit: int = MAX_SENTENCE) -> str | None:
        if not text:
            return text
        masked = " ".join(self._masker.text(strip_colour(text)).splitlines())
        return masked if len(masked) <= limit else masked[: limit - 1] + "…"

    def _position(self, text: str, kind: Position) -> str:
        if self._masker.find(text.encode()):
            return seal_position(self._home, text, kind, self._owner)
        return text

    def _lines(self, lines: list[LogLine]) -> list[LogLine]:
        messages = [line.message for line in lines]
        given = text = "\n".join(messages)
        if text.count("\n") >= len(lines):
            return self._lines([piece for line in lines for piece in _split(line)])
        if "\r" in text or "\x1b" in text or "\b" in text:
            text = "\n".join(map(settle, messages))
        data = text.encode(errors="backslashreplace")
        # Colour codes may stand between a name and its value, so look without them.
        bare = strip_colour(data.decode()).encode() if b"\x1b" in data else data
        masked, text = self._masked_lines(bare), data.decode()
        if not masked and text == given and max(map(len, messages)) <= MAX_LINE_CHARACTERS:
            return lines
        messages = text.split("\n")
        for index, message in masked.items():
            messages[index] = message
        for line, message in zip(lines, messages, strict=True):
            line.message = message if len(message) <= MAX_LINE_CHARACTERS else _cut(message)
        return lines

    def _masked_lines(self, data: bytes) -> dict[int, str]:
        """The lines that hold a secret, by index. A secret may run over several."""
        lead = _OPEN_KEY if self._inside_key else b""
        secrets = self._masker.find(lead + data)
        self._inside_key = bool(_UNFINISHED_KEY.search((lead + data)[-_MAX_KEY_BYTES:]))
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
            if type(event) is Payload
            and len(event.data) < 2048
            and event.data[:1] + event.data[-1:] == b"{}"
        }
        return set() if self._masker.find(b"\n".join(records.values())) else set(records)

    def _payload(self, payload: Payload, is_clean: bool) -> Payload:
        payload.label = self._sentence(payload.label, MAX_NAME) or ""
        # It may come from a header, which need not be UTF-8.
        payload.media_type = payload.media_type.encode(errors="backslashreplace").decode()
        if " " in payload.origin:  # Only then does it hold a cursor.
            payload.origin = self._position(payload.origin, "origin")
        if payload.media_type != JSON_TYPE:
            payload.media_type = self._sentence(payload.media_type, MAX_NAME) or ""
        if payload.masks and not payload.sealed:
            found = self._masker.find_in_body(payload.data)
            payload.data, payload.masks = masked_further("body", payload.data, payload.masks, found)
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
        call = replace(call)
        redaction = _Further(call.masks) if call.masks else Redaction()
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
            headers.append((self._header_name(name), from_wire(value)))
        encoding = None if side else header(message.headers, "content-encoding")
        body = self._body(redaction, f"{side}body", message.body, encoding)
        return replace(message, headers=headers, body=body)

    def _header_name(self, name: str) -> str:
        if name not in self._plain_names:
            for spelled in (name, name.lower()):  # Clients change a name's case.
                if self._masker.find(_wire(spelled)):
                    return self._masker.text(spelled)
            if not name.isascii():
                return from_wire(_wire(name))
            if len(self._plain_names) < _MAX_PLAIN_NAMES:
                self._plain_names.add(name)
        return name

    def _body(
        self, redaction: Redaction, place: str, body: Body, encoding: str | None = None
    ) -> Body:
        data = body.data
        if not data:
            return body
        secrets = self._masker.find_in_body(data)
        if encoding and self._masker.find_in_body(_inflated(data, encoding)):
            secrets = [Found(0, len(data), "compressed_body", Spelling.OTHER)]
        if len(data) > MAX_BODY_BYTES:
            secrets = [found for found in secrets if found.start < MAX_BODY_BYTES]
            kept = max([MAX_BODY_BYTES, *(found.end for found in secrets[-1:])])
            body = Body(data[:kept], BodyState.CUT, original_size=len(data))
        if not secrets:
            return body
        return replace(body, data=redaction.apply(place, body.data, secrets))


class _Further(Redaction):
    """For a call that was masked elsewhere, as in a journal. It keeps no originals."""

    def __init__(self, masks: list[Mask]) -> None:
        super().__init__()
        self.masks = masks

    def apply(self, place: str, data: bytes, secrets: Iterable[Found]) -> bytes:
        data, self.masks = masked_further(place, data, self.masks, list(secrets))
        return data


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


def _inflated(data: bytes, encodings: str) -> bytes:
    for encoding in outermost_first(encodings):
        data = data and (decoded(data, encoding, MAX_BODY_BYTES) or b"")
    return data
