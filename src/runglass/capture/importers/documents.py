"""JSON from other programs, checked against a shape, with errors that name the place."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from runglass.formats.jsonvalues import not_utf8, refusal
from runglass.formats.words import shorten
from runglass.model import times
from runglass.model.errors import InputError
from runglass.model.masks import Mask
from runglass.model.transactions import Transaction, to_wire

T = TypeVar("T")

LATEST_TIME = 253_370_764_800_000
"""The start of the year 9999, which every time zone can still show."""
_TOO_DEEP = "The JSON is nested too deeply"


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
        raise InputError(_TOO_DEEP) from None
    except ValueError:
        raise InputError("The JSON holds a number with too many digits") from None


def convert(value: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _placed(error) from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None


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


def check_masks(masks: list[Mask], places: dict[str, bytes]) -> None:
    """Masks that were exported with their data must still fit it."""
    ends: dict[str, int] = {}
    for mask in masks:
        data = places.get(mask.place, b"")
        expired = mask.place.endswith("body") and not data
        inside = ends.get(mask.place, 0) <= mask.start < mask.end <= (len(data) or 2**53)
        if not inside or not (expired or "‹".encode() in data[mask.start : mask.start + 4]):
            raise InputError(f"The mask of {mask.name} does not fit the {mask.place}")
        ends[mask.place] = mask.end


def places_in(call: Transaction) -> dict[str, bytes]:
    places = {"url": to_wire(call.request.url)}
    for side, message in (("", call.request), ("response.", call.response)):
        if message:
            places[f"{side}body"] = message.body.data
            for index, (_, value) in enumerate(message.headers):
                places[f"{side}header:{index}"] = to_wire(value)
    return places


def _placed(error: msgspec.ValidationError) -> InputError:
    cause, _, place = str(error).partition(" - at `$")
    cause = re.sub("^Object missing required field (.*)", r"\1 is missing", cause)
    cause = shorten(cause.replace("`", "").replace(" | null", "").replace(" | ", " or "), 200)
    return InputError(f"{place.strip('.`')}: {cause}" if place else cause)
