"""The list of netmiko's device types, and the worker's last word on a type."""

import subprocess
import sys
from importlib.metadata import version

import pytest
from netmiko.ssh_dispatcher import CLASS_MAPPER

from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.netmiko import device_types
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.paths import shipped
from tests.lab.network import isolated_network


@pytest.fixture
def list_of_older_netmiko(monkeypatch):
    monkeypatch.setattr(device_types, "listed", lambda: ("1.0.0", frozenset(["linux"])))


def test_the_list_is_that_of_the_installed_netmiko():
    expected = (version("netmiko"), set(CLASS_MAPPER))
    assert device_types.listed() == expected, "run .venv/bin/python scripts/list_device_types.py"


def test_the_control_side_checks_a_type_without_importing_netmiko():
    code = f"""
import sys
from bootstrapper.__main__ import main
sys.argv[1:] = ["validate", {str(shipped("templates") / "jobs/netmiko-router.yaml")!r}]
try:
    main()
finally:
    assert "bootstrapper._shared.drivers.netmiko.device_types" in sys.modules
    assert not {{"netmiko", "paramiko"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_misspelt_type_is_refused_before_the_launch():
    with pytest.raises(Mistake, match="did you mean 'cisco_ios'"):
        find_driver("netmiko:cisco_isos", {})


def test_a_type_that_only_the_installed_netmiko_knows_is_usable(list_of_older_netmiko):
    assert find_driver("netmiko:cisco_ios", {}).spec.device_type == "cisco_ios"


def test_the_worker_names_a_likely_type_if_the_control_side_could_not(list_of_older_netmiko, direct):
    direct.secrets["admin"] = "password"
    job = """
        version: 1
        secrets: {admin: "env:ADMIN"}
        appliances:
          box: {driver: "netmiko:cisco_isos", host: 127.0.0.1, username: u, password: "{{ secrets.admin }}"}
        steps: [run: x]
    """
    with isolated_network():
        done = direct(job)
    assert "did you mean 'cisco_ios'" in done.failed("invalid_job")
    assert done.events
