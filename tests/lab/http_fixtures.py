"""Fixtures for tests of drivers on HTTP. A conftest.py imports them."""

import json
import textwrap

import pytest

from tests.lab.http_server import Server


@pytest.fixture
def server():
    with Server() as started:
        yield started


@pytest.fixture
def run(direct, server):
    """Takes steps on `server`. Further keywords are the appliance's keys; its credentials become secrets."""

    def run(steps, *, on=server, job="", inputs=(), timeout=30, memory=None, **keys):
        keys = {"driver": "http", "host": on.host, "port": on.port} | keys
        keys.setdefault("transport", "https" if on.context else "http")
        for name in {"password", "token"} & set(keys):
            direct.secrets[name], keys[name] = keys[name], "{{ secrets.NAME }}".replace("NAME", name)
        head = {"version": 1, "timeout": timeout, "appliances": {"api": keys}}
        head["secrets"] = {name: f"env:{name.upper()}" for name in direct.secrets}
        lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in head.items())
        return direct(lines, job, "\nsteps:\n", textwrap.dedent(steps), inputs=inputs, memory=memory)

    return run
