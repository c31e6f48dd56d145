"""Short, stable names for data. The ledger stores them, so they must never change."""

import hashlib
from typing import Any

from runglass.formats import jsonvalues

_MAX_DEPTH = 200


def digest(*parts: str | bytes) -> str:
    hasher = hashlib.blake2b(digest_size=16)
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little") + data)
    return hasher.hexdigest()


def canonical(value: Any) -> bytes:
    """The same bytes whatever order a server gives the keys in."""
    return jsonvalues.dumps(_sorted_keys(value))


def _sorted_keys(value: Any, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        raise RecursionError  # At the same depth in every version of Python.
    if type(value) is dict:
        return {
            key: _sorted_keys(inner, depth + 1) if type(inner) in (dict, list) else inner
            for key, inner in sorted(value.items(), key=lambda entry: str(entry[0]))
        }
    return [_sorted_keys(inner, depth + 1) for inner in value] if type(value) is list else value
