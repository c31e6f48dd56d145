"""Text that is being selected with the mouse."""

from runglass.tui.drawing.spans import INDENT, Line, restyled, text_of
from runglass.tui.widgets.viewport import Place

Point = tuple[Place, int]
"""A row, and a character in it."""


class Drag:
    def __init__(self, start: Point) -> None:
        self.start = self.end = start
        self._seen: dict[Place, Line] = {}

    def __bool__(self) -> bool:
        return self.start != self.end

    def shown(self, place: Place, line: Line) -> Line:
        """The row with its selected part marked. It is kept, as it may scroll out of the list."""
        if (extent := self._extent(place, line)) is None:
            return line
        self._seen[place] = line
        return restyled(line, extent, "dragged")

    def text(self) -> str:
        """Rows that were wrapped are joined again."""
        parts: list[str] = []
        for place, line in sorted(self._seen.items()):
            if extent := self._extent(place, line):
                continued = bool(line) and line[0].look == INDENT
                start = max(extent[0], len(line[0].text) if continued else 0)
                parts += ["\n" * (bool(parts) and not continued), text_of(line)[start : extent[1]]]
        return "".join(parts)

    def _extent(self, place: Place, line: Line) -> tuple[int, int] | None:
        (first, start), (last, end) = sorted((self.start, self.end))
        if not first <= place <= last:
            return None
        return start if place == first else 0, end + 1 if place == last else len(text_of(line))
