"""How imported data is masked, and the masks that come with an export."""

from runglass.config.home import Home
from runglass.model.errors import InputError
from runglass.model.masks import Mask
from runglass.model.transactions import Transaction, to_wire
from runglass.record.home_secrets import declare_files
from runglass.record.masking import Masker
from runglass.record.recognition import Found

_MARKER_START = "‹".encode()


def masker_for(home: Home, *, exported: bool = False) -> Masker:
    """It knows the secrets of all of the home's environments, since a file may be from any."""
    return declare_files(_MarkerKeeper() if exported else Masker(), home)


def check_masks(masks: list[Mask], places: dict[str, bytes]) -> None:
    """Masks that were exported with their data must still fit it."""
    ends: dict[str, int] = {}
    for mask in masks:
        data = places.get(mask.place, b"")
        expired = mask.place.endswith("body") and not data
        inside = ends.get(mask.place, 0) <= mask.start < mask.end <= (len(data) or 2**53)
        if not inside or not (expired or _MARKER_START in data[mask.start : mask.start + 4]):
            raise InputError(f"The mask of {mask.name} does not fit the {mask.place}")
        ends[mask.place] = mask.end


def check_call_masks(call: Transaction) -> None:
    places = {"url": to_wire(call.request.url)}
    for side, message in (("", call.request), ("response.", call.response)):
        if message:
            places[f"{side}body"] = message.body.data
            for index, (_, value) in enumerate(message.headers):
                places[f"{side}header:{index}"] = to_wire(value)
    check_masks(call.masks, places)


class _MarkerKeeper(Masker):
    """For what runglass exported. Masking a marker again would lose its name."""

    def find(self, data: bytes) -> list[Found]:
        return _unmasked(super().find(data), data)

    def find_in_header(self, name: str, value: bytes) -> list[Found]:
        return _unmasked(super().find_in_header(name, value), value)


def _unmasked(secrets: list[Found], data: bytes) -> list[Found]:
    return [found for found in secrets if _MARKER_START not in data[found.start : found.end]]
