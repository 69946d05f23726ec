"""Jinja, cut down so that a template can reach nothing, and cannot run or grow without bound."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from traceback import walk_tb
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.file_texts import FileTexts
from bootstrapper._shared.job.files import MAX_FILES
from bootstrapper._shared.job.unquoted import meaning_of, operands
from bootstrapper._shared.job.values import as_list
from bootstrapper._shared.job.yaml_loader import in_file, refuse_controls
from bootstrapper._shared.rendering import filters, roles
from bootstrapper._shared.rendering.blocks import BlockRewriter
from bootstrapper._shared.rendering.budget import RenderBudget, budget
from bootstrapper._shared.rendering.charges import charge, charge_loop
from bootstrapper._shared.rendering.filters import MAX_SIZE, MacroText, check_size, printed
from bootstrapper._shared.rendering.inclusions import InclusionRewriter
from bootstrapper._shared.rendering.methods import CHANGING, method_of
from bootstrapper._shared.rendering.omit import OMIT
from bootstrapper._shared.rendering.roles import SearchPath
from bootstrapper._shared.rendering.uses import INCLUSIONS, Reading, Reference, Use

MAX_SOURCE_MARKS = 200_000
MAX_EXPRESSIONS = 10_000
_MARKS_WITH_LINES = 2_000

# Under this name, which no template can write or hide, files find the job's inputs and secrets.
_SCOPE = ".scope"
_OF_A_LOOP = ("index", "index0", "first", "last", "length", "revindex", "revindex0", "previtem", "nextitem")
# `_SizeCounter` adds it to an attribute that is called. Only such a one can be a method.
_CALLED = "()"
_STATEMENTS = (
    *(nodes.Output, nodes.For, nodes.Break, nodes.Continue, nodes.If),
    *(nodes.Assign, nodes.With, nodes.ExprStmt, nodes.Macro, *INCLUSIONS),
)
_COSTLY = (nodes.List, nodes.Tuple, nodes.Dict, nodes.Compare, nodes.Test, nodes.Filter, nodes.Call)


@jinja2.pass_context
def _finalize(_: Context, value: Any) -> str:
    # Taking the context keeps Jinja from calling this for constants while it compiles.
    return show_printed(value)


def show_printed(value: Any) -> str:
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
    shown = dict(enumerate(map(show_printed, values)))
    return _Shown(filters.join(shown.get(part, part) for part in json.loads(layout)))


class _Shown(str):
    """Text whose values have been through `RenderBudget.show` already."""


def _held_back(render: Callable[[], str]) -> MacroText:
    """The values in its text are quoted only where that is printed."""
    values: list[str] = []

    def hold(value: Any) -> str:
        values.append(printed(value))
        budget.get().spend(len(values[-1]))
        return f"\0{len(values) - 1}\0"

    with budget.get().nested(hold):
        parts = render().split("\0")
    parts[1::2] = [values[int(index)] for index in parts[1::2]]
    return MacroText.of(parts)


def _call_macro(macro: Macro, /, *arguments: Any, **keywords: Any) -> MacroText:
    return _held_back(lambda: macro(*arguments, **keywords))


def _declared(names: Any, search_path: SearchPath, *, may_be_missing: bool = False) -> str | None:
    """Of a list of names, the first that the job declares."""
    files = budget.get().files
    choices = [printed(name) for name in as_list(names)]
    paths = (path for name in choices for path in roles.candidates(name, search_path))
    found = next((path for path in paths if path in files.files), None)
    if not (found or may_be_missing):
        raise files.undeclared(" or ".join(choices))
    return found


def _variables(context: Context) -> dict[str, Any]:
    """The inputs and secrets that a file sees by their bare names."""
    scope = context.get(_SCOPE, {})
    found = {"ansible_managed": roles.ANSIBLE_MANAGED}
    for name, (root, key) in budget.get().files.variables.items():
        if key in scope.get(root, ()):
            found[name] = scope[root][key]
    return found


def _include(
    names: Any, context: Context, search_path: SearchPath, loop: Any, ending: str, may_be_missing: bool
) -> str:
    if not (name := _declared(names, search_path, may_be_missing=may_be_missing)):
        return _Shown()
    given = _variables(context) | context.get_all()
    if isinstance(loop, LoopContext):
        given["loop"] = loop
    spending = budget.get()
    with spending.nested(spending.show):
        text = compile_file(name, spending.files, search_path).evaluate(given)
    spending.spend(len(text))
    return _Shown(text + ending)


def _lookup(name: Any, context: Context, search_path: SearchPath) -> MacroText:
    path, files = str(_declared(name, search_path)), budget.get().files
    template = compile_file(path, files, roles.search_path_of(path))
    given = {name: value for name, value in context.get_all().items() if name not in files.variables}
    given |= _variables(context)
    return _held_back(lambda: roles.with_last_line_breaks(template.evaluate(given), files.text(path)))


def _import(name: Any, context: Context, search_path: SearchPath) -> dict[str, Any]:
    spending = budget.get()
    template = compile_file(str(_declared(name, search_path)), spending.files, search_path)
    with spending.nested(printed):
        return template.exports(_variables(context) | context.get_all())


def _import_from(name: Any, context: Context, search_path: SearchPath, wanted: tuple[str, ...]) -> list[Any]:
    exports = _import(name, context, search_path)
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


class _Namespace(Namespace):
    def __repr__(self) -> str:
        return "namespace()"  # What it holds may be of any size.


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "-", "*", "/", "//", "**", "%"))
    intercepted_unops = frozenset(("+", "-"))

    # As in Ansible, `a.b | default(1)` holds where `a` is undefined.
    chains_undefined = False

    # It puts a macro's text together.
    concat = staticmethod(filters.join)

    def call(self, context: Context, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(callee, Macro):
            return context.call(_call_macro, callee, *arguments, **keywords)
        return super().call(context, callee, *arguments, **keywords)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, jinja2.Undefined):
            return obj if self.chains_undefined else obj._fail_with_undefined_error()
        name = attribute.removesuffix(_CALLED)
        # What a file exports is a map, and a macro in it may have the name of a method.
        is_macro = isinstance(obj, dict) and isinstance(obj.get(name), Macro)
        if name != attribute and not is_macro and (method := method_of(obj, name)):
            return method
        if isinstance(obj, dict) and name in obj:
            return obj[name]
        if isinstance(obj, LoopContext) and name in _OF_A_LOOP:
            return getattr(obj, name)
        if isinstance(obj, Namespace) and not name.startswith("_") and hasattr(obj, name):
            return getattr(obj, name)
        return self.undefined(f"'{name}' is undefined")

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, jinja2.Undefined) and self.chains_undefined:
            return obj
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return self.undefined(f"{argument!r:.80} is undefined")

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return super().call_unop(context, operator, meaning_of(arg))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(meaning_of(left), str):
            return charge(filters.format(left, *(right if isinstance(right, tuple) else [right])))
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
        return charge(result)


_environment = _Sandbox(
    undefined=_Undefined,
    keep_trailing_newline=True,
    optimized=False,
    finalize=_finalize,
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
)
_environment.globals = {"range": _range, "dict": dict, "namespace": _Namespace, "omit": OMIT}
# `_SizeCounter` and `InclusionRewriter` put these in.
_OWN_FILTERS: dict[str, Callable[..., Any]] = {
    ".each": charge_loop,
    ".charge": charge,
    ".spend": lambda size: budget.get().spend(size),
    ".concat": filters.join,
    ".weave": _weave,
    ".include": _include,
    ".lookup": _lookup,
    ".ansible": roles.as_ansible_prints,
    ".import": _import,
    ".from": _import_from,
}
_environment.filters = {**filters.with_full_names(filters.FILTERS), **_OWN_FILTERS}
_environment.tests = filters.with_full_names(filters.TESTS)


_role_environment = _environment.overlay()
_role_environment.chains_undefined = True


class _SizeCounter(NodeTransformer):
    """Refuses what is not offered, and routes every loop and new value through the budget."""

    def __init__(self, *, weaves: bool, is_role: bool) -> None:
        self.changes_values = False
        self._is_role = is_role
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
        spending = nodes.ExprStmt(_filtered_by(".spend", nodes.Const(size))).set_lineno(node.lineno)
        return [spending, self.generic_visit(node)]

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        _check_offered(node)
        if self._weaves and isinstance(node, nodes.Output) and len(node.nodes) > 16:
            node.nodes = [_as_weave(node.nodes, lambda part: self._to_print(self.visit(part)))]
            return node
        node = super().generic_visit(node)
        if isinstance(node, nodes.Output | nodes.Concat):
            node.nodes = [self._to_print(part) for part in node.nodes]
        if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
            self.changes_values |= node.node.attr in CHANGING
            node.node.attr += _CALLED
        if isinstance(node, nodes.For):
            node.iter = _filtered_by(".each", node.iter)
        if isinstance(node, nodes.Concat):
            node = _filtered_by(".concat", nodes.List(node.nodes))
        sliced = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
        if sliced or (isinstance(node, _COSTLY) and getattr(node, "ctx", "load") == "load"):
            return _filtered_by(".charge", node)
        return node

    def _to_print(self, part: Any) -> Any:
        is_value = not isinstance(part, nodes.TemplateData)
        return _filtered_by(".ansible", part) if self._is_role and is_value else part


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
        offered = "'if', 'for', 'set', 'with', 'do', 'filter', 'macro', 'include', 'import' and 'from'"
        raise Mistake(f"a template's statements are {offered}", line=node.lineno)
    if isinstance(node, nodes.Filter):
        filters.check_name("filter", node.name, _environment.filters, node.lineno)
    if isinstance(node, nodes.Test):
        filters.check_name("test", node.name, _environment.tests, node.lineno)
    if isinstance(node, nodes.Getattr) and node.attr.startswith("__") and node.attr not in CHANGING:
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
    # Of a file: every name that it reads, though it may set the name too.
    bare_names: tuple[Use, ...]
    changes_values: bool
    search_path: SearchPath

    def evaluate(self, names: Mapping[str, Any]) -> Any:
        """An expression's value, or a template's text. `budget` must be set."""
        context = self.template.new_context({_SCOPE: names, **names})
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
def compile_file(name: str, files: FileTexts, search_path: SearchPath) -> Compiled:
    source = files.text(name)
    with in_file(name):
        refuse_controls(source)
        # Whether a line break follows is for the includer to say, and not for the editor that saved the file.
        return _compile(source if search_path else source.removesuffix("\n"), name, search_path)


@lru_cache(maxsize=2 * MAX_EXPRESSIONS)
def compile_template(source: str, search_path: SearchPath = ()) -> Compiled:
    """A mistake's line counts from the start of `source`."""
    return _compile(source, None, search_path)


