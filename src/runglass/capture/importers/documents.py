"""JSON from other programs, checked against a shape, with errors that name the place."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from runglass.formats.jsonvalues import TOO_DEEP, not_utf8, refusal
from runglass.formats.words import shorten
from runglass.model import times
from runglass.model.errors import InputError

T = TypeVar("T")

LATEST_TIME = 253_370_764_800_000
"""The start of the year 9999, which every time zone can still show."""


def decode(data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise _placed(error) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        # Slower, but it takes half an emoji, and gives a line and column for what it refuses.
        with faults_placed():
            value = json.loads(data.decode())
        return convert(value, shape)


@contextmanager
def faults_placed() -> Iterator[None]:
    """Around the standard library's parser, whose floats are the only ones that msgspec takes."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise refusal(error) from None
    except UnicodeDecodeError as error:
        raise not_utf8(error) from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except ValueError:
        raise InputError("The JSON holds a number with too many digits") from None


def convert(value: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _placed(error) from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None


def moment(text: str) -> int:
    """An ISO 8601 time. One without a zone is local."""
    try:
        time = times.from_datetime(datetime.fromisoformat(text.strip().upper()))
    except (ValueError, OverflowError, OSError):
        time = -1
    if not 0 <= time < LATEST_TIME:
        raise InputError(f"{shorten(text, 40)!r} is not an ISO 8601 time from 1970 on")
    return time


def within(place: str, error: InputError) -> InputError:
    return InputError(f"{place}: {error.message}", error.hint)


def _placed(error: msgspec.ValidationError) -> InputError:
    cause, _, place = str(error).partition(" - at `$")
    cause = re.sub("^Object missing required field (.*)", r"\1 is missing", cause)
    cause = shorten(cause.replace("`", "").replace(" | null", "").replace(" | ", " or "), 200)
    return InputError(f"{place.strip('.`')}: {cause}" if place else cause)
