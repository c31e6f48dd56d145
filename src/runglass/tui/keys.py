"""The keys that work now, for the footer, the help and the command palette.

A binding's description is its word in the footer, and its tooltip is its sentence in the others.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.dom import DOMNode
from textual.widgets import Input

from runglass.tui.drawing.spans import Line, hint, joined, spread, width_of
from runglass.tui.remapping import spelled

if TYPE_CHECKING:
    from runglass.tui.dialogs.base import Dialog
    from runglass.tui.screens.page import Page

_EVERYWHERE = ("escape", "leave", "app.focus_", "app.search", "theme", "times", "palette", "help")
_FIRST = ("enter", "P", "e", "c", "r", "x", "h", "l", "n", "S", "slash", "f", "space", "a")
"""Keys that keep their place in a narrow footer."""
_SEARCHED_FROM = ("history", "operations", "search")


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
    return sorted(keys.values(), key=lambda key: (_rank(key), key.action.startswith(_EVERYWHERE)))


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
