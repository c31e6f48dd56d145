"""One value as a line of JSON."""

import json
from typing import Any

import msgspec

_encode = msgspec.json.Encoder().encode


def json_line(value: Any) -> bytes:
    try:
        return _encode(value) + b"\n"
    except UnicodeEncodeError:
        # A header that was not UTF-8 on the wire keeps its bytes as escapes.
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode() + b"\n"
