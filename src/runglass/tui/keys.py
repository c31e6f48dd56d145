"""The keys that work now, for the footer, the help and the command palette.

A binding's description is its word in the footer, and its tooltip is its sentence in the others.
"""

from dataclasses import dataclass
from typing import Any

from textual.dom import DOMNode
from textual.keys import format_key
from textual.screen import Screen
from textual.widgets import Input

from runglass.tui.drawing.spans import Line, hint, joined, spread, width_of

_NAMES = {"enter": "Enter", "escape": "Esc", "pagedown": "PgDn", "pageup": "PgUp"}

_EVERYWHERE = ("escape", "leave", "app.focus_", "app.search", "theme", "palette", "help")
_FIRST = ("enter", "P", "e", "c", "r", "x", "h", "l", "slash", "n", "f")
"""Keys that keep their place in a narrow footer."""


@dataclass(slots=True)
class Key:
    names: list[str]
    """Textual's names for the keys that do this."""
    label: str
    sentence: str
    action: str
    node: DOMNode

    @property
    def spellings(self) -> list[str]:
        shown = (_NAMES.get(name) or format_key(name) for name in self.names)
        return [name.title() if len(name) > 1 else name for name in shown]


def active(screen: Screen[Any]) -> list[Key]:
    """Those of the focused pane come first."""
    keys: dict[tuple[DOMNode, str], Key] = {}
    typing = isinstance(screen.focused, Input)
    for name, (node, binding, _, sentence) in screen.active_bindings.items():
        label = binding.description if binding.show else ""
        is_text = typing and (spelled := format_key(name)).isascii() and len(spelled) == 1
        if (label or sentence) and not is_text:
            key = Key([], label, sentence, binding.action, node)
            keys.setdefault((node, binding.action), key).names.append(name)
    return sorted(keys.values(), key=lambda key: key.action.startswith(_EVERYWHERE))


def _rank(key: Key) -> int:
    return _FIRST.index(key.names[0]) if key.names[0] in _FIRST else len(_FIRST)


def footer(screen: Screen[Any], width: int) -> Line:
    """As many keys as fit. The way out, the menu of all the rest and the help always do."""
    left: Line = []
    hints = [
        (key.action, hint(key.spellings[0], key.label, f"app.press({key.names[0]!r})"))
        for key in sorted(active(screen), key=_rank)
        if key.label
    ]
    always = ("leave", "dismiss", "palette", "help")
    right = joined([line for action, line in hints if action in always], "  ")
    for action, line in hints:
        longer = joined([left, line], "  ")
        if action not in always and width_of(longer + right) + 2 <= width:
            left = longer
    return spread(left, right, width)
