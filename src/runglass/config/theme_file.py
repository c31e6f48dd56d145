"""What a theme's file may hold."""

import re
from typing import Any

from pydantic import Field, StrictBool, field_validator

from runglass.config.themes import ROLES
from runglass.config.validation import Section, problem
from runglass.model.errors import suggest

_BASIC = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
_NAMES = (*_BASIC, *(f"bright_{name}" for name in _BASIC), "default")


class ThemeFile(Section):
    dark: StrictBool = True
    colours: dict[str, Any] = Field(default_factory=dict)

    @field_validator("colours")
    @classmethod
    def _colours_by_role(cls, colours: dict[str, Any]) -> dict[str, str]:
        return {role: _colour(role, str(value).strip().lower()) for role, value in colours.items()}


def _colour(role: str, value: str) -> str:
    if role not in ROLES:
        raise problem(f"there is no colour {role!r}. {suggest(role, ROLES) or ''}", role)
    if re.fullmatch(r"#[0-9a-f]{3}", value):
        return "#" + "".join(digit * 2 for digit in value[1:])
    if value in _NAMES or re.fullmatch(r"#[0-9a-f]{6}", value):
        return value
    raise problem(f'{role} is not a colour. Write it like "#7fc98f" or "bright_green".', role)
