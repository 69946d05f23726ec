"""These tests run inside the OpenStack lab, one at a time: make test-cloud"""

import os
import threading
from collections import Counter

import pytest

from tests.lab import parts
from tests.lab.fake_appliance import FakeAppliance
from tests.lab.frr import Router
from tests.system.cloud.tenant import Tenant


@pytest.fixture(scope="session")
def address():
    return os.environ.get("LAB_ADDRESS") or parts.missing("needs the OpenStack lab: make test-cloud")


@pytest.fixture(scope="session")
def shared_tenant(address):
    return Tenant()


@pytest.fixture
def tenant(shared_tenant):
    """Every test also shows that it leaves no server, port, user, credential, copy or ACL entry."""
    before = shared_tenant.leftovers()
    yield shared_tenant
    # Pytest shows this if the test fails.
    for server in shared_tenant.servers():
        print(shared_tenant.describe(server))
    # Something of an earlier test's may have gone meanwhile: Nova hides a server before it deletes its row.
    for what, rows in shared_tenant.leftovers().items():
        assert not Counter(rows.splitlines()) - Counter(before.get(what, "").splitlines()), what


@pytest.fixture
def fake(address):
    with FakeAppliance(address) as appliance:
        yield appliance


@pytest.fixture
def release(fake):
    """The command `slow` is answered once this is set."""
    event = threading.Event()
    fake.on("slow", lambda line: event.wait(300))
    yield event
    event.set()


@pytest.fixture
def router(address):
    with Router(address) as started:
        yield started
