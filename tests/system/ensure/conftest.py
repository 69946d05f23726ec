import pytest

from tests.system.ensure.sites import Lab, started


@pytest.fixture
def site(request, cli, direct):
    """FRR, unless the test names another kind."""
    with started(getattr(request, "param", "frr")) as site:
        direct.secrets["login"] = cli.environment["LOGIN"] = site.password
        yield site


@pytest.fixture
def lab(site, direct):
    return Lab(site, direct)
