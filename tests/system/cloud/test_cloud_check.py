"""`cloud check`, on the lab as it is and with parts taken away."""

from contextlib import ExitStack

import pytest

from tests.lab.openstack import configuration, control, faults, layout
from tests.system.cloud.test_other_clouds import configured, endpoints_changed

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(300)]


def findings(cli, *options):
    """The status and detail of all that is not ok."""
    checked = cli("cloud", "check", "--json", *options)
    found = {
        each["name"]: f"{each['status']}: {each['detail']}" for each in checked.json if each["status"] != "ok"
    }
    assert checked.code == (1 if found else 0)
    return found


def test_a_complete_cloud_passes_and_is_left_as_it_was(tenant, cli):
    stacks = [each.id for each in tenant.connection.orchestration.stacks()]
    lines = [line.split()[:2] for line in cli("cloud", "check").succeeded().out.splitlines()]
    names = ["login", "image", "flavor", "network", "barbican", "credential", "plugin", "signals"]
    assert lines == [["ok", name] for name in names]
    assert [each.id for each in tenant.connection.orchestration.stacks()] == stacks


def test_each_name_that_the_cloud_lacks_is_reported(tenant, cli):
    found = findings(cli, "--for", "run", "--image", "a", "--flavor", "b", "--network", "c")
    assert [detail.partition(";")[0] for detail in found.values()] == [
        "missing: the cloud has no image 'a'",
        "missing: the cloud has no flavor 'b'",
        "missing: the cloud has no network 'c'",
    ]


def test_a_network_that_a_worker_cannot_use_is_reported(tenant, cli):
    def finding(*options):
        return findings(cli, "--for", "run", *options)["network"]

    assert "is external" in finding("--network", "public")
    neutron = tenant.connection.network
    network = neutron.create_network(name="island")
    try:
        assert "will not choose among island, private" in finding()
        assert "has no subnet" in finding("--network", "island")
        neutron.create_subnet(network_id=network.id, cidr="10.9.0.0/24", ip_version=4)
        assert finding("--network", "island").startswith("unknown: no router leads out of island")
    finally:
        neutron.delete_network(network)


def test_a_reader_with_no_quota_is_told_of_both(tenant, cli):
    identity = tenant.admin.identity
    with ExitStack() as undo:
        project = identity.create_project(name="spectators", domain_id="default")
        undo.callback(identity.delete_project, project)
        user = identity.create_user(name="spectator", password=layout.PASSWORD, domain_id="default")
        undo.callback(identity.delete_user, user)
        identity.assign_project_role_to_user(project, user, identity.find_role("reader"))
        tenant.admin.compute.put(f"/os-quota-sets/{project.id}", json={"quota_set": {"instances": 0}})
        cli.environment |= {"OS_USERNAME": "spectator", "OS_PROJECT_NAME": "spectators"}
        found = findings(cli)
    assert "0 of 0 instances" in found["flavor"]
    assert "the project has no network" in found["network"]
    assert "ask for the role 'creator' or 'member'" in found["barbican"]
    assert found["signals"].startswith("missing: cannot create a trial stack")


def test_a_cloud_without_barbican_and_heat_is_told_of_both(tenant, cli):
    with endpoints_changed(tenant, ["key-manager", "orchestration"], lambda _: {"is_enabled": False}):
        found = findings(cli)
    assert set(found) == {"barbican", "plugin"}
    assert "no public key-manager service" in found["barbican"]
    assert "no public orchestration service" in found["plugin"]


def test_a_heat_without_the_plugin_or_a_usable_stack_domain_is_told_of_both(tenant, cli):
    stock = {"plugin_dirs": configuration.ETC / "none", "heat_stack_user_role": "absent"}
    with configured("heat", "heat-engine", {"DEFAULT": stock}):
        found = findings(cli, "--for", "heat")
    assert "must install the plugin" in found["plugin"]
    assert "cannot make a user for a worker" in found["signals"]
    assert "bootstrapper-check" not in control.sql("SELECT name FROM heat.stack WHERE deleted_at IS NULL")


def test_a_passing_fault_is_not_taken_for_something_missing(tenant, cli):
    with faults.injected(503, after=True, only="heat-api "):
        assert findings(cli, "--for", "heat") == {}
