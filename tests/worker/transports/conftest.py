import pytest

from tests.lab.machine import Machine
from tests.lab.network import isolated_network


@pytest.fixture(scope="module")
def machine():
    with isolated_network(), Machine() as started:
        yield started


@pytest.fixture(scope="module")
def sshd(machine):
    return machine.sshd()


@pytest.fixture
def user(machine):
    return machine.user()
