"""The explorer's colours: the themes that ship, and a home's own."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from runglass.config.home import Home
from runglass.model.errors import InputError, suggest

DEFAULT = "dark"
SIXTEEN_COLOURS = "16-colour"
ROLES = (
    *("background", "surface", "selection", "text", "muted", "faint", "accent"),
    *("success", "warning", "error", "running", "key", "string", "number", "match"),
)

_PACKAGE = Path(__file__).parent.parent
# A wheel holds them inside the package, and a checkout at its top.
_SHIPPED = _PACKAGE / "themes" if (_PACKAGE / "themes").is_dir() else _PACKAGE.parents[1] / "themes"


@dataclass(slots=True, frozen=True)
class Theme:
    name: str
    dark: bool
    colours: dict[str, str]
    """For each of `ROLES`, `#rrggbb` or the name of one of the terminal's own colours."""

    @property
    def fits_sixteen_colours(self) -> bool:
        return not any(colour.startswith("#") for colour in self.colours.values())


def available(home: Home | None) -> dict[str, Path]:
    """Theme files by name. A home's own replace those that ship."""
    folders = [_SHIPPED, home.themes] if home else [_SHIPPED]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[!.]*.toml"))}


def load(home: Home | None, name: str) -> Theme:
    """Colours that a theme leaves out come from the shipped dark or light one."""
    files = available(home)
    if name not in files:
        raise InputError(f"There is no theme {name!r}", suggest(name, files))
    if files[name].parent == _SHIPPED:
        # The tests validate these, so that the usual start need not import pydantic.
        return Theme(name, **tomllib.loads(files[name].read_text("utf-8")))
    from runglass.config.theme_file import ThemeFile
    from runglass.config.validation import read_toml

    own = read_toml(ThemeFile, files[name])
    return Theme(name, own.dark, load(None, "dark" if own.dark else "light").colours | own.colours)
