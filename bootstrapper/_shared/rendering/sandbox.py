"""Jinja, cut down so that a template can reach nothing, and cannot run or grow without bound."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView
from dataclasses import dataclass
from functools import lru_cache
from traceback import walk_tb
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.file_texts import FileTexts
from bootstrapper._shared.job.files import MAX_FILES
from bootstrapper._shared.job.unquoted import meaning_of, operands
from bootstrapper._shared.job.values import as_list
from bootstrapper._shared.job.yaml_loader import in_file, refuse_controls
from bootstrapper._shared.rendering import filters
from bootstrapper._shared.rendering.budget import RenderBudget, budget
from bootstrapper._shared.rendering.filters import MAX_SIZE, MacroText, check_size, printed
from bootstrapper._shared.rendering.inclusions import InclusionRewriter
from bootstrapper._shared.rendering.uses import INCLUSIONS, Reading, Reference, Use

MAX_SOURCE_MARKS = 200_000
MAX_EXPRESSIONS = 10_000
_MARKS_WITH_LINES = 2_000

_METHODS: dict[type, set[str]] = {
    str: {"split", "splitlines", "startswith", "endswith", "strip", "lstrip", "rstrip", "lower", "upper"},
    dict: {"items", "keys", "values", "get"},
    LoopContext: {"index", "index0", "first", "last", "length", "revindex", "revindex0"},
}
_STATEMENTS = (nodes.Output, nodes.For, nodes.If, nodes.Assign, nodes.Macro, *INCLUSIONS)
_COSTLY = (nodes.List, nodes.Tuple, nodes.Dict, nodes.Compare, nodes.Test, nodes.Filter, nodes.Call)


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
    return _show(value)


def _show(value: Any) -> str:
    if isinstance(value, _Shown):
        return value
    spending = budget.get()
    if not isinstance(value, MacroText):
        return spending.show(value)
    parts = list(value.parts)
    for index in range(1, len(parts), 2):
        spending.spend()
        parts[index] = spending.show(parts[index])
    return filters.join(parts)


@jinja2.pass_context
def _weave(_: Context, values: list[Any], layout: str) -> str:
    shown = dict(enumerate(map(_show, values)))
    return _Shown(filters.join(shown.get(part, part) for part in json.loads(layout)))


class _Shown(str):
    """Text whose values have been through `RenderBudget.show` already."""


def _call_macro(macro: Macro, /, *arguments: Any, **keywords: Any) -> MacroText:
    """Its values are held back, since they are quoted only where its text is printed."""
    values: list[str] = []

    def hold(value: Any) -> str:
        values.append(printed(value))
        budget.get().spend(len(values[-1]))
        return f"\0{len(values) - 1}\0"

    with budget.get().nested(hold):
        parts = macro(*arguments, **keywords).split("\0")
    parts[1::2] = [values[int(index)] for index in parts[1::2]]
    return MacroText.of(parts)


def _include(names: Any, context: Context, loop: Any, ending: str, may_be_missing: bool) -> str:
    """Of a list of names, the first that the job declares."""
    spending = budget.get()
    choices = [printed(name) for name in as_list(names)]
    declared = [name for name in choices if name in spending.files.files]
    if not declared:
        if may_be_missing:
            return _Shown()
        raise spending.files.undeclared(" or ".join(choices))
    given = context.get_all()
    if isinstance(loop, LoopContext):
        given = given | {"loop": loop}
    with spending.nested(spending.show):
        text = compile_file(declared[0], spending.files).evaluate(given)
    spending.spend(len(text))
    return _Shown(text + ending)


def _import(name: Any, context: Context) -> dict[str, Any]:
    spending = budget.get()
    with spending.nested(printed):
        return compile_file(printed(name), spending.files).exports(context.get_all())


def _import_from(name: Any, context: Context, wanted: tuple[str, ...]) -> list[Any]:
    exports = _import(name, context)
    for each in wanted:
        if each not in exports:
            raise unknown(f"name in '{name}':", each, exports)
    return [exports[each] for each in wanted]


def _range(*bounds: int) -> list[int]:
    span = range(*bounds)
    check_size(len(span[: MAX_SIZE + 1]) * 8)
    return list(span)


class _Undefined(jinja2.StrictUndefined):
    __slots__ = ()
    __repr__ = jinja2.StrictUndefined._fail_with_undefined_error


def undefined(reason: str) -> jinja2.Undefined:
    return _Undefined(reason)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "-", "*", "/", "//", "**", "%"))
    intercepted_unops = frozenset(("+", "-"))

    # It puts a macro's text together.
    concat = staticmethod(filters.join)

    def call(self, context: Context, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(callee, Macro):
            return context.call(_call_macro, callee, *arguments, **keywords)
        return super().call(context, callee, *arguments, **keywords)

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
# `_SizeCounter` and `InclusionRewriter` put these in.
_OWN_FILTERS: dict[str, Callable[..., Any]] = {
    ".each": _charge_loop,
    ".charge": _charge,
    ".spend": lambda size: budget.get().spend(size),
    ".concat": filters.join,
    ".weave": _weave,
    ".include": _include,
    ".import": _import,
    ".from": _import_from,
}
_environment.filters = {**filters.with_full_names(filters.FILTERS), **_OWN_FILTERS}
_environment.tests = filters.with_full_names(filters.TESTS)


class _SizeCounter(NodeTransformer):
    """Refuses what is not offered, and routes every loop and new value through the budget."""

    def __init__(self, *, weaves: bool) -> None:
        self._weaves = weaves
        self._macro_depth = 0

    def visit_Macro(self, node: nodes.Macro) -> nodes.Node:
        self._macro_depth += 1
        visited = self.generic_visit(node)
        self._macro_depth -= 1
        return visited

    def visit_Output(self, node: nodes.Output) -> nodes.Node | list[nodes.Node]:
        if not self._macro_depth:
            return self.generic_visit(node)
        # A macro gathers its text out of the sight of `Compiled`.
        size = sum(len(part.data) for part in node.nodes if isinstance(part, nodes.TemplateData))
        charge = nodes.ExprStmt(_filtered_by(".spend", nodes.Const(size))).set_lineno(node.lineno)
        return [charge, self.generic_visit(node)]

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        _check_offered(node)
        if self._weaves and isinstance(node, nodes.Output) and len(node.nodes) > 16:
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
    arguments = [nodes.Const(json.dumps(layout))]
    return nodes.Filter(values, ".weave", arguments, [], None, None, lineno=parts[0].lineno)


def _check_offered(node: nodes.Node) -> None:
    is_other_statement = isinstance(node, nodes.Stmt) and not isinstance(node, _STATEMENTS)
    if is_other_statement or getattr(node, "recursive", False):
        offered = "'if', 'for', 'set NAME = VALUE', 'macro', 'include', 'import' and 'from'"
        raise Mistake(f"a template's statements are {offered}", line=node.lineno)
    if isinstance(node, nodes.Filter):
        filters.check_name("filter", node.name, _environment.filters, node.lineno)
    if isinstance(node, nodes.Test):
        filters.check_name("test", node.name, _environment.tests, node.lineno)
    if isinstance(node, nodes.Getattr) and node.attr.startswith("__"):
        raise Mistake(f"a template cannot reach '{node.attr}'", line=node.lineno)


def _filtered_by(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


@dataclass(frozen=True, eq=False)
class Compiled:
    # Its name is that of the file, or None for the job's own text.
    template: jinja2.Template
    uses: tuple[Use, ...]
    is_expression: bool
    references: tuple[Reference, ...]
    has_macros: bool

    def evaluate(self, names: Mapping[str, Any]) -> Any:
        """An expression's value, or a template's text. `budget` must be set."""
        context = self.template.new_context(dict(names))
        text = self._run(context)
        return context.vars["value"] if self.is_expression else text

    def exports(self, names: Mapping[str, Any]) -> dict[str, Any]:
        """Its macros, and what it sets."""
        context = self.template.new_context(dict(names))
        self._run(context)
        return context.get_exported()

    def _run(self, context: Context) -> str:
        pieces, size = [], 0
        for piece in self.template.root_render_func(context):
            size += len(piece)
            check_size(size)
            pieces.append(piece)
        return "".join(pieces)


def place_of(error: BaseException) -> tuple[str, int] | None:
    """The file and the line at which rendering has failed. None if that is in the job's own text."""
    place = None
    for frame, line in walk_tb(error.__traceback__):
        if template := frame.f_globals.get("__jinja_template__"):
            place = (template.name, template.get_corresponding_lineno(line)) if template.name else None
    return place


