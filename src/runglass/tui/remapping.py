"""The user's own keys. Screens bind the usual ones, and a pressed key is translated to those."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from textual.keys import _character_to_key, format_key

from runglass.config.files import parse_toml, read_text
from runglass.config.home import Home
from runglass.model.errors import InputError
from runglass.tui.drawing.spans import KEYCAP, Line, Span

_SPELLINGS = {"escape": "Esc", "pagedown": "PgDn", "pageup": "PgUp", "backspace": "Backspace"}
_SPELLINGS |= {"enter": "Enter", "delete": "Del"}
# Beside a field, where a letter is text, these still move in the list.
_TWINS = {"j": "down", "k": "up"}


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
