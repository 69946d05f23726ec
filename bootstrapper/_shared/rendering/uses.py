"""What one template reads, as its syntax shows: names, and other templates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from jinja2 import nodes

from bootstrapper._shared.errors import Mistake

Inclusion = nodes.Include | nodes.Import | nodes.FromImport
INCLUSIONS = (nodes.Include, nodes.Import, nodes.FromImport)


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
    """A file that a template includes or imports. Of a computed name, only the two ends may be known."""

    start: str
    # None if `start` is the whole name.
    end: str | None
    line: int
    may_be_missing: bool
    # The names that the file gets from the template.
    local_names: frozenset[str]
    is_in_macro: bool

    def matches(self, name: str) -> bool:
        if self.end is None:
            return name == self.start
        return name.startswith(self.start) and name.endswith(self.end)


class Reading:
    def __init__(self, tree: nodes.Template) -> None:
        self._tree = tree
        macros = list(tree.find_all(nodes.Macro))
        self.has_macros = bool(macros)
        self._names = list(tree.find_all(nodes.Name))
        assigned = (name.name for name in self._names if name.ctx == "store")
        self._defined = frozenset({"loop", "range", *assigned, *_declared_names(tree)})
        # The parameters around each node that is in a macro, by its id.
        self._parameters: dict[int, set[str]] = {}
        for macro in macros:
            parameters = {"varargs", "kwargs", *(argument.name for argument in macro.args)}
            for node in macro.find_all((nodes.Name, *INCLUSIONS)):
                self._parameters.setdefault(id(node), set()).update(parameters)

    def uses(self) -> Iterator[Use]:
        keys = _keys_by_name(self._tree)
        printed = (child for output in self._tree.find_all(nodes.Output) for child in output.nodes)
        alone = {id(child.node) for child in printed if isinstance(child, nodes.Getattr)}
        for name in self._names:
            is_local = name.name in self._defined or name.name in self._parameters.get(id(name), ())
            if not is_local or name.name in ("secrets", "captured"):
                # A filter may be applied to what a macro prints.
                is_alone = id(name) in alone and id(name) not in self._parameters
                yield Use(name.name, keys.get(id(name)), name.lineno, is_alone)

    def references(self) -> Iterator[Reference]:
        for node in self._tree.find_all(INCLUSIONS):
            assert isinstance(node, INCLUSIONS)
            local_names = self._defined.union(self._parameters.get(id(node), ()))
            has_fallback = isinstance(node.template, nodes.List | nodes.Tuple)
            may_be_missing = has_fallback or getattr(node, "ignore_missing", False)
            for choice in _choices(node.template):
                start, *rest = re.split("\0+", _known_text(choice))
                end = rest[-1] if rest else None
                yield Reference(
                    start, end, node.lineno, may_be_missing, local_names, id(node) in self._parameters
                )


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