@lru_cache(maxsize=2 * MAX_FILES)
def compile_file(name: str, files: FileTexts) -> Compiled:
    source = files.text(name)
    with in_file(name):
        refuse_controls(source)
        # Whether a line break follows is for the includer to say, and not for the editor that saved the file.
        return _compile(source.removesuffix("\n"), name)


@lru_cache(maxsize=2 * MAX_EXPRESSIONS)
def compile_template(source: str) -> Compiled:
    """A mistake's line counts from the start of `source`."""
    return _compile(source, None)


def _compile(source: str, file: str | None) -> Compiled:
    marks = source.count("{{") + source.count("{%")
    if marks > MAX_SOURCE_MARKS:
        raise Mistake(f"a template with statements has more than the limit of {MAX_SOURCE_MARKS:,} tags")
    token = budget.set(RenderBudget(str))  # Jinja works out constant expressions as it compiles.
    try:
        tree = _environment.parse(source)
        reading = Reading(tree)
        uses, references = tuple(reading.uses()), tuple(reading.references())
        is_expression = False
        match tree.body:
            case [nodes.Output(nodes=[only])] if not (file or isinstance(only, nodes.TemplateData)):
                is_expression = True
                tree = nodes.Template([nodes.Assign(nodes.Name("value", "store"), only, lineno=1)], lineno=1)
        # Weaving loses the lines, by which a mistake in a file is reported.
        metered = _SizeCounter(weaves=not file or marks > _MARKS_WITH_LINES).visit(tree)
        if references:
            metered = InclusionRewriter(source).visit(metered)
        if sum(1 for _ in metered.find_all(nodes.Node)) > 10 * MAX_EXPRESSIONS:
            raise Mistake(f"a template has more than the limit of about {MAX_EXPRESSIONS:,} different tags")
        code = _environment.compile(metered.set_environment(_environment), file)
        template = jinja2.Template.from_code(_environment, code, _environment.make_globals(None))
        return Compiled(template, uses, is_expression, references, reading.has_macros)
    except jinja2.TemplateSyntaxError as error:
        raise Mistake(f"the template is not valid: {error.message}", line=error.lineno) from None
    except (RecursionError, SyntaxError, MemoryError, ValueError):
        raise Mistake("the template is too deeply nested, or holds too long a number") from None
    finally:
        budget.reset(token)
