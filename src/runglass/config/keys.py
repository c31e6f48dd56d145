"""The key files: one pair that seals secrets, and one key a user that signs what they run."""

import hmac
import os
import secrets
from functools import lru_cache
from pathlib import Path

from runglass.config.home import Home, create_once
from runglass.model.errors import RunglassError


def create_key_pair(secret_path: Path, public_path: Path) -> None:
    from nacl.public import PrivateKey

    if public_path.exists():
        return
    _create_key(secret_path, bytes(PrivateKey.generate()), 0o600)
    _create_key(public_path, bytes(PrivateKey(read_key(secret_path)).public_key), 0o644)


def adopt_public_key(path: Path, key: bytes) -> None:
    _create_key(path, key, 0o644)


def is_pair(secret_path: Path, public_path: Path) -> bool:
    from nacl.public import PrivateKey

    try:
        return bytes(PrivateKey(read_key(secret_path)).public_key) == read_key(public_path)
    except (OSError, ValueError):
        return False


def read_key(path: Path) -> bytes:
    return bytes.fromhex(path.read_bytes().decode())


def sign(home: Home, message: bytes) -> str:
    """This user's signature. Those who can only write the store cannot forge it."""
    path = home.signing_key
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _create_key(path, secrets.token_bytes(32), 0o600)
        return _signature(read_key(path), message)
    except (OSError, ValueError) as error:
        raise RunglassError(
            f"Cannot use your signing key {path}: {getattr(error, 'strerror', 'it is damaged')}"
        ) from None


@lru_cache(maxsize=16)
def _signature(key: bytes, message: bytes) -> str:
    return hmac.digest(key, message, "sha256").hex()


def signed_by_me(home: Home, message: bytes, *signatures: str) -> bool:
    if not os.path.lexists(home.signing_key):
        return False
    mine = sign(home, message).encode()
    return any(hmac.compare_digest(mine, signature.encode()) for signature in signatures)


def _create_key(path: Path, key: bytes, mode: int) -> None:
    create_once(path, f"{key.hex()}\n".encode(), mode)
