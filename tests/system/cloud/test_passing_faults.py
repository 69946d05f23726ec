"""Each request fails once, in front of the real service. The `tenant` fixture checks what is left."""

import subprocess

import pytest

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.stores.barbican import Barbican
from bootstrapper._shared.protocol.portable import decode_grant
from bootstrapper._worker.exchanges.keystone import KeystoneClient
from tests.lab.openstack import control, faults
from tests.system.cloud.tenant import PROCESS, job_resource

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(600)]

STEPS = "- {run: 'key {{ secrets.a }}', capture: {c: 'token (.+)'}, actions: CREATE}"
EVERYWHERE = {"keystone", "barbican", "glance", "neutron", "nova-api"}


@pytest.fixture
def job(tenant, fake):
    """Its text, and the name under which it captures a secret."""
    name, _ = tenant.store("Fr0m-barbican")
    fake.on("key", "token Fr0m-the-appliance")
    head = f"secrets: {{a: 'barbican:{name}', c: {{from: 'barbican:{name}-c', captured: true}}}}"
    return fake.job(head=head), f"{name}-c"


def ever_made():
    """How many servers and parts of handovers there have been."""
    parts = "barbican.secrets WHERE name LIKE 'bootstrapper-%'"
    return [int(control.sql(f"SELECT COUNT(*) FROM {rows}")) for rows in ("nova.instances", parts)]


def failed_services(requests, *, by_worker):
    return {each.line.split()[0] for each in requests if each.failed and each.by_worker == by_worker}


@pytest.mark.parametrize(("status", "after"), [(429, False), (503, True)])
def test_a_stack_is_made_by_one_worker(tenant, fake, job, status, after):
    text, captured = job
    before = ever_made()
    with faults.injected(status, after=after) as requests:
        stack = tenant.stack({"job": job_resource(text, STEPS)})
        stack.ends("CREATE_COMPLETE", 300)
    assert failed_services(requests, by_worker=False) == EVERYWHERE
    assert failed_services(requests, by_worker=True) == {"keystone", "barbican", "heat-api-cfn"}
    assert fake.commands == ["key Fr0m-barbican"]
    assert tenant.stored(captured) == ["Fr0m-the-appliance"]
    assert ever_made() == [count + 1 for count in before]
    stack.delete().ends("DELETE_COMPLETE")


@pytest.mark.parametrize(("status", "after"), [(503, False), (429, True)])
def test_a_run_from_a_terminal_has_one_worker(tenant, cli, fake, job, status, after):
    text, captured = job
    before, rules = ever_made(), control.sql("SELECT id FROM keystone.access_rule")
    with faults.injected(status, after=after) as requests:
        on = ("--on", "openstack", "--image", PROCESS, "--network", "private")
        cli("run", cli.write(text, STEPS), *on).succeeded()
    assert failed_services(requests, by_worker=False) == EVERYWHERE
    assert failed_services(requests, by_worker=True) == {"keystone", "barbican"}
    assert fake.commands == ["key Fr0m-barbican"]
    assert tenant.stored(captured) == ["Fr0m-the-appliance"]
    assert ever_made() == [count + 1 for count in before]
    assert control.sql("SELECT id FROM keystone.access_rule") == rules


@pytest.mark.parametrize("call", ["placement GET /allocation_candidates", "neutron POST /v2.0/ports"])
@pytest.mark.long
def test_a_server_that_nova_gives_up_for_one_503_is_launched_again(tenant, fake, call):
    with faults.injected(503, only=call, callers="", once=True):
        stack = tenant.stack({"job": job_resource(fake.job(), "- {run: x, actions: CREATE}")})
        stack.ends("CREATE_COMPLETE", 300)
    named = f"display_name = 'bootstrapper-{stack.attributes('job')['run']}-1' AND deleted"
    cells = ("nova", "nova_cell0")
    assert (
        sum(int(control.sql(f"SELECT COUNT(*) FROM {cell}.instances WHERE {named}")) for cell in cells) == 2
    )
    assert fake.commands == ["x"]
    stack.delete().ends("DELETE_COMPLETE")


@pytest.mark.parametrize(("status", "after"), [(429, False), (503, True), (401, False)])
def test_an_upload_makes_one_whole_image(tenant, cli, status, after):
    disk, images = cli.folder / "disk", tenant.connection.image
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", disk, "1M"], check=True)
    with faults.injected(status, after=after, only="glance") as requests:
        made = cli("image", "upload", "disk", "--name", "flaky").succeeded().out.strip()
    assert f"glance PUT /v2/images/{made}/file" in [each.line for each in requests if each.failed]
    found = [(each.id, each.status, each.size) for each in images.images() if each.name.startswith("flaky")]
    images.delete_image(made)
    assert found == [(made, "active", disk.stat().st_size)]


def test_a_grant_whose_answers_are_lost_makes_one_credential_that_works(tenant, cli, fake):
    name, _ = tenant.store("Granted")
    count = "SELECT COUNT(*) FROM keystone.application_credential"
    before = int(control.sql(count))
    with faults.injected(503, after=True):
        printed = cli("grant", cli.write(fake.job(head=f"secrets: {{a: 'barbican:{name}'}}"), "- run: x"))
    assert int(control.sql(count)) == before + 1
    grant = decode_grant(printed.succeeded().out)
    _, url, content_type = grant.secrets["a"]
    with faults.injected(401, only="barbican"):
        read = KeystoneClient(grant.options).request("Barbican", "GET", url, headers={"Accept": content_type})
    assert read.body == b"Granted"


def test_a_login_waits_as_keystone_asks(tenant):
    with faults.injected(429, only="POST /v3/auth/tokens", retry_after=2) as requests:
        Cloud.of_operator(None).log_in()
    first, second = (each.at for each in requests if "POST" in each.line)
    assert second - first >= 2


def test_a_secret_whose_answers_are_lost_is_generated_once(tenant):
    barbican = Barbican(Cloud.of_operator(None))
    with faults.injected(503, after=True, only="barbican"):
        assert barbican.create("made-once", "value") == "value"
    assert tenant.stored("made-once") == ["value"]
    assert barbican.named("made-once.claim") == []
    barbican.write("made-once", None)


def test_a_rerun_whose_answers_are_lost_updates_the_stack_once(tenant, cli, fake):
    fake.on("x", "% No licence")
    stack = tenant.stack({"job": job_resource(fake.job(), "- {run: x, actions: CREATE}")})
    stack.ends("CREATE_FAILED")
    del fake.handlers["x"]
    with faults.injected(503, after=True, only="heat-api ") as requests:
        cli("rerun", f"{stack.name}/job", "--from-start").succeeded()
    assert [each.failed for each in requests if each.line.startswith("heat-api PATCH")] == [True]
    assert fake.commands == ["x", "x"]
    stack.delete().ends("DELETE_COMPLETE")
