"""Values in a pipeline file, compiled once and then rendered for each item."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from jinja2 import TemplateError, TemplateSyntaxError, UndefinedError, meta, nodes
from jinja2.visitor import NodeTransformer

from runglass.config.sandbox import SANDBOX, DataText, as_text, defined, plain_value
from runglass.formats.slips import slip_in
from runglass.formats.words import shorten
from runglass.model.errors import InputError, RunglassError, suggest

Scope = dict[str, Any]

NAMES = ("item", "input", "vars", "secrets", "run", "cursor", "body", "response")
_QUOTED_CHARACTERS = 200
_ESCAPED_BY_AUTHOR = ("safe", "urlencode")


class ExpressionError(RunglassError):
    """An expression could not be worked out. The message gives the cause, then the place."""


class Template:
    """Any YAML value, in which each text may hold expressions."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.names: set[str] = set()
        self.secrets: set[str] = set()
        self._text: _Text | None = None
        self._parts: dict[str, Template] | list[Template] | None = None
        children: list[Template] | list[_Text] = []
        if isinstance(source, dict):
            self._parts = {key: Template(value) for key, value in source.items()}
            children = list(self._parts.values())
        elif isinstance(source, list):
            self._parts = children = [Template(value) for value in source]
        elif isinstance(source, str) and ("{{" in source or "{%" in source):
            self._text = _Text(source)
            children = [self._text]
        elif isinstance(source, str):
            self.source = str.__str__(source)
        for child in children:
            self.names |= child.names
            self.secrets |= child.secrets

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self.source == other.source

    def value(self, scope: Scope) -> Any:
        """A text that is a single expression keeps that expression's type."""
        if self._text:
            return self._text.value(scope)
        if isinstance(self._parts, dict):
            return {key: part.value(scope) for key, part in self._parts.items()}
        if self._parts is not None:
            return [part.value(scope) for part in self._parts]
        return self.source

    def value_or_none(self, scope: Scope, on_missing: Callable[[ExpressionError], None]) -> Any:
        """For the end of paging, where servers leave a field out as often as they make it null."""
        try:
            return self.value(scope)
        except ExpressionError as error:
            if isinstance(error.__cause__, UndefinedError):
                on_missing(error)
                return None
            raise

    def authored_start(self, scope: Scope) -> Iterator[str]:
        """The pieces before the first that depends on an item."""
        if self._text is None:
            yield self.text(scope)
            return
        with suppress(UndefinedError):
            yield from takewhile(lambda p: not isinstance(p, DataText), self._text.render(scope))

    def text(self, scope: Scope) -> str:
        return "".join(self.pieces(scope))

    def pieces(self, scope: Scope) -> list[str]:
        """The rendered text in pieces, of which those that came from data are `DataText`."""
        return self._text.pieces(scope) if self._text else [as_text(self.value(scope))]


class _Compiled:
    def __init__(self, source: str) -> None:
        self._source = source
        tree = SANDBOX.parse(source)
        self.names = meta.find_undeclared_variables(tree)
        self.secrets = set(_secret_names(_KeysFirst().visit(tree)))
        single = _single_expression(SANDBOX.parse(source.strip()))
        self.single = self._compile_single(single) if single else None
        self.keys = _plain_keys(single)
        if not single:
            self.whole = self._compile_whole()

    @cached_property
    def whole(self) -> Any:
        """A single expression has been checked already, and most are never wanted as text."""
        return self._compile_whole()

    def _compile_whole(self) -> Any:
        tree = _KeysFirst().visit(SANDBOX.parse(self._source))
        return SANDBOX.from_string(_Pieces().visit(tree).set_environment(SANDBOX))

    def _compile_single(self, expression: nodes.Expr) -> Any:
        # Only these can build something new, which may hide an undefined value or be lazy.
        self.builds = not isinstance(expression, nodes.Getattr | nodes.Getitem | nodes.Name)
        assignment = nodes.Assign(nodes.Name("result", "store"), _KeysFirst().visit(expression))
        tree = nodes.Template([assignment]).set_lineno(1).set_environment(SANDBOX)
        return SANDBOX.from_string(tree)  # type: ignore[arg-type]


_compiled = lru_cache(maxsize=1024)(_Compiled)
"""A home's pipelines share most of their expressions."""


