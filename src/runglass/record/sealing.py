"""Originals are sealed to the home's public key. Only the private key brings them back."""

from base64 import b64decode, b64encode
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec

from runglass.config.home import Home
from runglass.config.keys import read_key
from runglass.model.errors import RunglassError
from runglass.model.masks import Mask
from runglass.model.payloads import Payload
from runglass.model.transactions import Request, Response, Transaction, from_wire, to_wire
from runglass.record.masking import restore

Message = TypeVar("Message", Request, Response)

# Starts neither JSON nor a digest, which is all that a cursor or an origin can start with.
_SEALED = "sealed:"


def seal(home: Home, originals: list[bytes]) -> bytes | None:
    """None if there is nothing to seal, or no key to seal it to: the masking stands anyway."""
    if not originals:
        return None
    try:
        return _seal(home.public_key, msgspec.msgpack.encode(originals))
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=32)
def _seal(key: Path, message: bytes) -> bytes:
    # Cached, since a run sends the same credentials with each of its calls.
    from nacl.public import PublicKey, SealedBox

    return bytes(SealedBox(PublicKey(read_key(key))).encrypt(message))


def unseal(home: Home, sealed: bytes | None) -> list[bytes]:
    from nacl.exceptions import CryptoError
    from nacl.public import PrivateKey, SealedBox

    if sealed is None:
        raise RunglassError("The secrets were masked, and their values were not kept here")
    try:
        message = SealedBox(PrivateKey(read_key(home.secret_key))).decrypt(sealed)
    except OSError as error:
        raise RunglassError(
            f"Cannot read the key {home.secret_key}: {error.strerror}",
            "Only those who can read it may see secrets.",
        ) from None
    except (CryptoError, ValueError):
        raise RunglassError(f"{home.secret_key} is not the key that sealed these secrets") from None
    return msgspec.msgpack.decode(message, type=list[bytes])


def seal_position(home: Home, text: str) -> str:
    """A sync's cursor, or an item's origin, that holds a secret. Nobody reads these but a run."""
    return _SEALED + b64encode(seal(home, [text.encode()]) or b"").decode()


def unseal_position(home: Home, text: str) -> str:
    if not text.startswith(_SEALED):
        return text
    return unseal(home, b64decode(text.removeprefix(_SEALED)) or None)[0].decode()


def unseal_bytes(home: Home, data: bytes, masks: list[Mask], sealed: bytes | None) -> bytes:
    return restore("body", data, masks, unseal(home, sealed)) if masks else data


def unseal_payload(home: Home, payload: Payload) -> bytes:
    return unseal_bytes(home, payload.data, payload.masks, payload.sealed)


def unseal_transaction(home: Home, call: Transaction) -> Transaction:
    """The call exactly as it was, credentials included."""
    if not call.masks:
        return call
    originals = unseal(home, call.sealed)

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
