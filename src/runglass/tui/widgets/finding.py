"""Going to the next match in any list."""

from collections.abc import Awaitable, Callable
from typing import Any

from runglass.tui.drawing.spans import width_of
from runglass.tui.widgets.rows import Rows

Search = Callable[[int, bool], Awaitable[int | None]]


async def nearest(rows: Rows[Any], search: Search, start: int, backwards: bool) -> int | None:
    """Search from `start`, and then from the other end."""
    found = await search(start, backwards) if 0 <= start < rows.source.count else None
    if found is None and rows.source.count:
        found = await search(rows.source.count - 1 if backwards else 0, backwards)
        if found is not None:
            rows.notify(f"Went on from the {'end' if backwards else 'top'}.")
    return found


async def find(rows: Rows[Any], text: str) -> None:
    """Mark the text everywhere, and go to its first match from the cursor on."""
    rows.needle = text
    await rows.repaint()
    if text:
        await go_to_match(rows, backwards=False, here_too=True)


async def go_to_match(rows: Rows[Any], *, backwards: bool, here_too: bool) -> None:
    direction = -1 if backwards else 1
    index, row = rows.view.cursor
    ahead = [
        number
        for number in _matching_rows(rows, index)
        if (here_too and number >= row)
        or (rows.view.is_tall(index) and (number - row) * direction > 0)
    ]
    if not ahead:
        start = index if here_too and not rows.view.is_tall(index) else index + direction
        found = await nearest(rows, rows.search, start, backwards)
        if found is None:
            rows.notify(f"“{rows.needle}” was not found.", severity="warning")
            return
        await rows.go(index := found)
        ahead = _matching_rows(rows, index) or [0]
    row = ahead[-1] if backwards else ahead[0]
    line = rows.view.block(index).rows[row]
    hits = [n for n, span in enumerate(line) if span.look.endswith("found")]
    if hits and not rows.wrap:
        visible = width_of(line[: hits[0] + 1]) < rows.text_width
        before = sum(len(span.text) for span in line[: hits[0]])
        rows.left = 0 if visible else max(0, before - rows.text_width // 3)
    await rows.go(index, row)


def _matching_rows(rows: Rows[Any], index: int) -> list[int]:
    return [
        number
        for number, line in enumerate(rows.view.block(index).rows)
        if any(span.look.endswith("found") for span in line)
    ]
