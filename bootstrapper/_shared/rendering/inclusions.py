"""Rewrites `include`, `import`, `from` and `lookup` as calls of the sandbox's own filters.

Jinja's loader would keep what it has rendered from one run's values for the next, and spend no budget.
"""

import re
from itertools import pairwise

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from bootstrapper._shared.rendering.roles import OF_A_PLAYBOOK, SearchPath, is_lookup, looked_up
from bootstrapper._shared.rendering.uses import Inclusion, imported_names

_SILENT_TAG = re.compile(r"\{%.*?(?:%\}|$)|\{#.*?(?:#\}|$)")


class InclusionRewriter(NodeTransformer):
    def __init__(self, source: str, search_path: SearchPath) -> None:
        self._search_path = search_path
        self._lines = source.split("\n")
        self._before_line_break: set[int] = set()

    def generic_visit(self, node: nodes.Node, *args: object, **kwargs: object) -> nodes.Node:
        for body in (getattr(node, "body", []), getattr(node, "else_", [])):
            for statement, following in pairwise(body):
                if isinstance(statement, nodes.Include) and _starts_with_line_break(following):
                    self._before_line_break.add(id(statement))
        return super().generic_visit(node)

    def visit_Include(self, node: nodes.Include) -> nodes.Node:
        is_inside_line = bool(_SILENT_TAG.sub("", self._lines[node.lineno - 1]).strip())
        # In a role's template the result is Ansible's, which adds no line break.
        ending = "" if self._search_path or is_inside_line or id(node) in self._before_line_break else "\n"
        # Jinja makes `loop` only for a loop that names it.
        loop = nodes.Name("loop", "load")
        text = self._call(".include", node, loop, nodes.Const(ending), nodes.Const(node.ignore_missing))
        return nodes.Output([text]).set_lineno(node.lineno)

    def visit_Import(self, node: nodes.Import) -> nodes.Node:
        target = nodes.Name(node.target, "store")
        return nodes.Assign(target, self._call(".import", node)).set_lineno(node.lineno)

    def visit_FromImport(self, node: nodes.FromImport) -> nodes.Node:
        names, aliases = zip(*imported_names(node), strict=True) if node.names else ((), ())
        targets = nodes.Tuple([nodes.Name(alias, "store") for alias in aliases], "store")
        return nodes.Assign(targets, self._call(".from", node, nodes.Const(names))).set_lineno(node.lineno)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        self.generic_visit(node)
        if not is_lookup(node):
            return node
        return _filter(".lookup", looked_up(node), self._search_path or OF_A_PLAYBOOK).set_lineno(node.lineno)

    def _call(self, name: str, node: Inclusion, *arguments: nodes.Expr) -> nodes.Filter:
        return _filter(name, node.template, self._search_path, *arguments)


def _filter(name: str, file: nodes.Expr, search_path: SearchPath, *arguments: nodes.Expr) -> nodes.Filter:
    given = [nodes.DerivedContextReference(), nodes.Const(search_path), *arguments]
    return nodes.Filter(file, name, given, [], None, None)


def _starts_with_line_break(statement: nodes.Node) -> bool:
    match statement:
        case nodes.Output(nodes=[nodes.TemplateData(data=text), *_]):
            return text.lstrip(" \t").startswith("\n")
    return False
