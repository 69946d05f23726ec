import pytest


@pytest.fixture
def user(cli, machine):
    user = machine.user()
    cli.environment["HOST_PASSWORD"] = user.password
    return user
