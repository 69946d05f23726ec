"""Rewrites the body of `{% set NAME %}` and of `{% filter %}` as a macro, whose values are quoted later."""

from itertools import count

from jinja2 import nodes
from jinja2.visitor import NodeTransformer


class BlockRewriter(NodeTransformer):
    def __init__(self) -> None:
        self._numbers = count()

    def visit_AssignBlock(self, node: nodes.AssignBlock) -> list[nodes.Node]:
        macro, text = self._as_macro(node)
        return [macro, nodes.Assign(node.target, text).set_lineno(node.lineno)]

    def visit_FilterBlock(self, node: nodes.FilterBlock) -> list[nodes.Node]:
        macro, text = self._as_macro(node)
        return [macro, nodes.Output([text]).set_lineno(node.lineno)]

    def _as_macro(self, block: nodes.AssignBlock | nodes.FilterBlock) -> tuple[nodes.Node, nodes.Expr]:
        """The macro, and the expression that gives the block's text."""
        self.generic_visit(block)
        name = f"_block_{next(self._numbers)}"
        macro = nodes.Macro(name, [], [], block.body).set_lineno(block.lineno)
        call = nodes.Call(nodes.Name(name, "load"), [], [], None, None)
        if block.filter is None:
            return macro, call
        first = block.filter
        while isinstance(first.node, nodes.Filter):
            first = first.node
        first.node = call
        return macro, block.filter
