"""How imported data is masked."""

from runglass.config.home import Home
from runglass.record.home_secrets import declare_files
from runglass.record.masking import Masker
from runglass.record.recognition import Found

_MARKER_START = "‹".encode()


def masker_for(home: Home, *, exported: bool = False) -> Masker:
    """It knows the secrets of all of the home's environments, since a file may be from any."""
    return declare_files(_MarkerKeeper() if exported else Masker(), home)


class _MarkerKeeper(Masker):
    """For what runglass exported. Masking a marker again would lose its name."""

    def find(self, data: bytes) -> list[Found]:
        return _unmasked(super().find(data), data)

    def find_in_header(self, name: str, value: bytes) -> list[Found]:
        return _unmasked(super().find_in_header(name, value), value)


def _unmasked(secrets: list[Found], data: bytes) -> list[Found]:
    return [found for found in secrets if _MARKER_START not in data[found.start : found.end]]
