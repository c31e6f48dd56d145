"""A column of whole numbers as one value, which comes several times faster than as rows."""

import msgspec

_decode = msgspec.json.Decoder(list[int]).decode


def numbers(joined: str) -> list[int]:
    """From the result of `group_concat`."""
    return _decode(f"[{joined}]")
