"""A sentence of a summary, with links to what shows it."""

from collections.abc import Callable

from runglass.model.summary import links_of
from runglass.tui.drawing.spans import INDENT, Line, Span, link, width_of, wrapped

_SHOW = "screen.in_pane('show_evidence'"


def claim_line(text: str, look: str, step_name: Callable[[int], str]) -> Line:
    line = [Span(str(text), look)]
    for evidence in links_of(text):
        label = f"step {step_name(evidence.number)}" if evidence.kind == "step" else evidence.label
        line.append(link(label, f"{_SHOW}, {tuple(evidence)!r})"))
    return line


def claim_rows(line: Line, width: int, indent: int) -> list[Line]:
    """Wrapped, with each link kept whole after the text."""
    end = len(line) - sum(1 for span in line if (span.action or "").startswith(_SHOW))
    rows = wrapped(line[:end], width, indent)
    for span in line[end:]:
        longer = [*rows[-1], Span("  "), span]
        if width_of(longer) <= width:
            rows[-1] = longer
        else:
            rows.append([Span(" " * indent, INDENT), span])
    return rows
