"""A worker's server on a cloud that is set up as production clouds are."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from bootstrapper._control.launchers.openstack import ports, servers
from bootstrapper._control.launchers.openstack.flavors import find_flavor
from bootstrapper._control.launchers.openstack.networks import ServerNetwork
from bootstrapper._control.launchers.openstack.placement import server_fields
from bootstrapper._shared.errors import Failure, Passing
from tests.lab.fake_cinder import fake_cinder
from tests.lab.openstack import control
from tests.lab.openstack.layout import ETC, GUESTS
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS, Tenant, job_resource
from tests.system.cloud.test_portable import portable, settle
from tests.system.cloud.workers import Worker, cloud_of, placed

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]


@pytest.fixture
def undo(tenant):
    with ExitStack() as stack:
        yield stack.callback


@pytest.fixture
def flavor(tenant, undo):
    def create(name, ram, disk, vcpus=1):
        made = tenant.admin.compute.create_flavor(name=name, ram=ram, vcpus=vcpus, disk=disk)
        undo(tenant.admin.compute.delete_flavor, made)
        return made

    return create


@pytest.fixture
def cinder(tenant, address):
    with fake_cinder(address, tenant.admin) as started:
        yield started


@contextmanager
def cell_down():
    """Its servers' table answers as a Galera node does that has lost its cluster."""
    lost = "SIGNAL SQLSTATE '08S01' SET MYSQL_ERRNO = 1047; RETURN 1;"
    control.sql(f"DELIMITER //\nCREATE OR REPLACE FUNCTION nova.lost() RETURNS INT BEGIN {lost} END//")
    control.sql("RENAME TABLE nova.instances TO nova.away")
    try:
        control.sql("CREATE VIEW nova.instances AS SELECT * FROM nova.away WHERE nova.lost()")
        yield
    finally:
        control.sql("DROP VIEW IF EXISTS nova.instances; RENAME TABLE nova.away TO nova.instances")


def expire(worker):
    row = f"uuid = '{worker.attempt.worker_id}'"
    control.sql(f"UPDATE nova.instances SET created_at = '2020-01-01' WHERE {row}")


def kill_worker_in(server):
    """As the kernel does when memory runs out. The rest of the guest goes on."""
    pid = (GUESTS / server.id / "pid").read_text()
    while not Path(f"/proc/{pid}/cmdline").read_text().endswith("/bootstrapper\0worker\0"):
        pid = subprocess.check_output(["pgrep", "--newest", "--parent", pid], text=True).strip()
    os.kill(int(pid), signal.SIGKILL)


def test_a_crash_is_in_heats_result_long_before_the_deadline(tenant, fake):
    fake.on("slow", lambda line: line.hang())
    stack = tenant.stack({"job": job_resource(fake.job(), "- run: slow", timeout=10_000)})
    wait_until(lambda: fake.commands, 60)
    server = tenant.worker()
    assert control.sql("SELECT id FROM heat.resource_data WHERE `key` LIKE 'record.%.worker'")
    kill_worker_in(server)
    reason = stack.ends("CREATE_FAILED")
    assert "worker_lost" in reason
    assert "the worker was killed by signal 9" in reason
    stack.delete().ends("DELETE_COMPLETE")


def test_from_a_terminal_the_worker_has_its_group_and_its_id_and_a_crash_is_quoted(tenant, cli, fake, undo):
    group = tenant.connection.network.create_security_group(name="workers")
    undo(tenant.connection.network.delete_security_group, group)
    fake.on("slow", lambda line: line.hang())
    on = ["--on", "openstack", "--image", PROCESS, "--network", "private", "--security-group", "workers"]
    running = cli.start("run", cli.write(fake.job(head="timeout: 5h"), "- run: slow"), *on, "--json")
    wait_until(lambda: fake.commands, 60)
    server = tenant.worker()
    assert server.security_groups == [{"name": "workers"}]
    with closing(sqlite3.connect(cli.home / "ledger.sqlite")) as ledger:
        [(attempt,)] = ledger.execute("SELECT attempt FROM attempts")
    assert json.loads(attempt)["worker_id"] == server.id
    kill_worker_in(server)
    assert "the worker was killed by signal 9" in cli.finish(running).failed("worker_lost")


