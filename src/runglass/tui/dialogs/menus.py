"""The command palette, and the choices of theme and time zone."""

from typing import TYPE_CHECKING

from textual.dom import DOMNode

from runglass.config import preferences, themes
from runglass.model import times
from runglass.tui import keys
from runglass.tui.dialogs.picker import Choice, Picker
from runglass.tui.screens.page import Page
from runglass.tui.tabs import TABS
from runglass.tui.widgets.rows import Rows

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

Command = tuple[str, DOMNode]


def commands(page: Page) -> list[Choice[Command]]:
    """The page's own `commands`, every key that works now, and what works from anywhere."""
    keyless = [*page.commands(), *((f"Go to {name}", f"app.tab({name!r})") for name in TABS)]
    others: list[Choice[Command]] = [Choice(said, (action, page)) for said, action in keyless]
    keyed: list[Choice[Command]] = [
        Choice(key.sentence, (key.action, key.node), "".join(key.spellings[:1]))
        for key in keys.active(page)
        if key.sentence and key.action != "palette"
    ]
    choices: dict[str, Choice[Command]] = {}
    for choice in sorted(keyed + others, key=_lateness):
        choices.setdefault(choice.label, choice)
    return list(choices.values())


def _lateness(choice: Choice[Command]) -> tuple[bool, bool]:
    action = choice.value[0]
    return action.startswith((*keys.MOVES, "escape")), action.startswith(keys.TO_A_TAB)


async def palette(page: Page) -> None:
    async def run(command: Command) -> None:
        await page.app.run_action(*command)

    await Picker("Menu", commands(page), run).open(page.app)


async def choose_theme(app: "Explorer") -> None:
    async def use(name: str) -> None:
        app.use_theme(themes.load(app.store.home, name))
        preferences.keep("theme", name)
        if app.ink.excuse:
            app.notify(app.ink.excuse, severity="warning")

    names = themes.available(app.store.home)
    choices = [Choice(name, name, current=name == app.ink.theme.name) for name in names]
    await Picker("Theme", choices, use).open(app)


async def switch_times(app: "Explorer") -> None:
    times.view_in_utc(in_utc := times.viewer_zone() is None)
    for page in app.screens:
        if isinstance(page, Page):
            await page.retime()
            for rows in page.query(Rows):
                await rows.repaint()
            page.redraw()
    app.notify("Times are in UTC." if in_utc else f"Times are local ({times.zone_name()}).")
    preferences.keep("times", "utc" if in_utc else "local")
