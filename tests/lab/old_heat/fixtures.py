"""In place of tests/conftest.py, which imports the worker."""

import os
import sys

import pytest

from tests.lab.fake_appliance import FakeAppliance
from tests.lab.fake_nova import FakeNova


@pytest.fixture
def fake(monkeypatch):
    """Its worker runs on a later Python, as it does in its image."""
    monkeypatch.setattr(sys, "executable", os.environ["WORKER_PYTHON"])
    with FakeAppliance() as appliance:
        yield appliance


@pytest.fixture
def nova(tmp_path):
    with FakeNova(tmp_path) as started:
        yield started