def test_a_worker_in_a_silent_cell_is_neither_lost_nor_removed(tenant):
    worker = Worker().launch()
    assert "ended without a result" in worker.ending().reason
    assert "pigeon" in worker.launcher().console(worker.attempt)
    unanswered = replace(worker.attempt, worker_id="")
    with cell_down():
        assert list(servers.workers(worker.cloud)) == []
        assert worker.launcher().status(unanswered).ended is None
        for attempt in (worker.attempt, unanswered):
            with pytest.raises(Passing):
                worker.launcher().remove(attempt)
    worker.attempt = unanswered
    worker.remove()
    assert tenant.servers() == []


def test_with_soft_delete_and_short_pages_a_port_is_freed_and_every_flavor_is_seen(tenant, cli, flavor, undo):
    neutron = tenant.connection.network
    port = neutron.create_port(network_id=neutron.find_network("private").id)
    undo(neutron.delete_port, port)
    undo(control.restart, "nova-api")
    undo(control.configure, "nova", "DEFAULT", reclaim_instance_interval=0)
    undo(control.configure, "nova", "api", max_limit=1000)
    control.configure("nova", "DEFAULT", reclaim_instance_interval=3600)
    control.configure("nova", "api", max_limit=2)
    policy = ETC / "forbidding.yaml"
    policy.write_text("{}")
    undo(control.configure, "nova", "oslo_policy", policy_file="policy.yaml")
    control.configure("nova", "oslo_policy", policy_file=policy)
    control.restart("nova-api")

    made, cloud = [flavor(f"page-{number}", 512, 1) for number in range(3)], cloud_of()
    assert [find_flavor(cloud, each.name)["id"] for each in made] == [each.id for each in made]

    on_port = placed(networks=[ServerNetwork(port=port.id)])
    first = Worker(on_port).launch()
    first.ending()
    first.remove()
    second = Worker(on_port).launch()
    second.ending()
    expire(second)
    assert cli("reap", "--on", "openstack", "--json").succeeded().json == [second.attempt.worker]
    wait_until(lambda: servers.get(cloud, second.attempt.worker_id) is None, 30, 0.3)
    assert neutron.get_port(port).device_id == ""

    third = Worker().launch()
    third.ending()
    policy.write_text("os_compute_api:os-deferred-delete:force: role:admin")
    third.remove()
    assert servers.get(cloud, third.attempt.worker_id).status == "SOFT_DELETED"
    servers.delete(cloud_of("admin"), servers.get(cloud, third.attempt.worker_id))
    wait_until(lambda: servers.get(cloud, third.attempt.worker_id) is None, 30, 0.3)


def test_a_flavor_is_held_to_the_image_and_one_without_a_disk_needs_cinder(tenant, flavor, address):
    large = {"min_ram": 100_000, "min_disk": 1, "virtual_size": 2 * 2**30 + 1}
    flavor("diskless", 100_000, 0), flavor("short", 100_000, 2), flavor("wasteful", 300_000, 3)
    cloud = cloud_of()
    for name, words in {"diskless": "no Cinder", "short": "needs 3", "worker": "needs 100000"}.items():
        with pytest.raises(Failure, match=words):
            find_flavor(cloud, name, large)
    assert find_flavor(cloud, None, large)["name"] == "wasteful"
    with pytest.raises(Failure, match="no flavor that fits"):
        find_flavor(cloud, None, {"min_ram": 400_000})
    assert "imageRef" in server_fields(cloud_of("admin"), placed(flavor="diskless"))

    with fake_cinder(address, tenant.admin):
        cloud = cloud_of()
        assert find_flavor(cloud, None, large)["name"] == "diskless"
        flavor("near", 150_000, 3)
        assert find_flavor(cloud, None, large)["name"] == "near"
        control.sql("UPDATE nova_api.flavors SET disabled = 1 WHERE name = 'near'")
        admin = cloud_of("admin")
        assert find_flavor(admin, None, large)["name"] == "diskless"
        with pytest.raises(Failure, match="is disabled"):
            find_flavor(admin, "near", large)