def _compile(source: str, file: str | None, search_path: SearchPath) -> Compiled:
    marks = source.count("{{") + source.count("{%")
    if marks > MAX_SOURCE_MARKS:
        raise Mistake(f"a template with statements has more than the limit of {MAX_SOURCE_MARKS:,} tags")
    token = budget.set(RenderBudget(str))  # Jinja works out constant expressions as it compiles.
    try:
        environment = _role_environment if search_path else _environment
        tree = roles.parse(source, environment) if search_path else environment.parse(source)
        if "endset" in source or "endfilter" in source:
            tree = BlockRewriter().visit(tree)
        reading = Reading(tree, search_path, is_file=bool(file))
        uses, references = tuple(reading.uses()), tuple(reading.references())
        bare_names = tuple(reading.bare_names()) if file else ()
        is_expression = False
        match tree.body:
            case [nodes.Output(nodes=[only])] if not (file or isinstance(only, nodes.TemplateData)):
                is_expression = True
                tree = nodes.Template([nodes.Assign(nodes.Name("value", "store"), only, lineno=1)], lineno=1)
        # Weaving loses the lines, by which a mistake in a file is reported.
        counter = _SizeCounter(weaves=not file or marks > _MARKS_WITH_LINES, is_role=bool(search_path))
        metered = counter.visit(tree)
        if references:
            metered = InclusionRewriter(source, search_path).visit(metered)
        if sum(1 for _ in metered.find_all(nodes.Node)) > 10 * MAX_EXPRESSIONS:
            raise Mistake(f"a template has more than the limit of about {MAX_EXPRESSIONS:,} different tags")
        code = environment.compile(metered.set_environment(environment), file)
        template = jinja2.Template.from_code(environment, code, environment.make_globals(None))
        return Compiled(
            template,
            uses,
            is_expression,
            references,
            reading.has_macros,
            bare_names,
            counter.changes_values,
            search_path,
        )
    except jinja2.TemplateSyntaxError as error:
        raise Mistake(f"the template is not valid: {error.message}", line=error.lineno) from None
    except (RecursionError, SyntaxError, MemoryError, ValueError):
        raise Mistake("the template is too deeply nested, or holds too long a number") from None
    finally:
        budget.reset(token)
