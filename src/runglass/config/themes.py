"""The explorer's colours: the themes that ship, a home's own, and the one that was chosen."""

import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_state_path

from runglass.config.home import Home
from runglass.model.errors import InputError, suggest

DEFAULT = "dark"
ROLES = (
    *("background", "surface", "selection", "text", "muted", "faint", "accent"),
    *("success", "warning", "error", "running", "key", "string", "number", "match"),
)

_PACKAGE = Path(__file__).parent.parent
# A wheel holds them inside the package, and a checkout at its top.
_SHIPPED = _PACKAGE / "themes" if (_PACKAGE / "themes").is_dir() else _PACKAGE.parents[1] / "themes"
_COLOUR = re.compile(r"#(?:[0-9a-fA-F]{3}){1,2}")


@dataclass(slots=True, frozen=True)
class Theme:
    name: str
    dark: bool
    colours: dict[str, str]
    """`#rrggbb` for each of `ROLES`."""


def available(home: Home | None) -> dict[str, Path]:
    """Theme files by name. A home's own replace those that ship."""
    folders = [_SHIPPED, home.themes] if home else [_SHIPPED]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[!.]*.toml"))}


def load(home: Home | None, name: str) -> Theme:
    """Colours that a theme leaves out come from the shipped dark or light one."""
    files = available(home)
    if name not in files:
        raise InputError(f"There is no theme {name!r}", suggest(name, files))
    dark, colours = _read(files[name])
    if len(colours) < len(ROLES):
        colours = _read(_SHIPPED / ("dark.toml" if dark else "light.toml"))[1] | colours
    return Theme(name, dark, colours)


def remembered() -> str:
    with suppress(OSError, UnicodeError):
        return _choice_file().read_text().strip() or DEFAULT
    return DEFAULT


def remember(name: str) -> None:
    """Kept for the user, not the home, which several people may share."""
    path = _choice_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{name}\n")
    except OSError as error:
        raise InputError(f"Cannot remember the theme in {path}: {error.strerror}") from None


def _choice_file() -> Path:
    return user_state_path("runglass") / "theme"


def _read(path: Path) -> tuple[bool, dict[str, str]]:
    # Checked by hand: importing pydantic would add a quarter to the explorer's start-up.
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    dark, colours = document.pop("dark", True), document.pop("colours", {})
    for key in document:
        raise InputError(f"{path}: there is no setting {key!r}", suggest(key, ("dark", "colours")))
    if not isinstance(dark, bool):
        raise InputError(f"{path}: dark must be true or false")
    if not isinstance(colours, dict):
        raise InputError(f"{path}: colours must be a table", "Start it with [colours].")
    for role, value in colours.items():
        if role not in ROLES:
            raise InputError(f"{path}: there is no colour {role!r}", suggest(role, ROLES))
        if not isinstance(value, str) or not _COLOUR.fullmatch(value):
            raise InputError(f"{path}: {role} is not a colour", 'Write it like "#7fc98f".')
        if len(value) == len("#rgb"):
            colours[role] = "#" + "".join(digit * 2 for digit in value[1:])
    return dark, colours
