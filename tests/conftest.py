import pytest

from tests.lab.command import Command
from tests.lab.direct import Direct
from tests.lab.fake_appliance import FakeAppliance
from tests.lab.fake_nova import FakeNova
from tests.lab.frr import Router
from tests.lab.in_process import InProcess
from tests.lab.machine import Machine
from tests.lab.network import isolated_network


@pytest.fixture
def cli(request, tmp_path):
    command = Command(tmp_path)
    if request.node.get_closest_marker("in_process"):
        command = InProcess(tmp_path, *map(request.getfixturevalue, ("monkeypatch", "capsys")))
    with command:
        yield command


@pytest.fixture
def direct(tmp_path):
    return Direct(tmp_path)


@pytest.fixture
def fake():
    with FakeAppliance() as appliance:
        yield appliance


@pytest.fixture
def router(cli):
    """A real FRR, fresh for the test, with its passwords in the command's environment."""
    with isolated_network(), Router() as started:
        cli.environment |= {
            "ROUTER_PASSWORD": started.password,
            "VTY_PASSWORD": started.vty_password,
            "ENABLE_PASSWORD": started.enable_password,
        }
        yield started


@pytest.fixture
def nova(tmp_path):
    with FakeNova(tmp_path) as started:
        yield started


@pytest.fixture(scope="module")
def machine():
    with isolated_network(), Machine() as started:
        yield started


@pytest.fixture(scope="module")
def sshd(machine):
    return machine.sshd()
