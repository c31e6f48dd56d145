"""No answer is larger than a model can take, and each says where the next one starts."""

import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

from runglass.formats.display import strip_colour
from runglass.insight.documents import Document
from runglass.model.errors import InputError

MAX_ANSWER_CHARACTERS = 50_000
MAX_TEXT_CHARACTERS = 2000
MAX_LISTED = 100
WINDOW_BYTES = 8000

Limit = Annotated[int, Field(ge=1, le=500, description="At most this many")]
Cursor = Annotated[str | None, Field(description="The `next` of the previous answer")]
Offset = Annotated[int, Field(ge=0, le=2**40, description="The `next_offset` of an answer")]
Number = Annotated[int, Field(ge=1, le=2**40, description="Counting from 1")]


def size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False, indent=2))


def bounded(value: Document, room: int = MAX_ANSWER_CHARACTERS) -> Document:
    """With long texts and lists cut, each with a note of it, until it fits."""
    characters, listed = MAX_TEXT_CHARACTERS, MAX_LISTED
    while size(cut := _clipped(value, characters, listed)) > room and listed > 1:
        characters, listed = max(100, characters // 2), listed // 2
    return dict(cut)


def _clipped(value: Any, characters: int, listed: int) -> Any:
    if isinstance(value, str):
        text = strip_colour(value).encode(errors="replace").decode()
        rest = len(text) - characters
        return f"{text[:characters]}… ({rest:,} more characters)" if rest > 0 else text
    if isinstance(value, dict):
        kept = {key: _clipped(item, characters, listed) for key, item in value.items()}
        return kept | {
            f"{key}_left_out": len(item) - listed
            for key, item in value.items()
            if isinstance(item, list) and len(item) > listed
        }
    if isinstance(value, list):
        return [_clipped(item, characters, listed) for item in value[:listed]]
    return value


def page(
    name: str, items: Sequence[Document], limit: int, place: Callable[[int], Sequence[int]]
) -> Document:
    """`items` holds one more than `limit` if there are more. `place` makes the cursor after one."""
    kept: list[Document] = []
    room = MAX_ANSWER_CHARACTERS
    for item in items[:limit]:
        cut = bounded(item, MAX_ANSWER_CHARACTERS // 2)
        if (room := room - size({name: [cut]})) < 0:
            break
        kept.append(cut)
    following = ":".join(map(str, place(len(kept) - 1))) if len(kept) < len(items) else None
    return {name: kept, "next": following}


def numbers(cursor: str | None, count: int) -> list[int]:
    """What `page` made a cursor of. Empty for the first page."""
    parts = cursor.split(":") if cursor else []
    digits = [part.removeprefix("-") if count > 1 else part for part in parts]
    if len(parts) not in (0, count) or not all(d.isdecimal() and len(d) <= 18 for d in digits):
        raise InputError("That is not a cursor of this tool", "Give the `next` of its last answer.")
    return [int(part) for part in parts]


def start_of(cursor: str | None) -> int:
    return next(iter(numbers(cursor, 1)), 0)
