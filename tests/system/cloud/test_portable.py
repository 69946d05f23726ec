"""Bootstrapper::PortableJob, which uses stock resource types alone."""

import pytest

from bootstrapper._shared.protocol.portable import decode_grant
from tests.lab.openstack import control
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import Stack, job_resource
from tests.system.cloud.thief import call, log_in

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]


def portable(*job, **properties):
    return {"job": job_resource(*job, kind="Bootstrapper::PortableJob", **properties)}


def settle(tenant):
    """The worker goes just after the stack's operation has ended."""
    busy = "SELECT name FROM heat.stack WHERE status = 'IN_PROGRESS'"
    wait_until(lambda: not tenant.servers() and not control.sql(busy), 90, 0.5)


@pytest.fixture
def trust(cli, fake):
    """A grant for a job with no secrets, which carries only the lab's CA."""
    return cli("grant", cli.write(fake.job(), "- run: x")).succeeded().out


def test_it_creates_updates_and_runs_nothing_for_an_unrelated_update(tenant, cli, fake):
    name, _ = tenant.store("Portable-s3cret")
    _, other = tenant.store("another")
    fake.on("make", "id 7")
    head = (
        f"inputs: {{n: number}}\nsecrets: {{s: 'barbican:{name}'}}\noutputs: {{id: '{{{{ captured.id }}}}'}}"
    )
    steps = """\
        - {run: "make {{ secrets.s }} 100%index% 'ORDER' $(x)", capture: {id: '\\d+'}, actions: CREATE}
        - run: "{{ action }} {{ previous.n }} {{ inputs.n }} {{ captured.id }}"
    """
    job = fake.job(head=head), steps
    credential = cli("grant", cli.write(*job)).succeeded().out
    outputs = {"id": {"value": {"get_attr": ["job", "outputs", "id"]}}}

    stack = tenant.stack(portable(*job, credential=credential, input_values={"n": 1}), outputs=outputs)
    stack.ends("CREATE_COMPLETE")
    assert fake.commands == ["make Portable-s3cret 100%index% 'ORDER' $(x)", "CREATE 1 1 7"]
    assert stack.output("id") == "7"
    settle(tenant)

    unrelated = {"other": {"type": "OS::Heat::None"}}
    stack.update(portable(*job, credential=credential, input_values={"n": 1}) | unrelated, outputs=outputs)
    stack.ends("UPDATE_COMPLETE")
    settle(tenant)
    assert len(fake.commands) == 2

    stack.update(portable(*job, credential=credential, input_values={"n": 2}), outputs=outputs)
    stack.ends("UPDATE_COMPLETE")
    assert (fake.commands[2:], stack.output("id")) == (["UPDATE 1 2 7"], "7")
    settle(tenant)
    assert "Portable-s3cret" not in control.dump_database("heat")
    stack.delete().ends("DELETE_COMPLETE")

    granted = decode_grant(credential)
    token = log_in(granted.options).headers["X-Subject-Token"]
    assert [call("GET", url, token).status_code for url in (granted.secrets["s"][1], f"{other}/payload")] == [
        200,
        401,
    ]


@pytest.mark.long
def test_it_refuses_what_it_cannot_honour_and_names_a_failure(tenant, fake, trust):
    with pytest.raises(AssertionError, match="CREATE and UPDATE only"):
        Stack(tenant).create(portable(fake.job(), "- run: x", actions=["CREATE", "DELETE"]))
    fake.on("bad", "% No")
    jobs = {
        "cannot run DELETE": (fake.job(), "- run: x\n- {run: y, actions: DELETE}"),
        "does not cover secret 's'": (fake.job(head="secrets: {s: 'barbican:s'}"), "- run: x"),
        "`bad` was rejected": (fake.job(), "- run: bad"),
    }
    stacks = {words: tenant.stack(portable(*job, credential=trust)) for words, job in jobs.items()}
    for words, stack in stacks.items():
        assert words in stack.ends("CREATE_FAILED")
    assert fake.commands == ["bad"]
    settle(tenant)
    for stack in stacks.values():
        stack.delete().ends("DELETE_COMPLETE")


@pytest.mark.long
def test_after_a_timeout_the_worker_is_powered_off_and_reap_deletes_it(tenant, cli, fake, trust):
    fake.on("slow", lambda line: line.hang())
    stack = tenant.stack(portable(fake.job(), "- run: slow", credential=trust, timeout=15))
    wait_until(lambda: fake.commands, 60)
    server = tenant.worker()
    with control.stopped("heat-api-cfn"):
        assert "0 of 1 received" in stack.ends("CREATE_FAILED")
    assert tenant.connection.compute.get_server(server).status == "SHUTOFF"
    wait_until(lambda: cli("reap", "--on", "openstack", "--json").json, 60, 3)
    settle(tenant)
    stack.delete().ends("DELETE_COMPLETE")
