"""Originals are sealed to the home's public key. Only the private key brings them back.

They come back only in the setting that they were sealed in. Otherwise whoever can write the store
could move a secret into data of their own, and have a key holder open it for them.
"""

import hmac
import os
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from runglass.config.home import Home
from runglass.config.keys import read_key
from runglass.model.errors import RunglassError
from runglass.model.masks import Mask
from runglass.model.payloads import Payload
from runglass.model.transactions import Request, Response, Transaction, from_wire, to_wire
from runglass.record.masking import restore

Message = TypeVar("Message", Request, Response)
Owner = tuple[str, str]
"""A run's name and environment. What one pipeline recorded is never opened for another."""
Learn = Callable[[str, bytes], None]
"""Is told the name and value of each secret, for a run that is about to use them."""
Position = Literal["cursor", "origin"]

# Starts neither JSON nor a digest, which is all that a cursor or an origin can start with.
_SEALED = "sealed:"
_TAG_BYTES = 12


def seal(home: Home, originals: list[bytes], *settings: object) -> bytes | None:
    """None if there is nothing to seal, or no key to seal it to: the masking stands anyway."""
    if not originals:
        return None
    try:
        box, tag_key = _box(home.public_key, tuple(originals))
    except (OSError, ValueError):
        return None
    return box + b"".join([_tag(tag_key, setting) for setting in settings])


@lru_cache(maxsize=32)
def _box(key: Path, originals: tuple[bytes, ...]) -> tuple[bytes, bytes]:
    # Cached, since a run sends the same credentials with each of its calls.
    from nacl.public import PublicKey, SealedBox

    tag_key = os.urandom(16)
    message = msgspec.msgpack.encode([tag_key, *originals])
    return bytes(SealedBox(PublicKey(read_key(key))).encrypt(message)), tag_key


def _tag(key: bytes, setting: object) -> bytes:
    return hmac.digest(key, msgspec.msgpack.encode(setting), "sha256")[:_TAG_BYTES]


def unseal(home: Home, sealed: bytes | None, *settings: object) -> list[bytes]:
    """A setting of None is a part that is gone, and so is not checked."""
    from nacl.exceptions import CryptoError
    from nacl.public import PrivateKey, SealedBox

    if sealed is None:
        raise RunglassError("The secrets were masked, and their values were not kept here")
    if home.readonly:
        raise RunglassError("Secrets stay sealed under --readonly")
    box_end = len(sealed) - _TAG_BYTES * len(settings)
    try:
        message = SealedBox(PrivateKey(read_key(home.secret_key))).decrypt(sealed[:box_end])
        tag_key, *originals = msgspec.msgpack.decode(message, type=list[bytes])
    except OSError as error:
        raise RunglassError(
            f"Cannot read the key {home.secret_key}: {error.strerror}",
            "Only those who can read it may see secrets.",
        ) from None
    except (CryptoError, ValueError, msgspec.DecodeError):
        raise RunglassError(f"{home.secret_key} is not the key that sealed these secrets") from None
    for at, setting in zip(range(box_end, len(sealed), _TAG_BYTES), settings, strict=True):
        tag = sealed[at : at + _TAG_BYTES]
        if setting is not None and not hmac.compare_digest(tag, _tag(tag_key, setting)):
            raise RunglassError("The record was changed in the store, so its secrets stay sealed")
    return originals


def seal_position(home: Home, text: str, kind: Position, owner: Owner) -> str:
    """A sync's cursor, or an item's origin, that holds a secret. Nobody reads these but a run."""
    return _SEALED + b64encode(seal(home, [text.encode()], (kind, owner)) or b"").decode()


def is_sealed(position: str) -> bool:
    return position.startswith(_SEALED)


def unseal_position(home: Home, text: str, kind: Position, owner: Owner) -> str:
    if not is_sealed(text):
        return text
    return unseal(home, b64decode(text.removeprefix(_SEALED)) or None, (kind, owner))[0].decode()


def seal_bytes(
    home: Home, data: bytes, masks: list[Mask], originals: list[bytes], owner: Owner
) -> bytes | None:
    """`data` is the masked form, as it is stored."""
    return seal(home, originals, ("bytes", owner, data, _places(masks))) if originals else None


def unseal_bytes(
    home: Home,
    data: bytes,
    masks: list[Mask],
    sealed: bytes | None,
    owner: Owner,
    learn: Learn | None = None,
) -> bytes:
    if not masks:
        return data
    originals = unseal(home, sealed, ("bytes", owner, data, _places(masks)))
    if learn:
        for mask, original in zip(masks, originals, strict=True):
            learn(mask.name, original)
    return restore("body", data, masks, originals)


def unseal_payload(home: Home, payload: Payload, owner: Owner, learn: Learn | None = None) -> bytes:
    return unseal_bytes(home, payload.data, payload.masks, payload.sealed, owner, learn)


def seal_transaction(home: Home, masked: Transaction, originals: list[bytes]) -> bytes | None:
    return seal(home, originals, _head(masked), masked.request.body.data) if originals else None


def unseal_transaction(home: Home, call: Transaction) -> Transaction:
    """The call exactly as it was, credentials included."""
    if not call.masks:
        return call
    # A body can expire before the rest of its call.
    originals = unseal(home, call.sealed, _head(call), call.request.body.data or None)

    def text(place: str, value: str) -> str:
        return from_wire(restore(place, to_wire(value), call.masks, originals))

    def whole(message: Message, side: str) -> Message:
        headers = [
            (name, text(f"{side}header:{index}", value))
            for index, (name, value) in enumerate(message.headers)
        ]
        data = restore(f"{side}body", message.body.data, call.masks, originals)
        return replace(message, headers=headers, body=replace(message.body, data=data))

    return replace(
        call,
        request=replace(whole(call.request, ""), url=text("url", call.request.url)),
        response=whole(call.response, "response.") if call.response else None,
        masks=[],
        sealed=None,
    )


def _head(call: Transaction) -> object:
    request = call.request
    headers = [(to_wire(name), to_wire(value)) for name, value in request.headers]
    address = (call.protocol, request.method, to_wire(request.url))
    return "call", address, headers, _places(call.masks)


def _places(masks: list[Mask]) -> list[tuple[str, int, int]]:
    return [(mask.place, mask.start, mask.end) for mask in masks]
