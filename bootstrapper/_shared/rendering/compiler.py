"""Compiles a template or one of the job's files, and runs it with the files that it names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from traceback import walk_tb
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, LoopContext

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.file_texts import FileTexts
from bootstrapper._shared.job.files import MAX_FILES
from bootstrapper._shared.job.values import as_list
from bootstrapper._shared.job.yaml_loader import in_file, refuse_controls
from bootstrapper._shared.rendering import filters, roles
from bootstrapper._shared.rendering.blocks import BlockRewriter
from bootstrapper._shared.rendering.budget import RenderBudget, budget
from bootstrapper._shared.rendering.charges import charge, charge_loop
from bootstrapper._shared.rendering.filters import MacroText, check_size, printed
from bootstrapper._shared.rendering.inclusions import InclusionRewriter
from bootstrapper._shared.rendering.metering import SizeCounter
from bootstrapper._shared.rendering.printing import ShownText, held_back, weave
from bootstrapper._shared.rendering.roles import SearchPath
from bootstrapper._shared.rendering.sandbox import ENVIRONMENT, ROLE_ENVIRONMENT
from bootstrapper._shared.rendering.uses import Reading, Reference, Use

MAX_SOURCE_MARKS = 200_000
MAX_EXPRESSIONS = 10_000
_MARKS_WITH_LINES = 2_000

# Under this name, which no template can write or hide, files find the job's inputs and secrets.
_SCOPE = ".scope"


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
        environment = ROLE_ENVIRONMENT if search_path else ENVIRONMENT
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
        counter = SizeCounter(weaves=not file or marks > _MARKS_WITH_LINES, is_role=bool(search_path))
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
    except (RecursionError, SyntaxError, MemoryError, ValueError) as error:
        # Jinja leaves this check to Python's compiler.
        if isinstance(error, SyntaxError) and "loop" in error.msg:
            raise Mistake(f"the template is not valid: {error.msg}") from None
        raise Mistake("the template is too deeply nested, or holds too long a number") from None
    finally:
        budget.reset(token)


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
        return ShownText()
    given = _variables(context) | context.get_all()
    if isinstance(loop, LoopContext):
        given["loop"] = loop
    spending = budget.get()
    with spending.nested(spending.show):
        text = compile_file(name, spending.files, search_path).evaluate(given)
    spending.spend(len(text))
    return ShownText(text + ending)


def _lookup(name: Any, context: Context, search_path: SearchPath) -> MacroText:
    path, files = str(_declared(name, search_path)), budget.get().files
    template = compile_file(path, files, roles.search_path_of(path))
    given = {name: value for name, value in context.get_all().items() if name not in files.variables}
    given |= _variables(context)
    return held_back(lambda: roles.with_last_line_breaks(template.evaluate(given), files.text(path)))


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


# `SizeCounter` and `InclusionRewriter` put these in.
_OWN_FILTERS: dict[str, Callable[..., Any]] = {
    ".each": charge_loop,
    ".charge": charge,
    ".spend": lambda size: budget.get().spend(size),
    ".concat": filters.join,
    ".weave": weave,
    ".include": _include,
    ".lookup": _lookup,
    ".ansible": roles.as_ansible_prints,
    ".import": _import,
    ".from": _import_from,
}
ENVIRONMENT.filters.update(_OWN_FILTERS)