class _Text:
    def __init__(self, source: str) -> None:
        self._source = source
        self._place = getattr(source, "place", "expression")
        try:
            self._compiled = _compiled(str.__str__(source))
            self.names, self.secrets = self._compiled.names, self._compiled.secrets
        except TemplateSyntaxError as error:
            hint = slip_in(error.message or "")
            raise InputError(f"{self._place}: bad expression: {error.message}", hint) from None
        except (RecursionError, SyntaxError, MemoryError):
            # It is compiled to Python, whose parser has limits of its own.
            raise InputError(f"{self._place}: the expression is nested too deeply") from None
        except ValueError:
            raise InputError(f"{self._place}: a number has too many digits") from None
        for name in self.names.difference(NAMES):
            raise InputError(f"{self._place}: {name!r} is not defined", suggest(name, NAMES))

    def value(self, scope: Scope) -> Any:
        if self._compiled.single is None:
            return "".join(self.pieces(scope))
        # Most expressions only pick a field. Jinja has the say where one is not simply there.
        found: Any = scope
        for key in self._compiled.keys:
            if type(found) is not dict or key not in found:
                break
            found = found[key]
        else:
            if self._compiled.keys:
                return found
        try:
            context = SANDBOX.context_class(SANDBOX, scope, None, {})
            for _ in self._compiled.single.root_render_func(context):
                pass
            result = context.vars["result"]
            return plain_value(result) if self._compiled.builds else defined(result)
        except Exception as error:
            raise self._failure(error) from error

    def pieces(self, scope: Scope) -> list[str]:
        try:
            return list(self.render(scope))
        except Exception as error:
            raise self._failure(error) from error

    def render(self, scope: Scope) -> Iterator[str]:
        context = SANDBOX.context_class(SANDBOX, scope, None, {})
        pieces: Iterator[str] = self._compiled.whole.root_render_func(context)
        return pieces

    def _failure(self, error: Exception) -> ExpressionError:
        known = isinstance(error, TemplateError | RunglassError)
        cause = str(error) if known else f"{type(error).__name__}: {error}"
        source = shorten(" ".join(self._source.split()), _QUOTED_CHARACTERS)
        # A row of the history shows only the start.
        return ExpressionError(f"{cause[:1].upper()}{cause[1:]} (at {self._place}, in {source})")


def _plain_keys(node: nodes.Node | None) -> tuple[Any, ...]:
    """`item.a.b` as its three keys. Empty for any other kind of expression."""
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        return (*outer, node.arg.value) if (outer := _plain_keys(node.node)) else ()
    if isinstance(node, nodes.Getattr):
        return (*outer, node.attr) if (outer := _plain_keys(node.node)) else ()
    return (node.name,) if isinstance(node, nodes.Name) else ()


def new_scope(**names: Any) -> Scope:
    return {**SANDBOX.globals, **names}


class _KeysFirst(NodeTransformer):
    """`a.b` is a key lookup, unless it is called like `text.upper()`."""

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        key = nodes.Const(node.attr, lineno=node.lineno)
        return nodes.Getitem(self.visit(node.node), key, node.ctx, lineno=node.lineno)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        called = node.node
        self.generic_visit(node)
        if isinstance(called, nodes.Getattr) and isinstance(node.node, nodes.Getitem):
            node.node = nodes.Getattr(node.node.node, called.attr, "load", lineno=node.lineno)
        return node


class _Pieces(NodeTransformer):
    """Marks each piece of output as the author's own text or as data."""

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        node.nodes = [
            piece
            if isinstance(piece, nodes.TemplateData)
            else nodes.Filter(
                piece, "_authored" if _is_authored(piece) else "_data", [], [], None, None
            ).set_lineno(node.lineno)  # type: ignore[misc]
            for child in node.nodes
            for piece in _joined_parts(child)
        ]
        return node


def _joined_parts(expression: nodes.Expr) -> list[nodes.Expr]:
    """`vars.api ~ '/orders/' ~ item.id` is three pieces, and only the last is data."""
    if isinstance(expression, nodes.Concat):
        return [part for node in expression.nodes for part in _joined_parts(node)]
    if isinstance(expression, nodes.Add):
        parts = [*_joined_parts(expression.left), *_joined_parts(expression.right)]
        if any(isinstance(part, nodes.Const) and isinstance(part.value, str) for part in parts):
            return parts
    return [expression]


def _is_authored(expression: nodes.Node | None) -> bool:
    if expression is None:
        return True
    if isinstance(expression, nodes.Name):
        return expression.name == "vars"
    if isinstance(expression, nodes.Filter) and expression.name in _ESCAPED_BY_AUTHOR:
        return True
    if isinstance(expression, nodes.Getitem):
        return _is_authored(expression.node)
    if isinstance(expression, nodes.CondExpr):
        return _is_authored(expression.expr1) and _is_authored(expression.expr2)
    return all(_is_authored(child) for child in expression.iter_child_nodes())


def _single_expression(tree: nodes.Template) -> nodes.Expr | None:
    match tree.body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            return only
    return None


def _secret_names(tree: nodes.Node) -> Iterator[str]:
    for lookup in tree.find_all(nodes.Getitem):
        match lookup:
            case nodes.Getitem(node=nodes.Name(name="secrets"), arg=nodes.Const(value=name)):
                yield str(name)
