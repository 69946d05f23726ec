"""Runs under Python 3.10, beside the tests of `tests/control/heat`. tests/test_packaging.py starts it."""

import ast
import importlib
import os
import re
import sys
from pathlib import Path

import pytest
from heat.common import context, exception
from heat.engine import resources, stack, template
from oslo_config import cfg

from bootstrapper._shared.errors import Kind

# With those that are imported only inside a function.
MODULES = os.environ["PLUGIN_MODULES"].split()
JOB = """\
version: 1
inputs: {vlan: number}
appliances: {box: {driver: frr, host: 127.0.0.1, username: u}}
steps: [{run: x}]
"""


def test_it_is_the_installed_package_on_the_oldest_python():
    assert sys.version_info[:2] == (3, 10)
    assert Path(sys.modules["bootstrapper"].__file__).is_relative_to(sys.prefix)


@pytest.mark.parametrize("name", MODULES)
def test_every_import_works_and_every_pattern_compiles(name):
    module = importlib.import_module(name)
    for node in ast.walk(ast.parse(Path(module.__file__).read_text())):
        match node:
            case ast.Import() | ast.ImportFrom():
                exec(ast.unparse(node), {})
            case ast.Call(ast.Attribute(ast.Name("re"), method), [ast.Constant(pattern), *_]):
                if method != "escape":
                    re.compile(pattern)
            case ast.Attribute(ast.Name(library), attribute) if library in sys.stdlib_module_names:
                if library in sys.modules and vars(module).get(library) is sys.modules[library]:
                    assert hasattr(sys.modules[library], attribute), f"{library}.{attribute}"


def test_an_enum_is_printed_as_its_value():
    assert (str(Kind.BUSY), f"{Kind.BUSY:>5}", "%s" % Kind.BUSY) == ("busy", " busy", "busy")  # noqa: UP031


def test_heat_loads_the_plugin_and_validates_with_it(tmp_path):
    (tmp_path / "bootstrapper_job.py").write_text("from bootstrapper.heat import resource_mapping\n")
    cfg.CONF([], project="heat", default_config_files=[], default_config_dirs=[])
    cfg.CONF.set_override("plugin_dirs", [str(tmp_path)])
    resources.initialise()

    def validate(**properties):
        job = {"type": "Bootstrapper::Job", "properties": {"job": JOB, **properties}}
        parsed = template.Template({"heat_template_version": "2018-08-31", "resources": {"job": job}})
        # As for a nested stack, which needs neither Heat's database nor a cloud.
        stack.Stack(context.get_admin_context(), "edge", parsed, strict_validate=False).validate()

    validate(input_values={"vlan": 1})
    with pytest.raises(exception.StackValidationFailed, match="did you mean 'vlan'"):
        validate(input_values={"vlam": 1})

    appliance = {"host": "192.0.2.1", "username": "admin", "password": "in clear"}
    deployment = {"type": "Bootstrapper::Deployment", "properties": {"config": "c", "appliance": appliance}}
    parsed = template.Template({"heat_template_version": "2018-08-31", "resources": {"it": deployment}})
    with pytest.raises(exception.StackValidationFailed, match="'password' must be a Barbican secret"):
        stack.Stack(context.get_admin_context(), "web", parsed, strict_validate=False).validate()
