import logging

import pytest

from tests.control.watch.fake_world import FakeWorld
from tests.lab.fake_hooks import FakeHooks
from tests.lab.moto import MotoServer
from tests.lab.scaling_group import Group


@pytest.fixture
def world(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("BOOTSTRAPPER_HOME", str(tmp_path))
    world = FakeWorld(tmp_path / "watch/w")
    caplog.set_level(logging.INFO, "bootstrapper")
    monkeypatch.setattr(logging.getLogger("bootstrapper"), "handlers", [world])
    return world


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    with MotoServer(tmp_path_factory.mktemp("moto")) as server:
        yield server


@pytest.fixture
def hooks(moto):
    with FakeHooks(moto) as hooks:
        yield hooks


@pytest.fixture
def group(moto, hooks):
    return Group(moto, hooks)
