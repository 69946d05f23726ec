"""Rewrites `include`, `import` and `from` as calls of the sandbox's own filters.

Jinja's loader would keep what it has rendered from one run's values for the next, and spend no budget.
"""

import re
from itertools import pairwise

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from bootstrapper._shared.rendering.uses import Inclusion, imported_names

_SILENT_TAG = re.compile(r"\{%.*?(?:%\}|$)|\{#.*?(?:#\}|$)")


class InclusionRewriter(NodeTransformer):
    def __init__(self, source: str) -> None:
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
        ending = "" if is_inside_line or id(node) in self._before_line_break else "\n"
        # Jinja makes `loop` only for a loop that names it.
        loop = nodes.Name("loop", "load")
        text = _call(".include", node, loop, nodes.Const(ending), nodes.Const(node.ignore_missing))
        return nodes.Output([text]).set_lineno(node.lineno)

    def visit_Import(self, node: nodes.Import) -> nodes.Node:
        target = nodes.Name(node.target, "store")
        return nodes.Assign(target, _call(".import", node)).set_lineno(node.lineno)

    def visit_FromImport(self, node: nodes.FromImport) -> nodes.Node:
        names, aliases = zip(*imported_names(node), strict=True) if node.names else ((), ())
        targets = nodes.Tuple([nodes.Name(alias, "store") for alias in aliases], "store")
        return nodes.Assign(targets, _call(".from", node, nodes.Const(names))).set_lineno(node.lineno)


def _call(name: str, node: Inclusion, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node.template, name, [nodes.DerivedContextReference(), *arguments], [], None, None)


def _starts_with_line_break(statement: nodes.Node) -> bool:
    match statement:
        case nodes.Output(nodes=[nodes.TemplateData(data=text), *_]):
            return text.lstrip(" \t").startswith("\n")
    return False
