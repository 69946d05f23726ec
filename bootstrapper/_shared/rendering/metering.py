"""Rewrites a template's tree, so that its loops and new values are charged to the budget."""

import json
from collections.abc import Callable
from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.rendering import filters
from bootstrapper._shared.rendering.methods import CHANGING
from bootstrapper._shared.rendering.sandbox import CALLED, ENVIRONMENT
from bootstrapper._shared.rendering.uses import INCLUSIONS

_STATEMENTS = (
    *(nodes.Output, nodes.For, nodes.Break, nodes.Continue, nodes.If),
    *(nodes.Assign, nodes.With, nodes.ExprStmt, nodes.Macro, *INCLUSIONS),
)
_COSTLY = (nodes.List, nodes.Tuple, nodes.Dict, nodes.Compare, nodes.Test, nodes.Filter, nodes.Call)


class SizeCounter(NodeTransformer):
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
            node.node.attr += CALLED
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
        filters.check_name("filter", node.name, ENVIRONMENT.filters, node.lineno)
    if isinstance(node, nodes.Test):
        filters.check_name("test", node.name, ENVIRONMENT.tests, node.lineno)
    if isinstance(node, nodes.Getattr) and node.attr.startswith("__") and node.attr not in CHANGING:
        raise Mistake(f"a template cannot reach '{node.attr}'", line=node.lineno)


def _filtered_by(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)
