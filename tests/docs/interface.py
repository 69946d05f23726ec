"""What the product offers, for pages to be held to: its commands, make's targets, and Heat's schemas."""

import ast
import re
from functools import cache

import click

from bootstrapper._control.cli.commands import bootstrapper
from tests.lab.parts import CHECKOUT


def find_command(words):
    command, context = bootstrapper, click.Context(bootstrapper)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name, *words = words
        command = command.get_command(context, name)
        assert command, f"there is no command {name}"
    return command, words


def check_make(words):
    makefile = (CHECKOUT / "Makefile").read_text()
    for word in words:
        name, is_variable, _ = word.partition("=")
        readers = makefile + (CHECKOUT / "tests/bench/__main__.py").read_text()
        assert re.search(rf"\b{name}\b", readers) if is_variable else f"\n{name}:" in makefile, word


@cache
def heat_schema():
    """The names in the plugin's schemas, read from their source, which only Heat can import."""
    module = ast.parse((CHECKOUT / "bootstrapper/_control/heat/schema.py").read_text())
    values = {each.targets[0].id: each.value for each in module.body if isinstance(each, ast.Assign)}
    names = {name: {key.value for key in values[name].keys} for name in ("PROPERTIES", "_NETWORK")}
    own = {key.value for key in values["DEPLOYMENT_PROPERTIES"].keys if key}
    shared = {node.value for node in ast.walk(values["_FOR_THE_LAUNCH"]) if isinstance(node, ast.Constant)}
    names["DEPLOYMENT_PROPERTIES"] = own | shared
    return names | {"ATTRIBUTES": {row.elts[0].value for row in values["ATTRIBUTES"].generators[0].iter.elts}}
