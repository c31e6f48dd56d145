"""Masking for files that runglass exported, whose secrets are markers already."""

from runglass.record.masking import Masker
from runglass.record.recognition import Found

_MARKER_START = "‹".encode()


class MarkerKeeper(Masker):
    """Masks what is still in clear. Masking a marker again would lose its name."""

    def find(self, data: bytes) -> list[Found]:
        return _unmasked(super().find(data), data)


def _unmasked(secrets: list[Found], data: bytes) -> list[Found]:
    return [found for found in secrets if _MARKER_START not in data[found.start : found.end]]
