"""What one template reads, as its syntax shows: names, and other templates."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from jinja2 import nodes

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.rendering import roles
from bootstrapper._shared.rendering.roles import SearchPath

Inclusion = nodes.Include | nodes.Import | nodes.FromImport
INCLUSIONS = (nodes.Include, nodes.Import, nodes.FromImport)
_BUILT_IN = ("loop", "range", "dict", "namespace", "omit")


@dataclass(frozen=True)
class Use:
    """A name that a template reads, such as `inputs.address`. `key` is None for the whole of `root`."""

    root: str
    key: str | None
    line: int
    # It is printed as it is: no filter, test or operator depends on its value.
    is_alone: bool = False
    # The one of the job's files that `line` is in. None for the job's own text.
    file: str | None = None
    # False in a file that a computed name may or may not choose.
    is_certain: bool = True

    def mistake(self, reason: str) -> Mistake:
        mistake = Mistake(reason, line=self.line)
        mistake.file = self.file
        return mistake


@dataclass(frozen=True)
class Reference:
    """A file that a template renders or imports. Of a computed name, only the two ends may be known."""

    start: str
    # None if `start` is the whole name.
    end: str | None
    line: int
    may_be_missing: bool
    # The names that the file gets from the template.
    local_names: frozenset[str]
    is_in_macro: bool
    search_path: SearchPath
    is_lookup: bool

    def names_among(self, declared: Collection[str]) -> list[str]:
        """The files that it may mean."""
        if self.end is None:
            return [name for name in roles.candidates(self.start, self.search_path) if name in declared][:1]
        starts = tuple(folder + self.start for folder in self.search_path) or self.start
        return [name for name in declared if name.startswith(starts) and name.endswith(self.end)]

    def search_path_in(self, name: str) -> SearchPath:
        return roles.search_path_of(name) if self.is_lookup else self.search_path


class Reading:
    def __init__(self, tree: nodes.Template, search_path: SearchPath, *, is_file: bool) -> None:
        self._tree, self._search_path = tree, search_path
        macros = list(tree.find_all(nodes.Macro))
        self._names = list(tree.find_all(nodes.Name))
        self._printed = [child for output in tree.find_all(nodes.Output) for child in output.nodes]
        self._printed_ids = set(map(id, self._printed))
        self._lookups = []
        if any(name.name == "lookup" for name in self._names):
            self._lookups = [call for call in tree.find_all(nodes.Call) if roles.is_lookup(call)]
        # To a filter, a template that is looked up is as a macro's text is.
        self.has_macros = bool(macros) or any(id(call) not in self._printed_ids for call in self._lookups)
        assigned = {name.name for name in self._names if name.ctx == "store"}
        assigned |= {
            target.name for scope in tree.find_all(nodes.With) for target in _names_in(scope.targets)
        }
        if is_file:
            assigned -= _read_before_set(tree)
        self._defined = frozenset({*_BUILT_IN, *assigned, *_declared_names(tree)})
        if is_file:
            self._defined |= {"ansible_managed"}
        # The parameters around each node that is in a macro, by its id.
        self._parameters: dict[int, set[str]] = {}
        for macro in macros:
            parameters = {"varargs", "kwargs", *(argument.name for argument in macro.args)}
            for node in macro.find_all((nodes.Name, nodes.Call, *INCLUSIONS)):
                self._parameters.setdefault(id(node), set()).update(parameters)

    def uses(self) -> Iterator[Use]:
        keys = _keys_by_name(self._tree)
        alone = {id(child.node) for child in self._printed if isinstance(child, nodes.Getattr)}
        callers = {id(call.node) for call in self._lookups}
        for name in self._names:
            is_local = name.name in self._defined or name.name in self._parameters.get(id(name), ())
            if (not is_local and id(name) not in callers) or name.name in ("secrets", "captured"):
                # A filter may be applied to what a macro prints.
                is_alone = id(name) in alone and id(name) not in self._parameters
                yield Use(name.name, keys.get(id(name)), name.lineno, is_alone)

    def bare_names(self) -> Iterator[Use]:
        for name in self._names:
            if name.ctx == "load" and name.name not in self._parameters.get(id(name), ()):
                is_alone = id(name) in self._printed_ids and id(name) not in self._parameters
                yield Use(name.name, None, name.lineno, is_alone)

    def references(self) -> Iterator[Reference]:
        for node in self._tree.find_all(INCLUSIONS):
            assert isinstance(node, INCLUSIONS)
            yield from self._references(node, node.template, self._search_path)
        for call in self._lookups:
            yield from self._references(call, roles.looked_up(call), self._search_path or roles.OF_A_PLAYBOOK)

    def _references(self, node: nodes.Node, name: nodes.Expr, search_path: SearchPath) -> Iterator[Reference]:
        local_names = self._defined.union(self._parameters.get(id(node), ()))
        may_be_missing = isinstance(name, nodes.List | nodes.Tuple) or getattr(node, "ignore_missing", False)
        is_lookup = isinstance(node, nodes.Call)
        is_in_macro = id(node) in self._parameters or (is_lookup and id(node) not in self._printed_ids)
        for choice in _choices(name):
            start, *rest = re.split("\0+", _known_text(choice))
            end = rest[-1] if rest else None
            yield Reference(
                start, end, node.lineno, may_be_missing, local_names, is_in_macro, search_path, is_lookup
            )


def _names_in(trees: list[nodes.Expr]) -> Iterator[nodes.Name]:
    return nodes.List(trees).find_all(nodes.Name)


def _read_before_set(tree: nodes.Template) -> set[str]:
    """As in `{% set mtu = mtu | default(1500) %}`. Such a name comes from outside."""
    first_use: dict[str, str] = {}
    waiting: list[nodes.Node] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, nodes.Name):
            first_use.setdefault(node.name, node.ctx)
        # A macro runs later than it stands.
        children = [] if isinstance(node, nodes.Macro) else list(node.iter_child_nodes())
        if isinstance(node, nodes.Assign | nodes.For):  # The value comes before the target.
            children[:2] = children[1::-1]
        waiting += reversed(children)
    return {name for name, use in first_use.items() if use == "load"}


def imported_names(node: nodes.FromImport) -> list[tuple[str, str]]:
    """Each name in the file, with the name that it gets."""
    return [(name, name) if isinstance(name, str) else name for name in node.names]


def _declared_names(tree: nodes.Template) -> Iterator[str]:
    for node in tree.find_all((nodes.Macro, nodes.Import, nodes.FromImport)):
        if isinstance(node, nodes.Macro):
            yield node.name
        elif isinstance(node, nodes.Import):
            yield node.target
        elif isinstance(node, nodes.FromImport):
            yield from (alias for _, alias in imported_names(node))


def _keys_by_name(tree: nodes.Template) -> dict[int, str]:
    keys = {id(node.node): node.attr for node in tree.find_all(nodes.Getattr)}
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr):
            del keys[id(call.node.node)]
    for node in tree.find_all(nodes.Getitem):
        if isinstance(node.arg, nodes.Const) and isinstance(node.arg.value, str):
            keys[id(node.node)] = node.arg.value
    return keys


def _choices(name: nodes.Expr) -> list[nodes.Expr]:
    if isinstance(name, nodes.List | nodes.Tuple):
        return [choice for item in name.items for choice in _choices(item)]
    if isinstance(name, nodes.CondExpr):
        return [choice for branch in (name.expr1, name.expr2) if branch for choice in _choices(branch)]
    return [name]


def _known_text(name: nodes.Expr) -> str:
    """With a NUL for each part that only rendering can tell."""
    if isinstance(name, nodes.Const) and isinstance(name.value, str):
        return name.value
    if isinstance(name, nodes.Concat):
        return "".join(map(_known_text, name.nodes))
    if isinstance(name, nodes.Add):
        return _known_text(name.left) + _known_text(name.right)
    return "\0"
