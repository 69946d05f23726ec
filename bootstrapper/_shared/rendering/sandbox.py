"""Jinja, cut down so that a template can reach nothing, and cannot run or grow without bound."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.unquoted import meaning_of, operands
from bootstrapper._shared.rendering import filters
from bootstrapper._shared.rendering.filters import MAX_SIZE, check_size

MAX_OPERATIONS = 2_000_000
MAX_SECONDS = 20
MAX_SOURCE_MARKS = 200_000
MAX_EXPRESSIONS = 10_000

_METHODS: dict[type, set[str]] = {
    str: {"split", "splitlines", "startswith", "endswith", "strip", "lstrip", "rstrip", "lower", "upper"},
    dict: {"items", "keys", "values", "get"},
    LoopContext: {"index", "index0", "first", "last", "length", "revindex", "revindex0"},
}
_TESTS_OF_MEANING = (
    *("none", "boolean", "true", "false", "sameas", "string", "sequence", "iterable"),
    *("number", "integer", "float", "odd", "even", "divisibleby"),
)
_STATEMENTS = (nodes.Output, nodes.For, nodes.If, nodes.Assign)
_COSTLY = (nodes.List, nodes.Tuple, nodes.Dict, nodes.Compare, nodes.Test, nodes.Filter, nodes.Call)


@dataclass
class RenderBudget:
    """What one rendering may still spend, and how it prints a value."""

    show: Callable[[Any], str]
    operations: int = MAX_OPERATIONS
    size: int = 8 * MAX_SIZE
    ends: float = field(default_factory=lambda: time.thread_time() + MAX_SECONDS)

    def spend(self, size: int = 0) -> None:
        self.operations -= 1
        self.size -= size
        if self.operations < 0:
            raise Mistake(f"the template takes more than the limit of {MAX_OPERATIONS:,} operations")
        if self.size < 0:
            check_size(MAX_SIZE + 1)
        if self.operations % 64 == 0 and time.thread_time() > self.ends:
            raise Mistake(f"the template takes more than the limit of {MAX_SECONDS} seconds")


budget: ContextVar[RenderBudget] = ContextVar("budget")


def _charge(value: Any) -> Any:
    """Charge for a value as if it were printed, since a list may hold one value many times over."""
    spend = budget.get().spend
    if isinstance(value, Iterator | MappingView):
        return [_charge(member) for member in value]  # type: ignore[union-attr]
    size = 0
    pending = [value]
    while pending:
        member = pending.pop()
        if isinstance(member, list | tuple):
            pending += member
        elif isinstance(member, dict):
            pending += member.items()
        cost = len(member) if isinstance(member, str) else 8
        spend(cost)
        size += cost
        check_size(size)
    return value


def _charge_loop(members: Iterable[Any]) -> Iterator[Any]:
    if isinstance(members, str):
        raise Mistake("a loop needs a list, not text; use .split() or .splitlines()")
    spend = budget.get().spend
    for member in members:
        spend()
        yield member


@jinja2.pass_context
def _finalize(_: Context, value: Any) -> str:
    # Taking the context keeps Jinja from calling this for constants while it compiles.
    return value if isinstance(value, _Shown) else budget.get().show(value)


@jinja2.pass_context
def _weave(_: Context, values: list[Any], layout: str) -> str:
    shown = dict(enumerate(map(budget.get().show, values)))
    return _Shown(filters.join(shown.get(part, part) for part in json.loads(layout)))


class _Shown(str):
    """Text whose values have been through `RenderBudget.show` already."""


def _range(*bounds: int) -> list[int]:
    span = range(*bounds)
    check_size(len(span[: MAX_SIZE + 1]) * 8)
    return list(span)


class _Undefined(jinja2.StrictUndefined):
    __slots__ = ()
    __repr__ = jinja2.StrictUndefined._fail_with_undefined_error


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "-", "*", "/", "//", "**", "%"))
    intercepted_unops = frozenset(("+", "-"))

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A key wins over a method, so that an input may be called `items` or `values`.
        if isinstance(obj, jinja2.Undefined):
            return obj._fail_with_undefined_error()
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if any(isinstance(obj, kind) and attribute in names for kind, names in _METHODS.items()):
            return getattr(obj, attribute)
        return self.undefined(f"'{attribute}' is undefined")

    def getitem(self, obj: Any, argument: Any) -> Any:
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return self.undefined(f"{argument!r:.80} is undefined")

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return super().call_unop(context, operator, meaning_of(arg))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(meaning_of(left), str):
            return _charge(filters.format(left, *(right if isinstance(right, tuple) else [right])))
        left, right = operands(left, right) if operator == "+" else (meaning_of(left), meaning_of(right))
        if operator == "*":
            for sequence, times in ((left, right), (right, left)):
                if isinstance(sequence, str | list | tuple) and isinstance(times, int):
                    check_size(len(sequence) * times * (1 if isinstance(sequence, str) else 8))
        result = None
        if operator != "**" or abs(right) <= 1024:
            result = super().call_binop(context, operator, left, right)
        if result is None or (isinstance(result, int) and result.bit_length() > 1024):
            raise Mistake("the template makes a number larger than the limit of 1,024 bits")
        return _charge(result)


_environment = _Sandbox(undefined=_Undefined, keep_trailing_newline=True, optimized=False, finalize=_finalize)
_environment.globals = {"range": _range}
# `_SizeCounter` puts these in.
_OWN_FILTERS = {".each": _charge_loop, ".charge": _charge, ".concat": filters.join, ".weave": _weave}
_environment.filters = {**filters.FILTERS, **_OWN_FILTERS}


def _on_meanings(test: Any) -> Callable[..., bool]:
    return lambda *values: test(*map(meaning_of, values))


_environment.tests.update({name: _on_meanings(_environment.tests[name]) for name in _TESTS_OF_MEANING})


class _SizeCounter(NodeTransformer):
    """Refuses what is not offered, and routes every loop and new value through the budget."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        _check_offered(node)
        if isinstance(node, nodes.Output) and len(node.nodes) > 16:
            node.nodes = [_as_weave(node.nodes, self.visit)]
            return node
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _filtered_by(".each", node.iter)
        if isinstance(node, nodes.Concat):
            node = _filtered_by(".concat", nodes.List(node.nodes))
        sliced = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
        if sliced or (isinstance(node, _COSTLY) and getattr(node, "ctx", "load") == "load"):
            return _filtered_by(".charge", node)
        return node


