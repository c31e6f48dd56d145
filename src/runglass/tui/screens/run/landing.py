"""Opening a run at one thing in it, with some text marked."""

import re
from typing import TYPE_CHECKING, Any

from runglass.model.runs import Run
from runglass.model.search import Hit, Place
from runglass.store import runs
from runglass.tui.screens.run.browser import Browser
from runglass.tui.screens.run.pane import Pane
from runglass.tui.screens.run.payloads import PayloadsPane
from runglass.tui.screens.run.screen import RunScreen
from runglass.tui.screens.run.summary import SummaryPane
from runglass.tui.screens.run.transactions import TransactionsPane
from runglass.tui.widgets.finding import find
from runglass.tui.widgets.rows import Rows

if TYPE_CHECKING:
    from runglass.tui.app import Explorer


async def open_hit(app: "Explorer", hit: Hit) -> None:
    if hit.place in (Place.OPERATION, Place.STEP):
        await open_work(app, hit.run, hit.step, hit.call)
        return
    browser: Browser | None = None
    with app.batch_update():
        screen, n = await _open(app, hit.run), hit.n or 1
        if hit.place is Place.RUN:
            await _show(screen, screen.query_one(SummaryPane))
        elif hit.place is Place.LOG:
            await screen.logs.go_to_line(n - 1)
            await _mark_in_line(screen.logs.rows, hit.match.text)
        elif hit.place is Place.PAYLOAD:
            await _show(screen, browser := screen.query_one(PayloadsPane))
            await browser.rows.go(n - 1)
        else:
            browser = await _show_call(screen, n, hit.place)
    if browser:
        await screen.lookup.run(app, _mark_in_content(browser, hit.match.text))


async def open_work(app: "Explorer", run: Run, step: int, call: int | None) -> None:
    """At a call, or without one at a step's input and output."""
    with app.batch_update():
        screen = await _open(app, run)
        if call:
            await _show_call(screen, call, Place.RESPONSE)
        else:
            screen.open_run.step = step
            await _show(screen, screen.query_one(PayloadsPane))


async def _open(app: "Explorer", run: Run) -> RunScreen:
    await app.open(screen := RunScreen(await app.store.read(runs.get, run.id)))
    return screen


async def _show(screen: RunScreen, pane: Pane) -> None:
    await screen.action_show(screen.panes.index(pane))


async def _show_call(screen: RunScreen, n: int, side: Place) -> TransactionsPane:
    pane = screen.query_one(TransactionsPane)
    pane.side = side.value
    await _show(screen, pane)
    await pane.go_to_call(n)
    return pane


def _needles(text: str) -> list[str]:
    """The match, then its words: on screen it may be escaped, or broken over lines."""
    return [text, *sorted(re.findall("[0-9A-Za-z]+", text), key=len, reverse=True)[:3]]


async def _mark_in_line(rows: Rows[Any], text: str) -> None:
    line = rows.text(rows.current).lower() if rows.current else ""
    if needle := next((n for n in _needles(text) if n.lower() in line), ""):
        await find(rows, needle)


async def _mark_in_content(browser: Browser, text: str) -> None:
    viewer = browser.viewer
    await browser.go_inside()
    for needle in filter(None, _needles(text)):
        await viewer.unfold_headers_holding(needle)
        viewer.needle = needle
        if await viewer.search(0, backwards=False) is not None:
            await find(viewer, needle)
            return
    viewer.needle = ""
