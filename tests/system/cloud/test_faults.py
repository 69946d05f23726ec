"""Things die in mid-run. The `tenant` fixture checks that each test leaves nothing behind."""

import base64

import pytest

from tests.lab.openstack import control
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS, job_resource

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]

STEPS = "- config: first\n- config: slow\n- {run: undo, actions: DELETE}"


@pytest.fixture
def stalled(tenant, fake, release):
    def start(**properties):
        stack = tenant.stack({"job": job_resource(fake.job(), STEPS, **properties)})
        wait_until(lambda: "slow" in fake.commands, 60)
        return stack

    return start


@pytest.mark.long
@pytest.mark.parametrize(
    ("frozen", "sign"),
    [("barbican", "users"), ("nova-scheduler", "build requests")],
    ids=["before", "during"],
)
def test_the_engine_is_killed_around_the_servers_creation(tenant, fake, frozen, sign):
    reached = {
        "users": lambda: "signaller" in str(tenant.leftovers().get("users")),
        "build requests": lambda: control.sql("SELECT id FROM nova_api.build_requests"),
    }
    with control.paused(frozen):
        stack = tenant.stack({"job": job_resource(fake.job(), STEPS)})
        wait_until(reached[sign], 60, 0.2)
        control.kill("heat-engine")
    control.start("heat-engine")
    stack.delete().ends("DELETE_COMPLETE")
    # DELETE runs only if a step has begun, which takes a worker.
    assert fake.commands[-1:] in ([[]] if frozen == "barbican" else [[], ["undo"]])


def test_the_engine_is_killed_in_mid_run_and_an_update_takes_the_same_workers_result(
    tenant, fake, stalled, release
):
    stack = stalled()
    control.restart("heat-engine")
    release.set()
    wait_until(lambda: "all steps are taken" in stack.events("job"), 60, 0.5)
    stack.update({"job": job_resource(fake.job(), STEPS)}).ends("UPDATE_COMPLETE")
    assert fake.commands == ["first", "slow"]
    stack.delete().ends("DELETE_COMPLETE")


@pytest.mark.long
def test_reap_alone_removes_an_expired_worker_of_a_stuck_stack_and_no_other_server(
    tenant, fake, cli, release
):
    compute = tenant.connection.compute
    stranger = compute.create_server(
        name="bootstrapper-000000000000-1",
        image_id=tenant.connection.image.find_image(PROCESS).id,
        flavor_id=compute.find_flavor("worker").id,
        networks="none",
        metadata={"bootstrapper:seconds": "0"},
        user_data=base64.b64encode(b"#!/bin/sh\n").decode(),
    )
    jobs = {"short": job_resource(fake.job(), STEPS, timeout=20), "long": job_resource(fake.job(), STEPS)}
    stack = tenant.stack(jobs)
    wait_until(lambda: fake.commands.count("slow") == 2, 60)
    control.restart("heat-engine")
    everything = {server.name for server in tenant.servers()}
    assert cli("reap", "--on", "openstack", "--json").succeeded().json == []

    [expired] = wait_until(lambda: cli("reap", "--on", "openstack", "--dry-run", "--json").json, 90, 3)
    assert stack.attributes("short")["run"] in expired
    assert {server.name for server in tenant.servers()} == everything
    assert cli("reap", "--on", "openstack").succeeded().out == f"reaped {expired}\n"
    wait_until(lambda: {server.name for server in tenant.servers()} == everything - {expired}, 30, 0.3)
    assert stack.status() == "CREATE_IN_PROGRESS"
    assert expired not in tenant.leftovers()["copies"]

    stack.delete().ends("DELETE_COMPLETE")
    compute.delete_server(stranger)
    compute.wait_for_delete(stranger, interval=0.3)


def test_a_server_that_is_killed_is_noticed(tenant, stalled):
    stack = stalled(timeout=10_000)
    control.kill_guest(tenant.worker().id)
    reason = stack.ends("CREATE_FAILED")
    assert "worker_lost" in reason
    assert "powered off without a result" in reason
    assert [step["status"] for step in stack.attributes("job")["steps"]] == ["done", "outcome_unknown"]
    assert tenant.leftovers() == {}
    stack.delete().ends("DELETE_COMPLETE")


def test_with_no_route_to_heat_nothing_is_sent_and_the_reason_has_the_console(tenant, fake):
    with control.stopped("heat-api-cfn"):
        stack = tenant.stack({"job": job_resource(fake.job(), STEPS, timeout=15, actions=["CREATE"])})
        reason = stack.ends("CREATE_FAILED")
    assert "timeout: the worker did not signal within 15 s" in reason
    assert "cannot reach Heat" in reason
    assert fake.lines == []
    stack.delete().ends("DELETE_COMPLETE")


def test_a_signal_that_is_dropped_is_repeated(tenant, fake, stalled, release):
    stack = stalled(actions=["CREATE"])
    with control.stopped("heat-api-cfn"):
        release.set()
        wait_until(lambda: "cannot reach Heat" in tenant.console(tenant.worker()), 30, 0.3)
    stack.ends("CREATE_COMPLETE")
    assert fake.commands == ["first", "slow"]
    stack.delete().ends("DELETE_COMPLETE")


def test_a_stack_that_is_deleted_in_mid_run_stops_its_worker_and_runs_delete(fake, stalled):
    stalled().delete().ends("DELETE_COMPLETE")
    assert fake.commands == ["first", "slow", "undo"]


def test_an_exhausted_quota_is_named_and_an_update_goes_on(tenant, fake):
    path = f"/os-quota-sets/{tenant.connection.current_project_id}"
    quota = tenant.admin.compute.get(path).json()["quota_set"]["instances"]
    resources = {"job": job_resource(fake.job(), "- run: x")}
    tenant.admin.compute.put(path, json={"quota_set": {"instances": 0}})
    try:
        stack = tenant.stack(resources)
        assert "launch_failed: cannot create the worker: Quota exceeded" in stack.ends("CREATE_FAILED")
        assert tenant.leftovers() == {}
    finally:
        tenant.admin.compute.put(path, json={"quota_set": {"instances": quota}})
    stack.update(resources).ends("UPDATE_COMPLETE")
    stack.delete().ends("DELETE_COMPLETE")


@pytest.mark.long
def test_a_stack_that_times_out_takes_its_worker_with_it(tenant, fake, release):
    resources = {"job": job_resource(fake.job(), STEPS, actions=["CREATE"], timeout=10_000)}
    stack = tenant.stack(resources, timeout_mins=1)
    assert "Timed out" in stack.ends("CREATE_FAILED")
    assert "slow" in fake.commands
    wait_until(lambda: tenant.leftovers() == {}, 30, 0.5)
    stack.delete().ends("DELETE_COMPLETE")
