import pytest


@pytest.fixture
def user(machine):
    return machine.user()
