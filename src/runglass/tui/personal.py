"""The part of the explorer that suits it to its user: theme, keys and time zone."""

from collections.abc import Sequence
from typing import Any

from textual.app import App
from textual.dom import DOMNode
from textual.driver import Driver
from textual.filter import LineFilter
from textual.screen import Screen
from textual.widget import Widget

from runglass.config import preferences, themes
from runglass.config.home import Home
from runglass.model import times
from runglass.model.errors import RunglassError
from runglass.tui.drawing.ink import Abilities, Ink
from runglass.tui.drawing.spans import Line
from runglass.tui.keys import Keymap
from runglass.tui.widgets.field import Field


class PersonalApp(App[None], inherit_bindings=False):
    def __init__(self, home: Home, driver_class: type[Driver] | None, *, ascii_only: bool) -> None:
        super().__init__(driver_class, ansi_color=False)
        self.faults: list[RunglassError] = []
        """Of the user's own files. The explorer starts without them, and says so."""
        self.abilities = Abilities.of(self.console, ascii_only=ascii_only)
        try:
            self.use_theme(themes.load(home, preferences.get("theme") or themes.DEFAULT))
        except RunglassError as error:
            self.faults.append(error)
            self.use_theme(themes.load(None, themes.DEFAULT))
        try:
            self.keymap = Keymap.of(home)
        except RunglassError as error:
            self.faults.append(error)
            self.keymap = Keymap()
        times.view_in_utc(preferences.get("times") == "utc")
        self.stylesheet.set_variables(self.get_css_variables())
        self._styled_for = self.theme

    def on_unmount(self) -> Any:
        times.view_in_utc(False)

    @property
    def screens(self) -> list[Screen[Any]]:
        """Those of every tab, also the hidden ones."""
        return [screen for stack in self._screen_stacks.values() for screen in stack]

    def use_theme(self, theme: themes.Theme) -> None:
        self.ink = Ink(theme, self.abilities)
        # A new name each time, so that Textual also takes up a file that was edited.
        name = f"runglass-{len(self.available_themes)}"
        self.register_theme(self.ink.for_textual(name))
        self.theme = name

    def get_line_filters(self) -> Sequence[LineFilter]:
        return self.ink.filters

    def refresh_css(self, animate: bool = True) -> None:
        """Textual would parse every stylesheet again at the start, and for each new tab."""
        if self.theme != self._styled_for:
            self._styled_for = self.theme
            super().refresh_css(animate)
            for screen in self.screens:
                self.stylesheet.update(screen)
                for widget in screen.walk_children(Widget, with_self=True):
                    widget.refresh()

    def meant_by(self, pressed: str) -> list[str]:
        if isinstance(field := self.focused, Field) and pressed in field.own_keys:
            return [pressed]
        return self.keymap.meant_by(getattr(self.screen, "place", ""), pressed)

    def respelled(self, lines: list[Line], node: DOMNode) -> list[Line]:
        """With the keys that their hints have on this node's screen, if it is still on one."""
        places = (screen.place for screen in node.ancestors_with_self if hasattr(screen, "place"))
        place = next(places, "")
        return [self.keymap.respelled(place, line) for line in lines]
