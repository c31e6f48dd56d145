"""The one expression language: sandboxed Jinja, adjusted so that data behaves as data."""

import operator
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial, wraps
from itertools import islice
from typing import Any

from jinja2 import StrictUndefined, Undefined, UndefinedError
from jinja2.filters import do_batch, do_format, do_int
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter

from runglass.formats import jsonvalues
from runglass.formats.words import shorten
from runglass.model.errors import InputError, suggest

MAX_REPEATED = 10_000_000
"""The length of what `*`, or padding to a width, makes of a text or a list."""
MAX_POWER_BITS = 10_000

_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
}
_NUMBER = re.compile(r"[+-]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][+-]?\d{1,3})?")
_PLACEHOLDER = re.compile(r"%%|(%)(?:\([^()]*+\))?([-+# \d.*]*+)")
_PADDING_FILTERS = ("center", "indent", "slice")
_PADDING_METHODS = ("center", "ljust", "rjust", "zfill", "expandtabs")
_REQUIRED = object()


class DataText(str):
    """Rendered text that came from an item, not from the pipeline's author."""

    def __str__(self) -> str:
        return self


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({*_ARITHMETIC, "%"})

    def getitem(self, obj: Any, argument: Any) -> Any:
        """A key, never a method: `order.items` is the order's items."""
        if type(obj) is not dict:
            if obj is None:
                return self.undefined(f"cannot look up {argument!r} in null")
            if isinstance(obj, str) and isinstance(argument, str):
                kind = "a page of HTML or XML" if obj[:200].lstrip().startswith("<") else "text"
                return self.undefined(f"cannot look up {argument!r} in {kind}")
            return super().getitem(obj, argument)
        try:
            return obj[argument]
        except KeyError:
            return _MissingField(obj=obj, name=argument)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if getattr(function, "__name__", None) in _PADDING_METHODS:
            _check_widths([*args, *kwargs.values()])
        return super().call(context, function, *args, **kwargs)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if (method := super().wrap_str_format(value)) is None:
            return None

        def checked(*args: Any, **kwargs: Any) -> str:
            if ":" in value.__self__:
                given = ((), args[0]) if value.__name__ == "format_map" and args else (args, kwargs)
                _WidthChecker(self).vformat(value.__self__, *given)
            return method(*args, **kwargs)

        return checked

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            if isinstance(left, str):
                _check_placeholders(left, right if isinstance(right, tuple) else ())
            return left % right
        kinds = {type(left), type(right)}
        if operator == "**":
            if kinds == {int} and (abs(left).bit_length() - 1) * right > MAX_POWER_BITS:
                raise InputError(f"a power can be at most 2 ** {MAX_POWER_BITS:,}")
        elif kinds <= {int, float, jsonvalues.Number} and kinds != {int}:
            # Decimal arithmetic, so that 19.90 * 3 is 59.70 on an invoice.
            exact = _ARITHMETIC[operator](Decimal(str(left)), Decimal(str(right)))
            return jsonvalues.Number(format(exact, "f"))
        elif str in kinds and _is_numeric(left) and _is_numeric(right):
            # A CSV's cells are text, and "3" * 2 must not be 33 on that invoice.
            text = left if isinstance(left, str) else right
            raise InputError(f"{text!r} is text", "Add | float to calculate, or join with ~.")
        elif operator == "*" and int in kinds and kinds & {str, list, tuple}:
            repeats, repeated = (left, right) if type(left) is int else (right, left)
            if repeats * len(repeated) > MAX_REPEATED:
                raise InputError(f"* can make at most {MAX_REPEATED:,} characters or elements")
        return _ARITHMETIC[operator](left, right)


class _WidthChecker(SandboxedFormatter):
    """It sees each width as it will be used, also one that another field gives."""

    def format_field(self, value: Any, format_spec: str) -> Any:
        _check_widths(_numbers_in(format_spec))
        return super().format_field(value, format_spec)


def _check_widths(values: Iterable[Any]) -> None:
    if any(isinstance(value, int) and abs(value) > MAX_REPEATED for value in values):
        raise InputError(f"a width can be at most {MAX_REPEATED:,}")