def test_a_flavor_with_no_disk_runs_a_job_from_a_volume_that_goes_with_it(cli, fake, flavor, cinder):
    flavor("SCS-1L-1", 1024, 0)
    on = ["--on", "openstack", "--image", PROCESS, "--flavor", "SCS-1L-1", "--network", "private"]
    cli.run(fake.job(), "- run: x", options=on).succeeded()
    assert fake.commands == ["x"]
    assert ([each["size"] for each in cinder.requests], cinder.volumes) == ([1], {})


def test_a_portable_job_boots_from_a_volume_when_it_is_given_a_size(cli, fake, flavor, cinder):
    flavor("SCS-1L-1", 1024, 0)
    tenant, job = Tenant(), (fake.job(), "- run: x")
    own = {
        "flavor": "SCS-1L-1",
        "volume_size": 2,
        "credential": cli("grant", cli.write(*job)).succeeded().out,
    }
    stack = tenant.stack(portable(*job, **own))
    stack.ends("CREATE_COMPLETE")
    settle(tenant)
    assert (fake.commands, [each["size"] for each in cinder.requests], cinder.volumes) == (["x"], [2], {})
    stack.delete().ends("DELETE_COMPLETE")


def test_a_volume_that_fails_or_is_too_slow_for_nova_is_not_left(flavor, cinder, undo):
    flavor("SCS-1L-1", 1024, 0)
    undo(control.restart, "nova-compute")
    undo(control.configure, "nova", "DEFAULT", block_device_allocate_retries=60)
    control.configure("nova", "DEFAULT", block_device_allocate_retries=0)
    control.restart("nova-compute")

    cinder.outcome = "error"
    failed = Worker(placed(flavor="SCS-1L-1")).launch()
    assert "its status is error" in failed.ending().reason
    failed.remove()
    assert cinder.volumes == {}

    cinder.outcome = "downloading"
    slow = Worker(placed(flavor="SCS-1L-1")).launch()
    assert "did not finish being created" in slow.ending().reason
    with pytest.raises(Passing, match="which is downloading"):
        slow.launcher().remove(slow.attempt)
    [volume] = cinder.volumes.values()
    volume["status"] = "available"
    slow.remove()
    assert cinder.volumes == {}


@pytest.fixture
def two_subnets(tenant, undo):
    neutron = tenant.connection.network
    network = neutron.create_network(name="two")
    undo(neutron.delete_network, network)
    return [
        neutron.create_subnet(name=name, network_id=network.id, cidr=cidr, ip_version=4)
        for name, cidr in {"first": "10.7.1.0/24", "second": "10.7.2.0/24"}.items()
    ]


def test_a_worker_is_on_the_subnet_that_is_named_and_leaves_no_port(tenant, two_subnets, undo):
    neutron, cloud = tenant.connection.network, cloud_of()
    group = neutron.create_security_group(name="workers")
    undo(neutron.delete_security_group, group)
    wanted = [ServerNetwork(subnet="second"), ServerNetwork("two", subnet="first", fixed_ip="10.7.1.77")]
    placement = placed(networks=wanted, security_groups=["workers"])
    before = tenant.leftovers()
    server_fields(cloud, placement)
    assert tenant.leftovers() == before

    worker = Worker(placement).launch()
    worker.ending()
    own = list(neutron.ports(device_id=worker.attempt.worker_id))
    first, second = sorted(address["ip_address"] for port in own for address in port.fixed_ips)
    assert (first, second[:7]) == ("10.7.1.77", "10.7.2.")
    assert [port.security_group_ids for port in own] == [[group.id]] * 2
    worker.remove()

    refused = Worker(replace(placement, availability_zone="nowhere"))
    with pytest.raises(Failure, match="availability zone"):
        refused.launch()
    refused.remove()
    assert "ports" not in tenant.leftovers()

    for words, network in {
        "on network 'private': the cloud has no subnet 'second'": ServerNetwork("private", subnet="second"),
        "no address of the subnet 10.7.2.0/24": ServerNetwork(subnet="second", fixed_ip="10.7.1.5"),
    }.items():
        with pytest.raises(Failure, match=words):
            server_fields(cloud, placed(networks=[network]))


