"""The one expression language: sandboxed Jinja, adjusted so that data behaves as data."""

import operator
from decimal import Decimal
from typing import Any

from jinja2 import StrictUndefined, Undefined, UndefinedError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from runglass.formats import jsonvalues
from runglass.model.errors import suggest

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_MAX_REPEAT = 1_000_000


class DataText(str):
    """Rendered text that came from an item, not from the pipeline's author."""

    def __str__(self) -> str:
        return self


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(_ARITHMETIC)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """A key, never a method: `order.items` is the order's items."""
        if type(obj) is not dict:
            if obj is None:
                return self.undefined(f"cannot look up {argument!r} in null")
            return super().getitem(obj, argument)
        try:
            return obj[argument]
        except KeyError:
            return _MissingField(obj=obj, name=argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        kinds = {type(left), type(right)}
        if kinds <= {int, float, jsonvalues.Number} and kinds != {int}:
            # Decimal arithmetic, so that 19.90 * 3 is 59.70 on an invoice.
            exact = _ARITHMETIC[operator](Decimal(str(left)), Decimal(str(right)))
            return jsonvalues.Number(format(exact, "f"))
        if operator == "*" and kinds & {str, list} and int in kinds:
            repeats = left if type(left) is int else right
            if repeats > _MAX_REPEAT:
                raise OverflowError(f"cannot repeat more than {_MAX_REPEAT:,} times")
        return _ARITHMETIC[operator](left, right)


class _MissingField(StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        name = str(self._undefined_name)
        hint = suggest(name, map(str, self._undefined_obj))
        return f"there is no field {name!r}" + (f". {hint}" if hint else "")


def defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        raise UndefinedError(value._undefined_message)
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


def _exact_sum(values: Any, attribute: str | None = None, start: Any = 0) -> Any:
    for value in values:
        term = defined(value if attribute is None else SANDBOX.getitem(value, attribute))
        start = SANDBOX.call_binop(None, "+", start, term)  # type: ignore[arg-type]
    return start


SANDBOX = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
SANDBOX.filters.update(
    tojson=lambda value: jsonvalues.dumps(plain_value(value)).decode(),
    fromjson=lambda text: jsonvalues.loads(defined(text)),
    sum=_exact_sum,
    safe=defined,
    _authored=lambda value: str.__str__(as_text(value)),
    _data=lambda value: DataText(as_text(value)),
)
