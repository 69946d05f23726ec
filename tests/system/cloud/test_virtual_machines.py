"""A worker VM configures an appliance VM, under libvirt and OVN, through the stock `openstack` client."""

import json
import subprocess
from contextlib import contextmanager

import paramiko
import pytest

from bootstrapper._shared.paths import shipped
from tests.lab.openstack import control
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import Stack

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(900)]

TEMPLATE = shipped("templates") / "heat/router-vm.yaml"
PEER = "neighbor 198.51.100.1 remote-as 65001"
# The worker has to boot within it, beside the appliance and another lab.
CLOSED_SECONDS = 90


def openstack(*arguments):
    return subprocess.run(["openstack", *map(str, arguments)], capture_output=True, text=True)


def apply(verb, stack, *options, **parameters):
    """Whether the stack's operation has succeeded."""
    given = [word for name, value in parameters.items() for word in ("--parameter", f"{name}={value}")]
    return openstack("stack", verb, "--wait", "-t", TEMPLATE, *options, *given, stack.name).returncode == 0


@pytest.fixture
def stack(tenant):
    stack = Stack(tenant)
    yield stack
    assert openstack("stack", "delete", "--yes", "--wait", stack.name).returncode == 0


@pytest.fixture
def password_secret(tenant):
    return tenant.store("admin")[0]


@contextmanager
def way_in(tenant, appliance):
    """A floating address at which the test itself can log in."""
    network = tenant.connection.network
    [port] = network.ports(device_id=appliance.id)
    ssh = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "direction": "ingress"}
    network.create_security_group_rule(security_group_id=port.security_group_ids[0], **ssh)
    floating = network.create_ip(floating_network_id=network.find_network("public").id, port_id=port.id)
    try:
        yield floating.floating_ip_address
    finally:
        network.delete_ip(floating)


def running_configuration(address):
    wait_until(lambda: subprocess.run(["ssh-keyscan", address], capture_output=True).stdout, 240, 1)
    with paramiko.SSHClient() as ssh:
        ssh.set_missing_host_key_policy(paramiko.AutoAddPolicy)
        ssh.connect(address, username="admin", password="admin", allow_agent=False, look_for_keys=False)
        return ssh.exec_command("show running-config")[1].read().decode()


def last_worker():
    """Nova keeps the row of a server that it has deleted."""
    columns = "uuid, COALESCE(config_drive, '') AS drive, deleted"
    row = control.sql(f"SELECT {columns} FROM nova.instances ORDER BY id DESC LIMIT 1")
    server, config_drive, deleted = row.rstrip("\n").split("\t")
    assert deleted != "0"
    return server, config_drive


def test_a_closed_security_group_is_unreachable_and_an_open_one_gets_configured(
    tenant, stack, password_secret, tmp_path
):
    closed = tmp_path / "closed.yaml"
    closed.write_text(json.dumps({"resource_registry": {"OS::Neutron::SecurityGroupRule": "OS::Heat::None"}}))
    assert not apply("create", stack, "-e", closed, password_secret=password_secret, timeout=CLOSED_SECONDS)
    assert ": unreachable: " in stack.show()["stack_status_reason"]
    [appliance] = tenant.servers()
    assert set(tenant.leftovers()) == {"servers", "ports"}
    assert len(tenant.leftovers()["ports"].split()) == 1

    asked = control.log("nova-metadata").count('/user_data HTTP/1.1" 200')
    assert apply("update", stack, password_secret=password_secret), stack.show()["stack_status_reason"]
    assert [server.id for server in tenant.servers()] == [appliance.id]
    assert last_worker()[1] == ""
    assert control.log("nova-metadata").count('/user_data HTTP/1.1" 200') == asked + 1
    with way_in(tenant, appliance) as address:
        running = running_configuration(address)
        assert PEER in running
        assert f"frr version {stack.output('release')}" in running
        assert openstack("server", "reboot", "--hard", "--wait", appliance.id).returncode == 0
        assert PEER in running_configuration(address)


def test_the_same_stack_passes_at_the_console_with_no_port_open(tenant, stack, password_secret):
    is_created = apply("create", stack, password_secret=password_secret, transport="nova_console")
    assert is_created, stack.show()["stack_status_reason"]
    [appliance] = tenant.servers()
    [port] = tenant.connection.network.ports(device_id=appliance.id)
    [group] = port.security_group_ids
    rules = tenant.connection.network.security_group_rules(security_group_id=group)
    assert {rule.direction for rule in rules} == {"egress"}
    with way_in(tenant, appliance) as address:
        assert PEER in running_configuration(address)
