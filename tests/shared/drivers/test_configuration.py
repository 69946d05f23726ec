"""The model of a configuration, with the shipped drivers' rules. Real FRR meets it in test_whole_frr.py."""

from functools import cache

import pytest

from bootstrapper._shared.drivers.catalog import built_in, find_driver
from bootstrapper._shared.drivers.command_line.blocks import config_lines
from bootstrapper._shared.drivers.configuration.forecast import Forecast
from bootstrapper._shared.drivers.configuration.rules import Syntax
from bootstrapper._shared.drivers.configuration.shown import Configuration
from bootstrapper._shared.drivers.configuration.statements import statements_of

CANNOT_TELL = None
SHOWN = {
    None: """\
hostname a
config policy
    edit 1
        set action accept
    next
    edit 2
        set action deny
    next
end
list P seq 5 permit any
""",
    "frr": """\
ip route 10.0.0.0/8 Null0
vrf red
 ip route 10.1.0.0/16 blackhole
exit-vrf
interface eth1
 description uplink
 ip ospf passive
 ipv6 ospf6 area 0.0.0.0
exit
router bgp 65000
 no bgp default ipv4-unicast
 no bgp network import-check
 neighbor G peer-group
 neighbor G remote-as 65002
 neighbor 192.0.2.2 peer-group G
 neighbor 2001:db8::1 remote-as 65001
 !
 address-family ipv4 unicast
  neighbor 2001:db8::1 route-map OUT out
 exit-address-family
exit
router ospf
exit
ip prefix-list L seq 5 permit 10.0.0.0/8
ip prefix-list L seq 10 deny any
route-map OUT permit 10
 set metric 5
exit
""",
    "cisco_ios": """\
banner motd ^C
hostname decoy
^C
interface GigabitEthernet0/1
 description uplink
 shutdown
interface GigabitEthernet0/2
 no ip address
ip access-list extended IN
 permit tcp any any
 deny ip any any
""",
    "juniper_junos": """\
set system host-name edge1
set snmp location "Rack 4"
set protocols bgp group G neighbor 192.0.2.1 peer-as 65001
set protocols bgp group G neighbor 192.0.2.1 description a
""",
    "fortinet_fortios": """\
config firewall policy
    edit 1
        set name "web"
        set action accept
    next
    edit 2
        set name "mail"
    next
end
""",
}


@cache
def dialect(driver):
    if driver is None:
        return Syntax(implied=r" seq \d+"), {}
    spec = find_driver(driver, {}).spec
    return spec.config, spec.blocks


def forecast(driver, wanted, shown=None):
    syntax, blocks = dialect(driver)
    shown = shown or Configuration.parse(config_lines(SHOWN[driver].split("\n"), blocks), syntax)
    return Forecast(shown, statements_of(list(config_lines(wanted.split("\n"), blocks)), shown))


def preview(driver, wanted):
    made = forecast(driver, wanted)
    return made.diff() or (CANNOT_TELL if made.unsure else [])


@pytest.mark.parametrize(
    ("wanted", "changes"),
    [
        ("hostname  a\nlist P permit any", []),
        ("no list Q", CANNOT_TELL),
        ("config policy\n  edit 2\n    set action deny\n  next\nend", []),
        ("config policy\nedit 2\nset action deny\nnext\nedit 1\nset action accept\nend\nhostname a", []),
        (
            "config policy\n edit 2\n  set action accept",
            ["  config policy", "   edit 2", "+   set action accept"],
        ),
        ("no list P", ["- list P seq 5 permit any"]),
    ],
)
def test_without_rules_a_line_counts_only_in_its_own_section(wanted, changes):
    assert preview(None, wanted) == changes


@pytest.mark.parametrize(
    "wanted",
    [
        "line vty\ninterface eth9\n no shutdown\nip forwarding",
        "router ospf\n passive-interface eth1",
        "router ospf\npassive-interface eth1\nip route 10.0.0.0/8 null0",
        "interface eth1\n ipv6 ospf6 area 0",
        "router bgp 65000\n neighbor 2001:DB8:0::1 remote-as 65001\n neighbor 2001:db8::1 route-map OUT out",
        "router bgp 65000\n bgp fast-external-failover\n no neighbor 192.0.2.9\n address-family ipv6",
        "no ip prefix-list L\nip prefix-list L seq 5 permit 10.0.0.0/8\nip prefix-list L seq 10 deny any",
        "no route-map OUT\nroute-map OUT permit 10\n set metric 5",
        "router bgp 65000\n neighbor 192.0.2.2 remote-as 65002",
        "interface eth1\n description other\n description uplink",
        "interface eth1\n no description\n description uplink",
        "route-map NEW permit 10\n set metric 1\nno route-map NEW",
        "ip route 10.9.0.0/16 Null0\nno ip route 10.9.0.0/16 Null0",
        "router bgp 65000\n bgp default ipv4-unicast\n no bgp default ipv4-unicast",
    ],
)
def test_no_change_is_invented(wanted):
    assert preview("frr", wanted) == []


