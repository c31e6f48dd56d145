"""The `[keys]` of the settings: other keys for the explorer's actions."""

import re
from collections.abc import Mapping
from typing import Any

from runglass.config.key_actions import ACTIONS
from runglass.model.errors import InputError, suggest

_FIXED = re.compile(
    r"[1-9]|enter|esc|escape|(shift\+)?tab|up|down|left|right|home|end|page(up|down)|ctrl\+[cqz]"
)
# A terminal sends Ctrl with H, I, J or M as Backspace, Tab or Enter.
_NAMED = re.compile(r"space|backspace|delete|insert|f([1-9]|1[0-2])|ctrl\+[a-gkln-y]")


class KeymapError(InputError):
    def __init__(self, action: str, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.action = action


def checked_keys(written: Mapping[str, Any]) -> dict[str, list[str]]:
    """Each action's keys, which replace its usual ones. With none, it is left to the menu."""
    chosen = {action: _keys(action, keys) for action, keys in written.items()}
    for action, keys in chosen.items():
        for other, usual in ACTIONS.items():
            both = [key for key in keys if key in chosen.get(other, usual.keys.split())]
            places = [place for place in ACTIONS[action].places if place in usual.places]
            if other != action and both and places:
                raise KeymapError(
                    action,
                    f"{both[0]!r} would be both {action} and {other} in the {places[0]}",
                    f"Give {other} another key, or none: {other} = []",
                )
    return chosen


def _keys(action: str, written: Any) -> list[str]:
    if action not in ACTIONS:
        raise KeymapError(action, f"there is no action {action!r}", suggest(action, ACTIONS))
    keys = []
    for key in written if isinstance(written, list) else [written]:
        name = "space" if key == " " else str(key) if len(str(key)) == 1 else str(key).lower()
        if _FIXED.fullmatch(name):
            raise KeymapError(action, f"{key!r} has a fixed meaning, and cannot be {action}")
        if not (_NAMED.fullmatch(name) or (len(name) == 1 and name.isprintable())):
            raise KeymapError(
                action,
                f"{key!r} is not a key",
                'Write it like "R", "space", "f5" or "ctrl+r", and several as a list.',
            )
        keys.append(name)
    return list(dict.fromkeys(keys))
