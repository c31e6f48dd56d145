"""The keys that work now, for the footer, the help and the command palette.

A binding's description is its word in the footer, and its tooltip is its sentence in the others.
Screens bind the usual keys, and a key that the user chose is translated to those.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textual.dom import DOMNode
from textual.keys import _character_to_key, format_key
from textual.screen import Screen
from textual.widgets import Input

from runglass.config.files import parse_toml, read_text
from runglass.config.home import Home
from runglass.model.errors import InputError
from runglass.tui.drawing.spans import KEYCAP, Line, Span, hint, joined, spread, width_of

if TYPE_CHECKING:
    from runglass.tui.dialogs.base import Dialog
    from runglass.tui.screens.page import Page

_SPELLINGS = {"escape": "Esc", "pagedown": "PgDn", "pageup": "PgUp", "backspace": "Backspace"}
_SPELLINGS |= {"enter": "Enter", "delete": "Del"}
# Beside a field, where a letter is text, these still move in the list.
_TWINS = {"j": "down", "k": "up"}
# Kinds of key, by how their actions start.
EVERYWHERE = (
    *("escape", "leave", "quit", "suspend", "app.focus_", "app.search"),
    *("theme", "times", "palette", "help"),
)
MOVES = ("step(", "page(", "pan(", "first", "last", "app.focus_", "next_tab")
TO_A_TAB = ("app.tab(", "show(")
_NEED_NO_ROWS = (
    *("escape", "leave", "quit", "suspend", "help", "app.search", "next_tab", *TO_A_TAB),
    *("filter", "pick", "search", "next_mode", "regroup"),
)
_FIRST = ("enter", "P", "e", "c", "r", "x", "h", "l", "n", "S", "slash", "f", "space", "a")
"""Keys that keep their place in a narrow footer."""
_SEARCHED_FROM = ("history", "operations", "search")


def textual_name(key: str) -> str:
    return _character_to_key(key) if len(key) == 1 else key


def spelled(name: str) -> str:
    shown = format_key(name)
    return _SPELLINGS.get(name) or (shown.title() if len(shown) > 1 else shown)


class Keymap:
    """Keys are given by Textual's names, and places by those of `key_actions`."""

    def __init__(self, chosen: Mapping[str, Sequence[str]] | None = None) -> None:
        self._meant: dict[tuple[str, str], list[str]] = {}
        self._pressed: dict[tuple[str, str], list[str]] = {}
        for action, keys in (chosen or {}).items():
            self._remap(action, [*map(textual_name, keys)])

    def _remap(self, action: str, keys: list[str]) -> None:
        from runglass.config.key_actions import ACTIONS

        usual = [*map(textual_name, ACTIONS[action].keys.split())]
        twins = [_TWINS[key] for key in usual if key in _TWINS]
        for place in ACTIONS[action].places:
            self._pressed |= {(place, key): keys for key in usual}
            self._meant |= {(place, key): usual + twins for key in keys}

    @classmethod
    def of(cls, home: Home) -> "Keymap":
        """Pydantic is slow to import, so it reads the settings only to say where a fault is."""
        if not os.access(home.settings, os.R_OK):
            return cls()
        with suppress(InputError):
            written = parse_toml(read_text(home.settings), home.settings).get("keys")
            if written is None:
                return cls()
            from runglass.config.keymap import checked_keys

            if isinstance(written, dict):
                return cls(checked_keys(written))
        from runglass.config.settings import load_settings

        return cls(load_settings(home).keys)

    def meant_by(self, place: str, pressed: str) -> list[str]:
        """The usual keys that a key stands for. There are none if its action has moved away."""
        return self._meant.get(
            (place, pressed), [pressed] * ((place, pressed) not in self._pressed)
        )

    def to_press(self, place: str, usual: str) -> list[str]:
        return self._pressed.get((place, usual), [usual])

    def respelled(self, place: str, line: Line) -> Line:
        """With the user's own key in each hint."""

        def own(span: Span) -> Span:
            keys = self._pressed.get((place, textual_name(span.text)))
            if keys is None or KEYCAP not in span.look:
                return span
            return Span(spelled(keys[0]) if keys else "›", span.look, span.action)

        return [*map(own, line)] if self._pressed else line


@dataclass(slots=True)
class Key:
    usual: str
    """Textual's name for the first key that is bound to this."""
    spellings: list[str]
    """What the user presses. There is nothing if they took its key away."""
    label: str
    sentence: str
    action: str
    node: DOMNode


def active(screen: "Page | Dialog") -> list[Key]:
    """The most used come first, then those of the focused pane."""
    keys: dict[tuple[DOMNode, str], Key] = {}
    typing = isinstance(screen.focused, Input)
    for name, (node, binding, _, sentence) in screen.active_bindings.items():
        label = binding.description if binding.show else ""
        if (label or sentence) and not (typing and _is_text(spelled(name))):
            key = Key(name, [], label, sentence, binding.action, node)
            spellings = keys.setdefault((node, binding.action), key).spellings
            for own in map(spelled, screen.app.keymap.to_press(screen.place, name)):
                if own not in spellings and not (typing and _is_text(own)):
                    spellings.append(own)
    return sorted(keys.values(), key=lambda key: (_rank(key), key.action.startswith(EVERYWHERE)))


def acts_on_rows(screen: Screen[Any], name: str) -> bool:
    """Perhaps so for a key with no action, which may have one once there are rows."""
    if screen.is_modal or isinstance(screen.focused, Input):
        return False
    bound = screen.active_bindings.get(name)
    return bound is None or not bound.binding.action.startswith(_NEED_NO_ROWS)


def _is_text(spelling: str) -> bool:
    return len(spelling) == 1 and spelling not in "←↑→↓"


def _rank(key: Key) -> int:
    if key.label == "find":
        return _FIRST.index("l")
    if key.usual == "S" and getattr(key.node, "place", "") not in _SEARCHED_FROM:
        return len(_FIRST) + 1
    # A capital stays beside its small letter.
    names = (name for name in (key.usual, key.usual.lower()) if name in _FIRST)
    return next(map(_FIRST.index, names), len(_FIRST))


def footer(screen: "Page | Dialog", width: int) -> Line:
    """As many keys as fit. The way out, the menu of all the rest and the help always do."""
    left: Line = []
    hints = [
        (key.action, hint(key.spellings[0], key.label, f"app.press({key.usual!r})"))
        for key in active(screen)
        if key.label and key.spellings
    ]
    always = ("leave", "dismiss", "palette", "help")
    right = joined([line for action, line in hints if action in always], "  ")
    for action, line in hints:
        longer = joined([left, line], "  ")
        if action not in always and width_of(longer + right) + 2 <= width:
            left = longer
    return spread(left, right, width)