@pytest.mark.parametrize(
    ("wanted", "change"),
    [
        ("router bgp 65000\n bgp network import-check", "+  bgp network import-check"),
        ("router bgp 65000\n bgp default ipv4-unicast", "+  bgp default ipv4-unicast"),
        ("router bgp 65000\n no bgp fast-external-failover", "+  no bgp fast-external-failover"),
        ("no ip forwarding", "+ no ip forwarding"),
        ("interface eth1\n description up", "+  description up"),
        ("interface eth1\n ipv6 ospf6 area 0.0.0.1", "+  ipv6 ospf6 area 0.0.0.1"),
        ("interface eth2\ndescription uplink", "+  description uplink"),
        ("vrf red\nip route 10.0.0.0/8 Null0", "+  ip route 10.0.0.0/8 Null0"),
        ("ip route 10.1.0.0/16 blackhole", "+ ip route 10.1.0.0/16 blackhole"),
        ("router bgp 65000\n no neighbor 2001:db8::1", "-   neighbor 2001:db8::1 route-map OUT out"),
        ("router ospf\n no passive-interface eth1", "-  ip ospf passive"),
        ("no ip prefix-list L deny any", "- ip prefix-list L seq 10 deny any"),
        (
            "no ip prefix-list L\nip prefix-list L seq 10 deny any",
            "- ip prefix-list L seq 5 permit 10.0.0.0/8",
        ),
        ("no route-map OUT\nroute-map OUT permit 10", "-  set metric 5"),
    ],
)
def test_no_change_is_missed(wanted, change):
    assert preview("frr", wanted)[-1] == change


@pytest.mark.parametrize(
    "wanted",
    [
        "router bgp 65000\n no bgp ebgp-requires-policy",
        "router bgp 65000\n timers bgp 60 180",
        "rou bgp 65000",
        "no rou bgp 65000",
        "ip route 10.0.0.0 255.0.0.0 Null0",
        "ip prefix-list L seq 5 permit 10.1.2.3/8",
        "ip prefix-list L seq 15 deny any",
        "no ip prefix-list L\nip prefix-list L deny any\nip prefix-list L permit 10.0.0.0/8",
        "do clear bgp *",
    ],
)
def test_what_the_rules_do_not_settle_cannot_be_told(wanted):
    assert preview("frr", wanted) is CANNOT_TELL


@pytest.mark.parametrize(
    ("driver", "wanted", "changes"),
    [
        ("cisco_ios", "hostname decoy", ["+ hostname decoy"]),
        ("cisco_ios", "banner motd ^C\nhostname decoy\n^C", []),
        ("cisco_ios", "interface GigabitEthernet0/2\n no shutdown\n no ip address", []),
        ("cisco_ios", "int gi0/1\n no shutdown", ["  interface GigabitEthernet0/1", "-  shutdown"]),
        ("cisco_ios", "no ip domain lookup", CANNOT_TELL),
        ("cisco_ios", "ip access-list extended IN\n no deny ip any any\n deny ip any any", []),
        ("cisco_ios", "ip access-list extended IN\n no permit tcp any any\n permit tcp any any", CANNOT_TELL),
        (
            "juniper_junos",
            "edit snmp\nset location 'Rack 4'\ntop\nset system host-name edge1\ndelete vlans",
            [],
        ),
        ("juniper_junos", "delete system\nset system host-name edge1", []),
        ("juniper_junos", "delete snmp", ['- set snmp location "Rack 4"']),
        ("juniper_junos", "set system host-name edge2", ["+ set system host-name edge2"]),
        (
            "juniper_junos",
            "set protocols bgp group G neighbor 192.0.2.1 peer-as 65001 description a",
            CANNOT_TELL,
        ),
        ("juniper_junos", "load merge a.conf", CANNOT_TELL),
        ("fortinet_fortios", "config firewall policy\nedit 1\nset name web\nunset nat\nend", []),
        ("fortinet_fortios", "config firewall policy\nedit 2\nset action accept\nend", CANNOT_TELL),
        (
            "fortinet_fortios",
            "config firewall policy\nedit 1\nset action deny\nnext\nend",
            ["  config firewall policy", "   edit 1", "+   set action deny"],
        ),
    ],
)
def test_the_other_ways_of_writing_a_configuration(driver, wanted, changes):
    assert preview(driver, wanted) == changes


def test_a_step_is_compared_with_what_the_one_before_would_leave():
    after = forecast("frr", "no route-map OUT\ninterface eth1\n description new").outcome()
    wanted = "route-map OUT permit 10\n set metric 5\ninterface eth1\n description uplink"
    assert forecast("frr", wanted, after).diff() == [
        "+ route-map OUT permit 10",
        "+  set metric 5",
        "  interface eth1",
        "+  description uplink",
    ]


@pytest.mark.parametrize("name", built_in())
def test_every_rule_of_a_shipped_driver_is_a_regular_expression(name):
    built_in()[name].load().spec.check_rules()
