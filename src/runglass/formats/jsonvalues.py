"""JSON in and out, with every number keeping every digit."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

import msgspec

from runglass.formats.slips import slip_in
from runglass.model.errors import InputError

BOM = b"\xef\xbb\xbf"
TOO_DEEP = "The JSON is nested too deeply"

_NEGATIVE_ZERO = re.compile(rb"-0(?![\w.-])")


class Number(float):
    """A float that remembers how it was written. Arithmetic on it gives plain floats."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = float.__new__(cls, text)
        number.text = text
        return number

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.text,)


def loads(data: bytes | str) -> Any:
    """Whole numbers come as `int` and the rest as `Number`, as do NaN and Infinity."""
    try:
        if isinstance(data, str):
            data = data.encode("utf-8", "surrogateescape")
        data = data.removeprefix(BOM)
        if not _NEGATIVE_ZERO.search(data):
            try:
                return _decoder.decode(data)
            except (msgspec.DecodeError, UnicodeError):
                pass
        # Slower, but it takes -0, NaN, half an emoji and endless integers, and places its errors.
        return _lenient_decoder.decode(data.decode())
    except json.JSONDecodeError as error:
        raise refusal(error) from None
    except UnicodeDecodeError as error:
        raise not_utf8(error) from None
    except UnicodeEncodeError as error:
        before = error.object[: error.start].encode(errors="replace")
        raise syntax_error("JSON", "half of a character", before) from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None


def dumps(value: Any) -> bytes:
    """Compact UTF-8, with keys in their order."""
    try:
        try:
            return _encoder.encode(value)
        except (TypeError, UnicodeEncodeError):
            return _encoder.encode(_simplified(value))
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except (TypeError, ValueError, msgspec.EncodeError) as error:
        raise InputError(f"This cannot be written as JSON: {error}") from None


def refusal(error: json.JSONDecodeError) -> InputError:
    """The standard parser's error, with the habit of people or editors that led to it."""
    text, at = error.doc, error.pos
    before, after = text[:at], text[at : at + 8]
    if not text or text.isspace():
        hint: str | None = "It is empty."
    elif after.startswith(("//", "/*", "#")):
        hint = "JSON has no comments."
    elif "trailing comma" in error.msg or (
        after.startswith(("]", "}")) and before.rstrip().endswith(",")
    ):
        hint = "Remove the comma before the closing bracket."
    elif after.startswith(("'", "True", "False", "None")):
        hint = "JSON has double quotes, true, false and null."
    elif error.msg == "Extra data" and after.startswith(("[", "{")):
        hint = "A second value starts there, as in JSON Lines."
    elif not after or error.msg.startswith("Unterminated"):
        hint = "It ends too soon, so it may have been cut short."
    else:
        hint = slip_in(after[:3])
    reason = error.msg.removesuffix(" at").removesuffix(" starting")
    return syntax_error("JSON", reason, before.encode(), hint)


def not_utf8(error: UnicodeDecodeError) -> InputError:
    before = error.object[: error.start]
    return syntax_error("JSON", "a byte that is not UTF-8", before, "Save it as UTF-8.")


def syntax_error(language: str, reason: str, before: bytes, hint: str | None = None) -> InputError:
    """`before` is all that comes before the fault."""
    line = before.count(b"\n") + 1
    column = len(before.rpartition(b"\n")[2].decode(errors="replace")) + 1
    reason = reason[:1].lower() + reason[1:]
    return InputError(f"Not valid {language} at line {line}, column {column}: {reason}", hint)


def _integer(text: str) -> int | Number:
    try:
        return Number(text) if text == "-0" else int(text)
    except ValueError:  # more digits than Python converts
        return Number(text)


def _literal(value: Any) -> msgspec.Raw:
    # Generators are left unread here, so that `_simplified` still finds all their values.
    if isinstance(value, Number):
        return msgspec.Raw(value.text)
    raise TypeError(f"a value of type {type(value).__name__}")


def _simplified(value: Any) -> Any:
    if isinstance(value, str):
        text = json.dumps(value, ensure_ascii=False)
        return msgspec.Raw(text.encode("utf-8", "backslashreplace"))
    if isinstance(value, Mapping):
        return {_key(key): _simplified(member) for key, member in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return [_simplified(member) for member in value]
    return value


def _key(key: Any) -> Any:
    return dumps(key).decode() if key is None or isinstance(key, bool | Number) else key


_decoder = msgspec.json.Decoder(float_hook=Number)
_lenient_decoder = json.JSONDecoder(parse_float=Number, parse_int=_integer, parse_constant=Number)
_encoder = msgspec.json.Encoder(enc_hook=_literal, decimal_format="number")
