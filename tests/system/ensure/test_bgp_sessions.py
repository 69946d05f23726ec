"""An update of one neighbour leaves the session of another alone. The peers are real BIRDs."""

import json

import pytest

from tests.lab import parts
from tests.lab.bird import INSTALL
from tests.lab.machine import Machine
from tests.lab.waiting import wait_until
from tests.system.ensure.sites import Lab

pytestmark = pytest.mark.vm

PEER = """
router id {network}.2;
protocol device {{}}
protocol bgp {{
    local {network}.2 as {number}; neighbor {network}.1 as 65000; passive; error wait time 1, 1;
    ipv4 {{ import all; export none; }};
}}
"""
STEADY, CHANGING = "198.18.1.2", "198.18.2.2"
BASE = f"""
ip prefix-list IN seq 5 permit 10.0.0.0/8 le 24
router bgp 65000
 bgp router-id 198.18.0.1
 neighbor {STEADY} remote-as 65001
 neighbor {STEADY} timers connect 1
 address-family ipv4 unicast
  neighbor {STEADY} prefix-list IN in
 exit-address-family
"""


def start_peer(machine, number):
    """In a network namespace of its own, since FRR takes no address of its host for a neighbour."""
    network, name = f"198.18.{number}", f"peer{number}"
    file = machine.folder / f"{name}.conf"
    file.write_text(PEER.format(network=network, number=65000 + number))
    script = f"""
        set -e
        ip link add eth0 type veth peer name {name} netns $0
        nsenter --net=$0 sh -c 'ip address add {network}.1/24 dev {name}; ip link set {name} up'
        ip address add {network}.2/24 dev eth0; ip link set eth0 up
        exec {parts.program("bird", INSTALL)} -f -c {file} -s {file}.ctl
    """
    machine.start("sh", "-c", 'exec unshare --net sh -c "$0" /proc/self/fd/9 9</proc/self/ns/net', script)


def session(site, address):
    found = json.loads(site.router.vtysh("show bgp neighbors json")).get(address, {})
    return [
        found.get(key) for key in ("bgpState", "connectionsEstablished", "connectionsDropped", "portLocal")
    ]


def test_whatever_happens_to_one_neighbour_the_session_of_another_stays_up(site, direct):
    lab = Lab(site, direct)
    with Machine() as machine:
        for number in (1, 2):
            start_peer(machine, number)
        lab(BASE).succeeded()
        wait_until(lambda: session(site, STEADY)[0] == "Established")
        steady = session(site, STEADY)

        def update(*lines):
            own = "".join(f" neighbor {CHANGING} {line}\n" for line in lines)
            return lab.update(BASE + own)

        update("remote-as 65009", "timers connect 1", "description wrong").succeeded()
        update("remote-as 65002", "timers connect 1", "description right").succeeded()
        wait_until(lambda: session(site, CHANGING)[0] == "Established")
        changing = session(site, CHANGING)
        update("remote-as 65002", "timers connect 1").succeeded()
        assert session(site, CHANGING) == changing
        update("remote-as 65002", "shutdown", "no such setting").failed("rejected")
        update().succeeded()
        assert session(site, CHANGING)[0] is None
        assert session(site, STEADY) == steady
