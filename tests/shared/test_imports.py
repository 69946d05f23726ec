"""What the source imports, at any depth of a function and under TYPE_CHECKING too."""

import ast
import graphlib
import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.lab.parts import CHECKOUT

# The plugin is installed into Heat's environment, which has these.
HEATS_OWN = {"heat", "keystoneclient", "oslo_config"}


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_third_party_module_that_the_source_imports_is_declared():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    declared = {canonicalize_name(Requirement(each).name) for group in groups for each in group}
    allowed = {"bootstrapper", *HEATS_OWN, *sys.stdlib_module_names}
    for module, distributions in packages_distributions().items():
        if declared.intersection(map(canonicalize_name, distributions)):
            allowed.add(module)
    files = [file for folder in ("bootstrapper", "drivers") for file in (CHECKOUT / folder).rglob("*.py")]
    imported = {module: file for file in files for module in imported_by(file)}
    assert "msgspec" in imported
    assert {module: file for module, file in imported.items() if module not in allowed} == {}


def test_no_shared_module_is_in_an_import_cycle():
    graph = grimp.build_graph("bootstrapper", cache_dir=None)
    modules = graph.find_descendants("bootstrapper._shared")
    imports = {module: graph.find_modules_directly_imported_by(module) for module in modules}
    graphlib.TopologicalSorter(imports).prepare()
