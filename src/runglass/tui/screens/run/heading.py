"""The lines above an open run's content."""

from collections.abc import Mapping, Sequence

from runglass.model.runs import Run
from runglass.model.status import EXECUTING, Status
from runglass.tui.drawing.frames import BACK, tab, tab_row
from runglass.tui.drawing.icons import status_look
from runglass.tui.drawing.runs import definition_link, origin, retry_news, run_icon, run_time
from runglass.tui.drawing.spans import Line, Span, fit, joined, spread, width_of

_WHOLE_TABS_FROM = 58


def title_line(run: Run, width: int) -> Line:
    """The outcome is never left out for the sake of a long name."""
    took = run_time(run)
    since = "for" if run.status in EXECUTING else "in" if run.status is Status.SUCCESS else "after"
    said = f"{run.status} {since} {took}" if took and width >= 50 else str(run.status)
    outcome = [Span(said, status_look(run.status))]
    line = [
        BACK,
        run_icon(run),
        Span(f" {run.id} ", "bold"),
        Span(run.title, "bold", *definition_link(run)),
    ]
    line = fit(line, width - width_of(outcome) - 3)
    trial = "dry run" if run.is_dry_run else ""
    partly = run.details.get("until") and f"until {run.details['until']}"
    for fact in (trial, partly, run.environment, run.revision and f"revision {run.revision}"):
        longer = joined([line, [Span(fact, "muted")]]) if fact else line
        if width_of(joined([longer, outcome])) <= width:
            line = longer
    return joined([line, outcome])


def news_line(run: Run, waiting: str) -> Line:
    reason = f"waiting {waiting}" if waiting else run.error
    said = [Span(reason, status_look(run.status), "screen.show(3)", reason)] if reason else []
    return joined([origin(run), *retry_news(run), said])


def tab_lines(
    counts: Mapping[str, int | None], chosen: str, filters: Sequence[str], width: int
) -> list[Line]:
    """The tabs by name, and the filters in force beside or below them."""
    tabs, roomy = [], width >= _WHOLE_TABS_FROM
    for place, (name, count) in enumerate(counts.items()):
        shown = name if roomy or name == chosen else name[:3]
        number = f" ({count:,})" if count is not None and roomy else ""
        action = f"screen.show({place})"
        tabs.append(tab(place + 1, shown, action, chosen=name == chosen, count=number))
    line = tab_row(tabs)
    if not filters:
        return [line]
    clear = [Span("✕ clear filters", "accent", "screen.clear_filters")]
    in_force = [Span(" · ".join(filters), "warning")]
    if width_of(line + in_force + clear) + 4 <= width:
        return [spread(line, joined([in_force, clear], "  "), width)]
    return [line, spread(in_force, clear, width)]