def _as_weave(parts: list[nodes.Expr], visit: Callable[[nodes.Node], nodes.Node]) -> nodes.Expr:
    """Long text repeats a few expressions. Compiling each once takes a tenth of the time and memory."""
    expressions = {repr(part): part for part in parts if not isinstance(part, nodes.TemplateData)}
    indexes = {key: index for index, key in enumerate(expressions)}
    # Text stands for itself, and an expression is given by its index.
    layout = [part.data if isinstance(part, nodes.TemplateData) else indexes[repr(part)] for part in parts]
    values = nodes.List([visit(expression) for expression in expressions.values()])
    return nodes.Filter(values, ".weave", [nodes.Const(json.dumps(layout))], [], None, None, lineno=1)


def _check_offered(node: nodes.Node) -> None:
    is_other_statement = isinstance(node, nodes.Stmt) and not isinstance(node, _STATEMENTS)
    if is_other_statement or getattr(node, "recursive", False):
        raise Mistake("a template's statements are 'if', 'for' and 'set NAME = VALUE'", line=node.lineno)
    if isinstance(node, nodes.Filter) and node.name not in filters.FILTERS:
        raise Mistake(unknown("filter", node.name, filters.FILTERS).reason, line=node.lineno)
    if isinstance(node, nodes.Test) and node.name not in _environment.tests:
        raise Mistake(unknown("test", node.name, _environment.tests).reason, line=node.lineno)
    if isinstance(node, nodes.Getattr) and node.attr.startswith("__"):
        raise Mistake(f"a template cannot reach '{node.attr}'", line=node.lineno)


def _filtered_by(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


@dataclass(frozen=True)
class Use:
    """A name that a template reads, such as `inputs.address`. `key` is None for the whole of `root`."""

    root: str
    key: str | None
    line: int
    # It is printed as it is: no filter, test or operator depends on its value.
    is_alone: bool = False


@dataclass(frozen=True)
class Compiled:
    template: jinja2.Template
    uses: tuple[Use, ...]
    is_expression: bool

    def evaluate(self, names: Mapping[str, Any]) -> Any:
        """An expression's value, or a template's text. `budget` must be set."""
        if self.is_expression:
            return self.template.make_module(dict(names)).value  # type: ignore[attr-defined]
        pieces, size = [], 0
        for piece in self.template.generate(names):
            size += len(piece)
            check_size(size)
            pieces.append(piece)
        return "".join(pieces)


@lru_cache(maxsize=2 * MAX_EXPRESSIONS)
def compile_template(source: str) -> Compiled:
    """A mistake's line counts from the start of `source`."""
    if source.count("{{") + source.count("{%") > MAX_SOURCE_MARKS:
        raise Mistake(f"a template with statements has more than the limit of {MAX_SOURCE_MARKS:,} tags")
    token = budget.set(RenderBudget(str))  # Jinja works out constant expressions as it compiles.
    try:
        tree = _environment.parse(source)
        uses = tuple(_uses(tree))
        is_expression = False
        match tree.body:
            case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
                is_expression = True
                tree = nodes.Template([nodes.Assign(nodes.Name("value", "store"), only, lineno=1)], lineno=1)
        metered = _SizeCounter().visit(tree).set_environment(_environment)
        if sum(1 for _ in metered.find_all(nodes.Node)) > 10 * MAX_EXPRESSIONS:
            raise Mistake(f"a template has more than the limit of about {MAX_EXPRESSIONS:,} different tags")
        return Compiled(_environment.from_string(metered), uses, is_expression)
    except jinja2.TemplateSyntaxError as error:
        raise Mistake(f"the template is not valid: {error.message}", line=error.lineno) from None
    except (RecursionError, SyntaxError, MemoryError, ValueError):
        raise Mistake("the template is too deeply nested, or holds too long a number") from None
    finally:
        budget.reset(token)


def _uses(tree: nodes.Template) -> Iterator[Use]:
    names = list(tree.find_all(nodes.Name))
    local_names = {"loop", "range", *(name.name for name in names if name.ctx != "load")}
    keys = {id(node.node): node.attr for node in tree.find_all(nodes.Getattr)}
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr):
            del keys[id(call.node.node)]
    for node in tree.find_all(nodes.Getitem):
        if isinstance(node.arg, nodes.Const) and isinstance(node.arg.value, str):
            keys[id(node.node)] = node.arg.value
    printed = (child for output in tree.find_all(nodes.Output) for child in output.nodes)
    alone = {id(child.node) for child in printed if isinstance(child, nodes.Getattr)}
    for name in names:
        if name.name not in local_names or name.name in ("secrets", "captured"):
            yield Use(name.name, keys.get(id(name)), name.lineno, id(name) in alone)
