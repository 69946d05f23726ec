"""The stacks in templates/heat, launched with the `openstack` command, on the real image."""

import json
import subprocess

import paramiko
import pytest

from bootstrapper._shared.paths import shipped
from tests.lab.openstack import layout
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS, Stack

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]

TEMPLATES = shipped("templates")


def launch(tenant, template, *options, **parameters):
    stack = Stack(tenant)
    given = [word for name, value in parameters.items() for word in ("--parameter", f"{name}={value}")]
    command = ["openstack", "stack", "create", "-f", "json", "-t", TEMPLATES / "heat" / template, *options]
    stack.path += "/" + json.loads(subprocess.check_output([*command, *given, stack.name]))["id"]
    stack.ends("CREATE_COMPLETE", timeout=300)
    return stack


def test_edge_router(tenant, router, address):
    name, _ = tenant.store(router.password)
    stack = launch(tenant, "edge-router.yaml", address=address, port=2222, password_secret=name)
    assert stack.output("release") in router.vtysh("show version")
    assert "neighbor 198.51.100.1 remote-as 65001" in router.saved()
    stack.delete().ends("DELETE_COMPLETE")
    assert "router bgp" not in router.saved()


@pytest.mark.long
def test_edge_router_portable(tenant, cli, router, address):
    name, _ = tenant.store(router.password)
    granted = cli(
        "grant", TEMPLATES / "jobs/edge-router-portable.yaml", "--secret", f"admin=barbican:{name}"
    ).succeeded()
    environment = ("-e", TEMPLATES / "heat/portable.env.yaml")
    stack = launch(
        tenant, "edge-router-portable.yaml", *environment, address=address, port=2222, credential=granted.out
    )
    assert stack.output("release") in router.vtysh("show version")
    assert "neighbor 198.51.100.1 remote-as 65001" in router.saved()
    wait_until(lambda: not tenant.servers(), 60, 0.5)
    stack.delete().ends("DELETE_COMPLETE")


@pytest.mark.long
def test_service_vm(tenant, address):
    """The appliance is a process guest, which is rebuilt sooner than a machine."""
    stack = launch(tenant, "service-vm.yaml", appliance_image=PROCESS, address=address)

    def host_key():
        with paramiko.Transport((address, 2022)) as ssh:
            ssh.connect(username="admin", password=tenant.payload(stack.output("password")))
            assert ssh.is_authenticated()
            return ssh.get_remote_server_key()

    assert stack.output("hostname") == "edge1"
    first = host_key()
    # Nova rebuilds the server, which then has its factory password again.
    stack.change_parameters(appliance_image="other-process", image=PROCESS).ends("UPDATE_COMPLETE", 300)
    assert host_key() != first
    stack.delete().ends("DELETE_COMPLETE")


def test_the_plugin_loads_in_heats_environment_without_the_workers_libraries(address):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['paramiko', 'hvac', 'pycdlib'])); "
        "from bootstrapper.heat import resource_mapping; print(*resource_mapping())"
    )
    assert (
        subprocess.check_output([layout.VENV / "bin/python", "-c", script])
        == b"Bootstrapper::Job Bootstrapper::Deployment\n"
    )
