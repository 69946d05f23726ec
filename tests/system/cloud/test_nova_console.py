"""`transport: nova_console`, on an FRR VM with no open port, through the real nova-serialproxy."""

import os
import re
from contextlib import closing
from pathlib import Path

import pytest

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.clouds.serial_consoles import ask_for_consoles
from bootstrapper._worker.transports import serial_proxy
from bootstrapper._worker.transports.nova_console import HeldLine
from tests.lab.openstack import control
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import job_resource
from tests.worker.transports.calls import read_until, soon

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(900)]

JOB = """
version: 1
timeout: 5m
inputs: {server: string, route: {default: ""}}
secrets: {admin: env:ADMIN}
appliances:
  router:
    driver: frr
    transport: nova_console
    server: "{{ inputs.server }}"
    username: admin
    password: "{{ secrets.admin }}"
"""
ROUTE = "name: route\nsteps: [{ensure: 'ip route {{ inputs.route }} blackhole'}, {save: true}]"
SHOW = """
steps: [{run: show running-config, capture: {all: "{{ reply.text }}"}}]
outputs: {all: "{{ captured.all }}"}
"""
ROUTES = {"first": "192.0.2.0/24", "second": "198.51.100.0/24"}
APPLIANCE = {
    "closed": {"type": "OS::Neutron::SecurityGroup"},
    "router": {
        "type": "OS::Nova::Server",
        "properties": {
            "image": "appliance-frr",
            "flavor": "worker",
            "networks": [{"network": "private"}],
            "security_groups": [{"get_resource": "closed"}],
        },
    },
}


def route_job(route, secret):
    inputs = {"server": {"get_resource": "router"}, "route": route}
    return job_resource(JOB, ROUTE, input_values=inputs, secrets={"admin": secret})


@pytest.mark.long
def test_two_jobs_of_a_stack_configure_a_server_at_its_console(tenant, cli):
    _, secret = tenant.store("admin")
    jobs = {name: route_job(route, secret) for name, route in ROUTES.items()}
    stack = tenant.stack(APPLIANCE | jobs, outputs={"server": {"value": {"get_resource": "router"}}})
    stack.ends("CREATE_COMPLETE", 600)
    server = stack.output("server")
    assert any("to leave the console" in event for name in jobs for event in stack.events(name))
    heats_own = [file.read_text() for file in Path(os.environ["LAB_DIR"], "logs").glob("heat*")]
    assert heats_own
    assert not re.search(r"wss?://\S+token=", "".join(heats_own))

    stack.update(APPLIANCE | {"first": jobs["first"]}).ends("UPDATE_COMPLETE", 300)

    # The command waits while someone else has the console.
    cli.environment["ADMIN"] = "admin"
    consoles = ask_for_consoles(Cloud(tenant.connection), [server])
    with closing(HeldLine(consoles.urls[server], consoles.trust)) as line:
        seat = line.take_seat(soon())
        seat.write(b"\n", soon())
        read_until(seat, b"login: ")
        running = cli.start("run", cli.write(JOB, SHOW), "-i", f"server={server}", "--json", "--verbose")
        assert any("someone else has it" in each for each in running.stderr)
    shown = cli.finish(running).succeeded().json["outputs"]["all"]
    assert (ROUTES["first"] in shown, ROUTES["second"] in shown) == (True, False)
    assert "token=" not in cli.everything_written()

    control.sql(f"UPDATE nova.console_auth_tokens SET expires = 0 WHERE instance_uuid = '{server}'")
    expired = serial_proxy.connect(consoles.urls[server], consoles.trust)
    with closing(expired), pytest.raises(serial_proxy.Refused):
        wait_until(expired.receive)

    tenant.connection.compute.delete_server(server)
    wait_until(lambda: server not in [each.id for each in tenant.servers()], 120, 0.5)
    assert f"there is no server {server}" in stack.delete().ends("DELETE_FAILED")
    stack.signal("first", {"on_delete_failure": "continue"})
    stack.delete().ends("DELETE_COMPLETE")
