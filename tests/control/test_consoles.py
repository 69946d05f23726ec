"""Which consoles a run needs, and what is said when Nova has none. Nova's API is a fake."""

import json

import pytest

from bootstrapper._control.consoles import MOST_CONSOLES, consoles_for, servers_of
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.portable import check_portable
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.preflight.check import check_job
from bootstrapper._shared.protocol.order import Fleet, Row, Work

SERVER = "5f0c1b9e-7a52-4c0d-9d55-3f6f0a1c2b3d"
CONSOLE = {"driver": "frr", "transport": "nova_console", "server": "{{ inputs.server }}"}


def job_with(steps=({"run": "show version"},), others=None, **keys):
    box = {key: value for key, value in (CONSOLE | keys).items() if value is not None}
    inputs = {"server": "string", "hidden": {"secret": True}}
    appliances = {"box": box, **(others or {})}
    return load_job(json.dumps({"version": 1, "inputs": inputs, "appliances": appliances, "steps": steps}))


def work_for(*servers, action=Action.CREATE):
    rows = [Row(number, server, {"server": server}) for number, server in enumerate(servers, 1)]
    return Work("", action, fleet=Fleet(rows, 1, 60))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"host": "192.0.2.1"}, "'host' does not go with"),
        ({"port": 23}, "'port' does not go with"),
        ({"jump_host": "bastion"}, "'jump_host' does not go with"),
        ({"command": "true"}, "'command' go together"),
        ({"server": None}, "'server' go together"),
        ({"transport": None}, "'server' go together"),
        ({"transport": "{{ inputs.server }}"}, "'server' go together"),
        ({"server": "edge-1"}, "expected a server's id"),
        ({"server": ""}, "expected a server's id"),
        ({"server": "{{ inputs.server | lower }}"}, "no other template"),
        ({"server": "{{ captured.id }}"}, "no other template"),
        ({"server": "{{ inputs.sever }}"}, "did you mean 'server'"),
        ({"server": "{{ inputs.hidden }}"}, "no secret"),
        ({"driver": "http"}, "unknown transport 'nova_console'"),
        ({"steps": [{"run": "x", "reconnect": {"host": "192.0.2.1"}}]}, "no address to 'reconnect' to"),
    ],
)
def test_a_job_that_cannot_reach_a_console_is_refused(keys, words):
    with pytest.raises(Mistake, match=words):
        check_job(job_with(**keys), {})


def test_a_portable_job_has_no_console():
    job = load_job(
        json.dumps(
            {"version": 1, "appliances": {"box": CONSOLE | {"server": SERVER}}, "steps": [{"run": "x"}]}
        )
    )
    with pytest.raises(Mistake, match="PortableJob cannot ask Nova"):
        check_portable(job)


def test_only_the_consoles_of_the_actions_steps_are_held():
    job = job_with()
    assert servers_of(job, work_for(SERVER.upper(), SERVER)) == [SERVER]
    assert servers_of(job, work_for(SERVER, action=Action.DELETE)) == []
    with pytest.raises(Mistake, match="expected a server's id"):
        servers_of(job, work_for("../flavors"))
    with pytest.raises(Mistake, match="one run holds 200 consoles"):
        servers_of(job, work_for(*(f"{SERVER[:-3]}{n:03}" for n in range(MOST_CONSOLES + 1))))


def test_each_console_that_cannot_be_had_has_its_reason(nova):
    expected = {
        SERVER: (Kind.UNREACHABLE, "there is no server"),
        nova.add_server(errors=[404]): (Kind.UNREACHABLE, "there is no server"),
        nova.add_server(statuses=["SHUTOFF"]): (Kind.UNREACHABLE, "is SHUTOFF"),
        nova.add_server(statuses=["BUILD"]): (Kind.UNREACHABLE, "has not finished starting"),
        nova.add_server(errors=[400]): (Kind.INCOMPATIBLE, "[serial_console] must be enabled"),
        nova.add_server(errors=[501]): (Kind.INCOMPATIBLE, "has no serial console"),
        nova.add_server(errors=[403]): (Kind.LAUNCH_FAILED, "cannot ask for the console"),
    }
    good = nova.add_server()
    consoles = consoles_for(job_with(), work_for(good, *expected), nova.cloud)
    assert consoles.urls == {good: f"{nova.base_url}?token={nova.tokens[0]}"}
    assert nova.tokens[0] not in repr(consoles)
    for server, (kind, words) in expected.items():
        found, reason = consoles.refusals[server]
        assert (found, words in reason, server in reason) == (kind, True, True), reason


def test_a_proxy_with_tls_is_trusted_as_the_cloud_is(nova):
    work, cloud = work_for(nova.add_server()), lambda: nova.cloud(verify=False)
    assert consoles_for(job_with(), work, cloud).trust == {}
    nova.base_url = "wss://127.0.0.1:1/"
    assert consoles_for(job_with(), work, cloud).trust == {"insecure": "true"}


def test_no_worker_is_launched_unless_it_has_an_appliance_to_reach(nova):
    with pytest.raises(Failure, match=f"there is no server {SERVER}"):
        consoles_for(job_with(), work_for(SERVER), nova.cloud)
    steps = [{"appliance": name, "run": "show version"} for name in ("box", "peer")]
    job = job_with(steps, {"peer": {"driver": "frr", "host": "127.0.0.1"}})
    assert list(consoles_for(job, work_for(SERVER), nova.cloud).refusals) == [SERVER]
