"""OTLP/JSON as producers write it: one document, one a line, one after another, or an array."""

import json
import re
from collections.abc import Callable
from typing import Any

from runglass.capture.importers import documents
from runglass.capture.importers.otlp.signals import Signals
from runglass.model.errors import InputError

_SPACE = re.compile(r"[\s\ufeff]*")
_SNAKE_CASE = re.compile(r'"resource_(?:spans|logs)"')
_KEYS = {"resourceSpans", "resourceLogs", "resourceMetrics", "resourceProfiles", "batches"}


def read_into(signals: Signals, data: bytes, progress: Callable[[float], None]) -> None:
    with documents.faults_placed():
        text = data.decode()
    decoder = json.JSONDecoder(object_hook=_camel_case if _SNAKE_CASE.search(text) else None)
    at = _skip_space(text, 0)
    while at < len(text):
        with documents.faults_placed():
            value, end = decoder.raw_decode(text, at)
        try:
            for document in value if isinstance(value, list) else [value]:
                if isinstance(document, dict) and document and not _KEYS & document.keys():
                    raise InputError("This JSON has no resourceSpans or resourceLogs")
                signals.add(document)
        except InputError as error:
            line = text.count("\n", 0, at) + 1
            raise documents.within(f"Line {line}", error) from None
        at = _skip_space(text, end)
        progress(at / len(text))


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _camel_case(members: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("_(.)", lambda m: m[1].upper(), key): value for key, value in members.items()}