def test_reap_takes_a_workers_port_and_an_old_one_with_no_server_but_not_a_new_one(cli, two_subnets):
    cloud = cloud_of()
    placement = placed(networks=[ServerNetwork(subnet="second")])
    worker, fields = Worker(placement).launch(), server_fields(cloud, placement)
    [old] = ports.create(cloud, "bootstrapper-old", fields)["networks"]
    ports.create(cloud, "bootstrapper-new", fields)
    row = f"SELECT standard_attr_id FROM neutron.ports WHERE id = '{old['port']}'"
    control.sql(f"UPDATE neutron.standardattributes SET created_at = '2020-01-01' WHERE id = ({row})")
    worker.ending()
    expire(worker)
    reaped = cli("reap", "--on", "openstack", "--json").succeeded().json
    assert reaped == [worker.attempt.worker, "bootstrapper-old"]
    assert control.sql("SELECT name FROM neutron.ports WHERE name LIKE 'bootstr%'").split() == [
        "bootstrapper-new"
    ]
    ports.delete_all(cloud, "bootstrapper-new")


def test_a_config_drive_is_left_out_only_where_dhcp_and_metadata_will_reach_the_worker(tenant, request):
    neutron, cloud = tenant.connection.network, cloud_of()

    def has_drive(*networks, **fields):
        return server_fields(cloud, placed(networks=list(networks), **fields))["config_drive"]

    private = ServerNetwork("private")
    assert (has_drive(private), has_drive(), has_drive(private, config_drive=True)) == (False, False, True)

    first, second = request.getfixturevalue("two_subnets")
    two = ServerNetwork("two")
    assert has_drive(private, two) is False
    neutron.update_subnet(second, is_dhcp_enabled=False)
    assert (has_drive(private, two), has_drive(two, config_drive=False)) == (True, False)
    assert [has_drive(ServerNetwork(subnet=name)) for name in ("first", "second")] == [False, True]
    neutron.create_subnet(name="six", network_id=first.network_id, cidr="2001:db8::/64", ip_version=6)
    assert has_drive(ServerNetwork(subnet="six")) is True
    [metadata_port] = neutron.ports(network_id=first.network_id, device_owner="network:distributed")
    tenant.admin.network.update_port(metadata_port, fixed_ips=[])
    assert has_drive(ServerNetwork(subnet="first")) is True

    with ExitStack() as stack:
        group = neutron.create_security_group(name="narrow")
        stack.callback(neutron.delete_security_group, group)
        port = neutron.create_port(network_id=neutron.find_network("private").id, security_groups=[group.id])
        stack.callback(neutron.delete_port, port)
        for rule in group.security_group_rules:
            neutron.delete_security_group_rule(rule["id"])
        for prefix, expected in {"192.0.2.0/24": True, "169.254.169.254/32": False}.items():
            out = {"direction": "egress", "protocol": "tcp", "remote_ip_prefix": prefix}
            neutron.create_security_group_rule(security_group_id=group.id, **out)
            assert has_drive(private, security_groups=["narrow"]) is expected
            assert has_drive(ServerNetwork(port=port.id)) is expected


def test_a_virtual_machine_that_finds_no_user_data_stays_on_and_says_so(tenant):
    worker = Worker()
    fields = server_fields(worker.cloud, placed(image="bootstrapper-worker"))
    made = tenant.connection.compute.post("/servers", json={"server": fields | {"name": "empty"}})
    worker.attempt = replace(worker.attempt, worker_id=made.json()["server"]["id"])
    assert "ended without a result" in worker.ending(300).reason
    console = worker.launcher().console(worker.attempt)
    assert "from DHCP\ninit: asking the metadata service\ninit: there is no user-data" in console
    assert tenant.connection.compute.get_server(worker.attempt.worker_id).status == "ACTIVE"
    worker.remove()
