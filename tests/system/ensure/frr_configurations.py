"""Seeded configurations for FRR. Each setting is drawn anew, so two share some lines and some keys."""

import random

# What others have put there. A job's lines stand beside these, and displace some.
OTHERS = """\
ip route 203.0.113.0/24 blackhole
ip route 10.50.0.0/16 192.0.2.9 20
ip prefix-list THEIRS seq 5 permit 172.16.0.0/12
ip prefix-list SHARED seq 5 permit 172.20.0.0/16
ip prefix-list SHARED seq 50 deny any
route-map THEIRS permit 10
 set local-preference 50
 set metric 7
exit
interface eth1
 description theirs
 shutdown
exit
"""
OTHERS_BGP = """\
router bgp 65000
 bgp router-id 192.0.2.200
 timers bgp 20 60
 neighbor 192.0.2.50 remote-as 64500
 neighbor 192.0.2.50 description their peer
 neighbor 192.0.2.50 timers 7 21
 address-family ipv4 unicast
  network 203.0.113.0/24
  neighbor 192.0.2.50 route-map THEIRS in
 exit-address-family
exit
"""


class Drawn:
    def __init__(self, seed, *, has_bgp):
        """With `has_bgp`, others have a BGP instance, so its number is given."""
        self.random = random.Random(seed)
        self.has_bgp = has_bgp

    def parts(self):
        """The texts of one to three steps."""
        blocks = [*self._top(), *self._route_maps(), *self._interfaces(), *self._bgp(), *self._others()]
        cuts = sorted(self.random.randint(0, len(blocks)) for _ in range(self.random.choice([0, 0, 1, 2])))
        spans = zip([0, *cuts], [*cuts, len(blocks)], strict=True)
        return ["".join(f"{block}\n" for block in blocks[start:end]) for start, end in spans]

    def _some(self, *choices, chance=0.5):
        """Of each choice that is a list, one."""
        chosen = [each for each in choices if self.random.random() < chance]
        return [self.random.choice(each) if isinstance(each, list) else each for each in chosen]

    def _top(self):
        prefixes = self.random.sample(
            ["10.0.0.0/8 le 24", "10.1.0.0/16", "10.2.0.0/16 ge 20 le 24", "any"], 3
        )
        return self._some(
            *(f"ip prefix-list IN seq {5 * at} permit {prefix}" for at, prefix in enumerate(prefixes, 1)),
            ["ip prefix-list IN description inbound", "ip prefix-list IN description from our peers"],
            [
                "ip prefix-list SHARED seq 5 permit 172.21.0.0/16",
                "ip prefix-list SHARED seq 5 permit 172.20.0.0/16",
            ],
            "ip prefix-list SHARED seq 10 permit 172.22.0.0/16",
            "ipv6 prefix-list SIX seq 5 permit 2001:DB8:0:0::/48",
            [
                "ip route 10.60.0.0/16 192.0.2.1",
                "ip route 10.60.0.0/16 192.0.2.1 30",
                "ip route 10.60.0.0/16 blackhole",
            ],
            ["ip route 10.50.0.0/16 192.0.2.9 40", "ip route 10.50.0.0/16 192.0.2.8"],
            "ip route 203.0.113.0/24 blackhole",
            "ipv6 route 2001:db8:5::/48 blackhole",
            ["access-list MGMT seq 5 permit 192.0.2.0/24", "access-list MGMT seq 5 deny any"],
            [
                "bgp community-list standard OURS seq 5 permit 65000:1",
                "bgp community-list standard OURS seq 5 permit 65000:2",
            ],
            [
                "bgp as-path access-list NEAR seq 5 permit ^65001_",
                "bgp as-path access-list NEAR seq 5 deny _64512_",
            ],
            ["ip router-id 192.0.2.101", "ip router-id 192.0.2.102"],
        )

    def _section(self, header, *choices):
        return "\n".join([header, *(f" {line}" for line in self._some(*choices))])

    def _route_maps(self):
        settings = [
            ["set local-preference 200", "set local-preference 300"],
            ["set metric 7", "set metric 9"],
            ["set community 65000:1", "set community 65000:2 additive"],
            ["set as-path prepend 65000", "set as-path prepend 65000 65000"],
            ["set origin igp", "set origin incomplete"],
            ["match ip address prefix-list IN", "match ip address prefix-list THEIRS"],
            ["description first", "description the second one"],
        ]
        headers = self._some(
            ["route-map IN permit 10", "route-map IN deny 10"],
            "route-map IN permit 20",
            "route-map THEIRS permit 10",
        )
        return [self._section(header, *settings) for header in headers]

    def _interfaces(self):
        blocks = []
        for number, name in enumerate(self._some("eth1", "eth2", "lo")):
            switches = [] if name == "lo" else [["shutdown", "no shutdown"]]
            addresses = [f"ip address 10.{70 + number}.0.1/24", f"ip address 10.{70 + number}.0.2/24"]
            descriptions = ["description uplink", "description to the core"]
            bandwidths = ["bandwidth 100", "bandwidth 1000"]
            blocks.append(self._section(f"interface {name}", descriptions, addresses, bandwidths, *switches))
        return blocks

    def _bgp(self):
        if self.random.random() < 0.2:
            return []
        lines = self._some(
            ["bgp router-id 192.0.2.1", "bgp router-id 192.0.2.200"],
            "no bgp ebgp-requires-policy",
            "bgp bestpath as-path multipath-relax",
            ["timers bgp 3 9", "timers bgp 10 30"],
            ["bgp default local-preference 150", "bgp default local-preference 250"],
        )
        family = self._some(
            "network 10.60.0.0/16",
            "network 203.0.113.0/24",
            "redistribute static",
            ["maximum-paths 2", "maximum-paths 4"],
        )
        group = self._some("neighbor PEERS peer-group")
        lines += group
        for address in self._some("198.51.100.1", "198.51.100.2", "2001:db8::9", chance=0.6):
            lines.append(f"neighbor {address} remote-as {self.random.choice([65001, 65001, 65002])}")
            lines += self._some(f"neighbor {address} peer-group PEERS", chance=0.3) if group else []
            lines += self._neighbor(address)
            family += self._policy(address)
        if self.has_bgp:
            lines += self._neighbor("192.0.2.50")
            family += self._policy("192.0.2.50")
        asn = 65000 if self.has_bgp else self.random.choice([65000, 65000, 65010])
        lines += ["address-family ipv4 unicast", *(f" {line}" for line in family)] if family else []
        return ["\n".join([f"router bgp {asn}", *(f" {line}" for line in lines)])]

    def _neighbor(self, address):
        settings = self._some(
            ["description one", "description the other"],
            ["timers 5 15", "timers 4 12"],
            ["update-source lo", "update-source 192.0.2.1"],
            ["ebgp-multihop 2", "ebgp-multihop 5"],
            "passive",
            chance=0.35,
        )
        return [f"neighbor {address} {setting}" for setting in settings]

    def _policy(self, address):
        settings = self._some(
            ["route-map IN in", "route-map THEIRS in"],
            "route-map IN out",
            ["maximum-prefix 100", "maximum-prefix 200"],
            "soft-reconfiguration inbound",
            chance=0.3,
        )
        return [f"neighbor {address} {setting}" for setting in settings]

    def _others(self):
        """Sections that are shown even when they are empty."""
        routes = ["ip route 10.80.0.0/16 blackhole", "ip route 10.81.0.0/16 blackhole"]
        return [self._section("vrf blue", routes) for _ in self._some("vrf", chance=0.3)]
