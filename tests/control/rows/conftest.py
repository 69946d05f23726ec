import logging

import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def notices(caplog, monkeypatch):
    """The command takes this logger for itself, in whichever test runs it first."""
    log = logging.getLogger("bootstrapper")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)
    caplog.set_level(logging.INFO, "bootstrapper")
    return caplog
