"""The parts of the init that change nothing of the machine that they run on."""

import gzip
import json

import pytest

from bootstrapper._control.launchers.host.qemu import write_config_drive
from images.worker_init import config_drive, metadata, network_data, programs, user_data
from images.worker_init.network_data import Link, Route
from tests.control.image.metadata_service import metadata_service

MAC = "fa:16:3e:00:00:01"
INTERFACES = {"fa:16:3e:00:00:00": "eth0", MAC: "eth1"}


def link_for(*networks):
    links = [{"id": "a", "type": "ovs", "ethernet_mac_address": MAC}]
    document = {"links": links, "networks": [{"link": "a", **network} for network in networks]}
    [link] = network_data.plan(json.dumps(document).encode(), INTERFACES).links
    return link


@pytest.mark.parametrize(
    "document",
    [
        None,
        b"{",
        b"[]",
        b"{}",
        b'{"links": [7]}',
        b'{"links": [{"id": "a", "ethernet_mac_address": "00:00:00:00:00:09"}]}',
    ],
)
def test_without_usable_network_data_every_interface_uses_dhcp(document):
    links = network_data.plan(document, INTERFACES).links
    assert [(link.name, link.dhcp4) for link in links] == [("eth0", True), ("eth1", True)]


@pytest.mark.parametrize(
    ("address", "netmask", "expected"),
    [
        ("192.0.2.5", "255.255.255.192", "192.0.2.5/26"),
        ("192.0.2.5/24", None, "192.0.2.5/24"),
        ("192.0.2.5", None, "192.0.2.5/32"),
        ("2001:db8::5", "ffff:ffff:ffff:ffff::", "2001:db8::5/64"),
        ("2001:db8::5", 64, "2001:db8::5/64"),
    ],
)
def test_a_mask_may_take_any_form(address, netmask, expected):
    assert link_for({"type": "ipv4", "ip_address": address, "netmask": netmask}).addresses == (expected,)


def test_a_route_through_the_unspecified_address_is_on_the_link():
    route = {"network": "198.51.100.0", "netmask": "255.255.255.0", "gateway": "0.0.0.0"}
    link = link_for({"type": "ipv4", "ip_address": "192.0.2.5/24", "routes": [route]})
    assert link.routes == (Route("198.51.100.0/24", None),)


def test_the_boot_waits_for_slaac_only_when_the_address_is_not_given():
    assert link_for({"type": "ipv6_slaac"}) == Link("eth1", advertisements=True, needs_ipv6=True)
    given = link_for({"type": "ipv6_slaac", "ip_address": "2001:db8::5/64"})
    assert given == Link("eth1", addresses=("2001:db8::5/64",), advertisements=True)


@pytest.mark.parametrize(
    ("service", "expected"),
    [
        ({"openstack": b"first", "ec2": b"second"}, b"first"),
        ({"ec2": b"second"}, b"second"),
        ({"ec2": b"second", "needs_token": True}, b"second"),
        ({"openstack": b"first", "failures": 3}, b"first"),
        # Neutron's agent has yet to learn of the port, or learns of it between two requests.
        ({"openstack": b"first", "failures": 5, "status": 404}, b"first"),
        ({"openstack": b"first", "failures": 3, "status": 404}, b"first"),
        ({}, None),
        ({"needs_token": True}, None),
    ],
)
def test_the_metadata_service_is_asked_in_both_dialects(service, expected, capsys):
    with metadata_service("127.0.0.1", 0, **service) as address:
        assert metadata.user_data(address) == expected
    assert "no answer" not in capsys.readouterr().out


def test_a_broken_metadata_service_is_given_up_with_its_status(capsys):
    with metadata_service("127.0.0.1", 0, failures=1000) as address:
        assert metadata.user_data(address, timeout=0) is None
    assert "status 503" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"#cloud-config\n", "runs only scripts"),
        (gzip.compress(b"#!/bin/sh\n", mtime=0)[:-6], "damaged gzip"),
    ],
)
def test_user_data_that_is_no_script_is_refused_with_the_reason(data, reason):
    with pytest.raises(ValueError, match=reason):
        user_data.unpack(data)


def test_a_disk_remembers_which_script_was_started(tmp_path):
    disk = tmp_path / "disk"
    disk.write_bytes(bytes(4096))
    scripts = [b"#!one", b"#!one", b"#!two"]
    assert [user_data.first_time(script, str(disk)) for script in scripts] == [True, False, True]
    assert disk.read_bytes()[:512] == bytes(512)


def test_only_a_device_with_the_label_is_a_config_drive(tmp_path):
    write_config_drive(tmp_path / "iso", name="w", user_data=b"#!")
    (tmp_path / "blank").write_bytes(bytes(65536))
    kinds = [config_drive.file_system(f"{tmp_path}/{name}") for name in ["iso", "blank", "absent"]]
    assert kinds == ["iso9660", None, None]


@pytest.mark.parametrize(
    ("script", "status"), [("exit 7", 7), ("kill -PIPE $$", -13), ("kill -XFSZ $$", -25)]
)
def test_a_program_gives_its_status_and_ignores_no_signal_that_python_does(script, status):
    assert programs.run("sh", "-c", f"ulimit -c 0; {script}") == status
