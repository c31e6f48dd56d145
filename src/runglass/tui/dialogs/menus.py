"""The command palette and the choice of theme."""

from typing import TYPE_CHECKING

from textual.dom import DOMNode

from runglass.config import preferences, themes
from runglass.tui import keys
from runglass.tui.dialogs.picker import Choice, Picker
from runglass.tui.screens.page import Page

if TYPE_CHECKING:
    from runglass.tui.app import Explorer

_MOVES = ("step(", "page(", "pan(", "app.focus_", "palette")


async def palette(page: Page) -> None:
    """Every key that works now, and the page's own `commands`."""
    app = page.app

    async def run(command: tuple[str, DOMNode]) -> None:
        await app.run_action(*command)

    choices: dict[str, Choice[tuple[str, DOMNode]]] = {
        sentence: Choice(sentence, (action, page)) for sentence, action in page.commands()
    }
    for key in keys.active(page):
        if key.sentence and not key.action.startswith(_MOVES):
            choice = Choice(key.sentence, (key.action, key.node), key.spellings[0])
            choices.setdefault(key.sentence, choice)
    await Picker("Commands", list(choices.values()), run).open(app)


async def choose_theme(app: "Explorer") -> None:
    async def use(name: str) -> None:
        app.use_theme(themes.load(app.store.home, name))
        preferences.keep("theme", name)
        if app.ink.excuse:
            app.notify(app.ink.excuse, severity="warning")

    names = themes.available(app.store.home)
    choices = [Choice(name, name, current=name == app.ink.theme.name) for name in names]
    await Picker("Theme", choices, use).open(app)