def _check_placeholders(pattern: str, values: Iterable[Any]) -> None:
    """Each `*` takes its width from the values, before the placeholder takes its own."""
    remaining = iter(values)
    for is_placeholder, sizes in _PLACEHOLDER.findall(pattern):
        if is_placeholder:
            _check_widths([*_numbers_in(sizes), *islice(remaining, sizes.count("*"))])
            next(remaining, None)


def _numbers_in(sizes: str) -> Iterable[int]:
    return map(int, re.findall(r"\d{1,20}", sizes))


def _bounded(padding: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(padding)
    def checked(*args: Any, **kwargs: Any) -> Any:
        own = args[hasattr(padding, "jinja_pass_arg") :]
        _check_widths([*own[1:2], kwargs.get("width"), kwargs.get("slices")])
        return padding(*args, **kwargs)

    return checked


def _batch(value: Any, linecount: int, fill_with: Any = None) -> Any:
    _check_widths(() if fill_with is None else [linecount])
    return do_batch(value, linecount, fill_with)


def _format(pattern: Any, *args: Any, **kwargs: Any) -> str:
    _check_placeholders(str(pattern), args)
    return do_format(pattern, *args, **kwargs)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_NUMBER.fullmatch(value))
    return isinstance(value, int | float)


class MissingFieldError(UndefinedError):
    def __init__(self, message: str, holder: dict[Any, Any], field: object) -> None:
        super().__init__(message)
        self.holder, self.field = holder, field


class _MissingField(StrictUndefined):
    __slots__ = ()

    def __init__(self, obj: dict[Any, Any], name: Any) -> None:
        error: Any = partial(MissingFieldError, holder=obj, field=name)
        super().__init__(obj=obj, name=name, exc=error)

    @property
    def _undefined_message(self) -> str:
        name = str(self._undefined_name)
        hint = suggest(name, map(str, self._undefined_obj))
        return f"there is no field {name!r}" + (f". {hint}" if hint else "")


def defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        raise value._undefined_exception(value._undefined_message)
    return value


def plain_value(value: Any) -> Any:
    """Jinja's lazy results as lists, with nothing undefined left inside."""
    if isinstance(value, dict):
        return {key: plain_value(inner) for key, inner in value.items()}
    if isinstance(defined(value), str | bytes) or not hasattr(value, "__iter__"):
        return value
    return [plain_value(inner) for inner in value]


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else jsonvalues.dumps(plain_value(value)).decode()


def _float(value: Any, default: Any = _REQUIRED) -> Any:
    """Jinja's own `float` and `int` make 0 of `1,200.50` or `n/a`, and say nothing."""
    if isinstance(defined(value), float):
        return value
    text = str(int(value) if isinstance(value, bool) else value).strip()
    if _NUMBER.fullmatch(text):
        return jsonvalues.Number(format(Decimal(text), "f"))
    if default is not _REQUIRED:
        return default
    separated = re.fullmatch(r"\D{0,3}\d[\d\s.,']*\D{0,3}", text)
    raise InputError(
        f"{'null' if value is None else repr(shorten(text, 40))} is not a number",
        "Take its separators and signs out with | replace, and leave a decimal point."
        if separated
        else "Give a value for such cases, like | float(0) or | int(0).",
    )


def _int(value: Any, default: Any = _REQUIRED, base: int = 10) -> Any:
    if base != 10:
        return int(value, base) if default is _REQUIRED else do_int(value, default, base)
    number = _float(value, _REQUIRED if default is _REQUIRED else None)
    return default if number is None else int(Decimal(str(number)))


def _exact_sum(values: Any, attribute: str | None = None, start: Any = 0) -> Any:
    for value in values:
        term = defined(value if attribute is None else SANDBOX.getitem(value, attribute))
        start = SANDBOX.call_binop(None, "+", start, term)  # type: ignore[arg-type]
    return start


SANDBOX = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
SANDBOX.filters.update(
    {name: _bounded(SANDBOX.filters[name]) for name in _PADDING_FILTERS},
    batch=_batch,
    format=_format,
    tojson=lambda value: jsonvalues.dumps(plain_value(value)).decode(),
    fromjson=lambda text: jsonvalues.loads(defined(text)),
    float=_float,
    int=_int,
    sum=_exact_sum,
    safe=defined,
    _authored=lambda value: str.__str__(as_text(value)),
    _data=lambda value: DataText(as_text(value)),
)
