"""The pure parts, against simple models of what they should do."""

import json

from hypothesis import given
from hypothesis import strategies as st

from runglass.formats.media import Shape
from runglass.tui.drawing import spans
from runglass.tui.drawing.spans import INDENT, Span
from runglass.tui.drawing.syntax import highlighted
from runglass.tui.sources.base import PAGE_ITEMS, Paged
from runglass.tui.sources.document import Document
from runglass.tui.sources.tree import Tree
from runglass.tui.widgets.viewport import Block, Viewport

LINES = st.lists(st.text("ab 界é", max_size=30).map(Span), max_size=6)


@given(LINES, st.integers(4, 30), st.integers(0, 10))
def test_wrapping_fits_and_loses_nothing(line, width, indent):
    rows = spans.wrapped(line, width, indent)
    assert all(spans.width_of(row) <= width for row in rows)
    kept = [span for row in rows for span in row if span.look != INDENT]
    assert spans.text_of(kept) == spans.text_of(line)


@given(LINES, st.integers(0, 30))
def test_cells_and_lines_keep_to_their_width(line, width):
    assert spans.width_of([spans.cell(spans.text_of(line), width)]) == width
    assert spans.width_of(spans.fit(line, width)) <= width


@given(st.text('{}[]<>"\\:=&, a1'), st.sampled_from(Shape), st.booleans())
def test_highlighting_keeps_the_text(text, shape, in_string):
    assert spans.text_of(highlighted(text, shape, in_string=in_string)) == text


@given(st.lists(st.tuples(st.text("a界, ", max_size=5), st.integers(0, 3000)), max_size=6))
def test_a_document_gives_back_its_lines(parts):
    text = "".join(f"{unit * times}\n" for unit, times in parts)
    document = Document(text.encode(), Shape.TEXT)
    pieces = [document.get(index) for index in range(document.count)]
    joined = "".join("\n" * (not piece.continued) + piece.text for piece in pieces)
    assert joined == ("\n" + text)[:-1]
    assert all(document.index_at(document.offset_of(n)) == n for n in range(document.count))


def test_folding_hides_exactly_a_branch():
    data = json.dumps({"a": {"b": [1, "]"]}, "c": [2]}, indent=2).encode()
    tree = Tree(Document(data, Shape.JSON))

    def shown():
        return "".join(tree.get(n).text.strip() for n in range(tree.count))

    tree.toggle(2)
    tree.toggle(4)
    assert shown() == '{"a": {"b": [},"c": [}'
    tree.toggle(1)
    assert shown() == '{"a": {"c": [}'
    assert tree.get(tree.index_at(data.index(b"2"))).text.strip() == "2"


async def test_a_paged_source_holds_a_bounded_number_of_items():
    async def fetch(start, limit):
        return range(start, start + limit)

    source = Paged(fetch, 100 * PAGE_ITEMS)
    for start in range(0, source.count, PAGE_ITEMS):
        await source.load(start, start + PAGE_ITEMS)
        assert source.get(start) == start
    assert sum(source.get(n) is not None for n in range(source.count)) < source.count / 5


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=30),
    st.integers(4, 20),
    st.lists(st.tuples(st.sampled_from(["step", "page", "scroll"]), st.sampled_from([-1, 1]))),
)
def test_the_cursor_is_always_in_view(heights, height, moves):
    view = Viewport(lambda index: Block([[]] * heights[index]), lambda: len(heights))
    view.height = height
    for move, direction in moves:
        getattr(view, move)(direction)
        view.reveal()
        places = list(view.places())
        assert view.cursor in places
        assert len(places) == min(height, sum(heights))
