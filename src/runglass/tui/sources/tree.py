"""JSON as a folding tree. It folds the indented text, so every digit and repeated key is kept."""

from runglass.tui.sources.document import Bytes, Document, Piece


class Tree(Bytes):
    def __init__(self, indented: Document) -> None:
        self.data, self.count = indented.data, indented.count
        self._document = indented
        self._folds: dict[int, int] = {}
        """How many lines are hidden after each folded one, in order, and only the outermost."""

    def get(self, index: int) -> Piece | None:
        line = self._line(index)
        if piece := self._document.get(line):
            piece.in_tree, piece.folded_lines = not piece.continued, self._folds.get(line)
        return piece

    def offset_of(self, index: int) -> int:
        return self._document.offset_of(self._line(index))

    def index_at(self, offset: int) -> int:
        """Opens the fold that hides that place."""
        line = self._document.index_at(offset)
        self._refold({at: n for at, n in self._folds.items() if not at < line <= at + n})
        return line - sum(hidden for at, hidden in self._folds.items() if at < line)

    def toggle(self, index: int) -> None:
        line, piece = self._line(index), self.get(index)
        if line in self._folds:
            self._refold({at: n for at, n in self._folds.items() if at != line})
        elif piece and piece.in_tree and piece.text.endswith(("{", "[")):
            indent = b" " * (len(piece.text) - len(piece.text.lstrip(" ")))
            closer = b"\n" + indent + (b"}" if piece.text.endswith("{") else b"]")
            end = self.data.find(closer, self._document.offset_of(line))
            last = self._document.index_at(end + 1) if end >= 0 else self._document.count - 1
            outside = {at: n for at, n in self._folds.items() if not line < at <= last}
            self._refold(outside | {line: last - line})

    def _refold(self, folds: dict[int, int]) -> None:
        self._folds = dict(sorted(folds.items()))
        self.count = self._document.count - sum(folds.values())

    def _line(self, index: int) -> int:
        for at, hidden in self._folds.items():
            if index > at:
                index += hidden
        return index
