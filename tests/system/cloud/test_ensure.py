"""A stack's life with `ensure`, on real Heat and real FRR."""

import json
import textwrap

import pytest

from tests.system.cloud.tenant import job_resource

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(600)]

JOB = """\
version: 1
name: NAME
timeout: 3m
inputs:
  site: {default: main, identity: true}
  peers: {type: list}
secrets: {login: "barbican:SECRET"}
appliances:
  router: {driver: frr, host: HOST, port: 2222, username: netops, password: "{{ secrets.login }}"}
steps:
  - ensure: |
      router bgp 65000
      {% for peer in inputs.peers %}
       neighbor 198.51.100.{{ peer }} remote-as 65001
      {% endfor %}
  - save: true
"""
BY_HAND = "  - {config: ip route 10.9.0.0/16 blackhole, actions: DELETE}\n"
# It fails once the job has succeeded, and late enough for the old resource to have gone if it did not wait.
FAILING = {"type": "OS::Heat::TestResource", "properties": {"fail": True, "wait_secs": 5}}


@pytest.fixture
def job(tenant, router, address):
    secret, _ = tenant.store(router.password)

    def job(*peers, name="peers", more="", site="main", **properties):
        text = JOB.replace("NAME", name).replace("SECRET", secret).replace("HOST", address) + more
        return job_resource(textwrap.dedent(text), input_values={"peers": peers, "site": site}, **properties)

    return job


def peers(router):
    """Those that are running, which must also be those that are saved."""
    running, saved = (
        [int(line.split()[1].rpartition(".")[2]) for line in text.splitlines() if "remote-as" in line]
        for text in (router.running(), router.saved())
    )
    assert running == saved
    return running


def workers(stack, resource):
    return sum(" on bootstrapper-" in event for event in stack.events(resource))


def test_create_update_rollback_check_and_delete(tenant, router, job):
    found = router.running()
    stack = tenant.stack({"job": job(1)})
    stack.ends("CREATE_COMPLETE")
    stack.update({"job": job(2)}).ends("UPDATE_COMPLETE")
    assert peers(router) == [2]
    stack.update({"job": job(2, 3, 999)}, disable_rollback=False).ends("ROLLBACK_COMPLETE")
    assert peers(router) == [2]

    stack.act("check").ends("CHECK_COMPLETE")
    router.vtysh("configure terminal", "router bgp 65000", "no neighbor 198.51.100.2")
    assert "+ neighbor 198.51.100.2 remote-as 65001" in stack.act("check").ends("CHECK_FAILED")
    assert "198.51.100.2" not in router.running()
    stack.update({"job": job(2)}).ends("UPDATE_COMPLETE")
    assert peers(router) == [2]
    stack.delete().ends("DELETE_COMPLETE")
    assert (router.running(), peers(router)) == (found, [])


@pytest.mark.long
def test_a_rename_wipes_nothing_and_neither_does_its_rollback(tenant, router, job):
    found = router.running()
    stack = tenant.stack({"old": job(1, 2, more=BY_HAND)})
    stack.ends("CREATE_COMPLETE")
    stack.update({"new": job(2, 3, more=BY_HAND)}).ends("UPDATE_COMPLETE")
    assert (peers(router), workers(stack, "old")) == ([2, 3], 1)

    stack.update({"third": job(4, 999, more=BY_HAND)}, disable_rollback=False).ends("ROLLBACK_COMPLETE")
    assert peers(router) == [2, 3]
    # Here the rename is over before the stack fails.
    resources = {"fourth": job(5, more=BY_HAND), "failing": FAILING | {"depends_on": "fourth"}}
    stack.update(resources, disable_rollback=False).ends("ROLLBACK_COMPLETE")
    assert peers(router) == [2, 3]
    assert "10.9.0.0" not in router.running()

    stack.delete().ends("DELETE_COMPLETE")
    router.vtysh("configure terminal", "no ip route 10.9.0.0/16 blackhole")
    assert (router.running(), peers(router)) == (found, [])


@pytest.mark.long
def test_a_job_that_becomes_a_row_of_a_fleet_is_taken_over_too(tenant, router, job):
    stack = tenant.stack({"one": job(1, 2, more=BY_HAND)})
    stack.ends("CREATE_COMPLETE")
    fleet = job(2, each=[{"site": "main"}, {"site": "other"}])
    del fleet["properties"]["input_values"]["site"]
    stack.update({"fleet": fleet}).ends("UPDATE_COMPLETE")
    assert (peers(router), workers(stack, "one")) == ([2], 1)
    router.vtysh("configure terminal", "router bgp 65000", "no neighbor 198.51.100.2")
    assert "main: + neighbor 198.51.100.2" in stack.act("check").ends("CHECK_FAILED")
    stack.delete().ends("DELETE_COMPLETE")
    assert peers(router) == []


@pytest.mark.long
def test_the_jobs_of_a_root_stack_share_lines_until_the_last_has_left(tenant, router, job):
    found = router.running()
    nested = {"heat_template_version": "2018-08-31", "resources": {"job": job(1, 3, site="nested")}}
    files = {"nested.yaml": json.dumps(nested)}
    fleet = job(1, 4, name="fleet", each=[{"site": "a"}, {"site": "b"}])
    del fleet["properties"]["input_values"]["site"]
    resources = {"job": job(1, 2), "nested": {"type": "nested.yaml"}, "fleet": fleet}
    stack = tenant.stack(resources, files=files)
    stack.ends("CREATE_COMPLETE")
    assert peers(router) == [1, 2, 3, 4]
    stack.update({"nested": resources["nested"]}, files=files).ends("UPDATE_COMPLETE")
    assert peers(router) == [1, 3]
    stack.delete().ends("DELETE_COMPLETE")
    assert (router.running(), peers(router)) == (found, [])


def without_image(resource):
    """The image's name comes from another resource, so that the validation cannot refuse it."""
    resource["properties"]["image"] = {"get_attr": ["image", "value"]}
    return {"job": resource, "image": {"type": "OS::Heat::Value", "properties": {"value": "mistyped"}}}


@pytest.mark.long
def test_a_new_generation_is_created_and_a_rollback_finds_the_old_one_or_its_rebuild(tenant, router, job):
    def rebuild():
        router.start_frr()
        router.new_host_keys()
        router.start_sshd()

    stack = tenant.stack({"job": job(1, generation="a")})
    stack.ends("CREATE_COMPLETE")
    stack.update(without_image(job(2, generation="b")), disable_rollback=False).ends("ROLLBACK_COMPLETE")
    stack.update({"job": job(3, generation="a")}).ends("UPDATE_COMPLETE")
    assert peers(router) == [3]
    for generation in ("b", "a"):
        rebuild()
        stack.update({"job": job(3, generation=generation)}).ends("UPDATE_COMPLETE")
        assert peers(router) == [3]
    stack.delete().ends("DELETE_COMPLETE")
    assert peers(router) == []


def test_a_stack_whose_worker_never_started_fails_its_check_and_can_be_deleted(tenant, router, job):
    stack = tenant.stack(without_image(job(1, more=BY_HAND)))
    stack.ends("CREATE_FAILED")
    assert "its CREATE has failed" in stack.act("check").ends("CHECK_FAILED")
    stack.delete().ends("DELETE_COMPLETE")
    assert workers(stack, "job") == 1
