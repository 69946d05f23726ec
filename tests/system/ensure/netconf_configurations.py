"""Seeded configurations for netconfd, with the IETF's modules for interfaces, addresses and the system."""

import random

_YANG = "urn:ietf:params:xml:ns:yang"
ETHERNET = f'<type xmlns:ift="{_YANG}:iana-if-type">ift:ethernetCsmacd</type>'


def interfaces(*entries):
    return f'<interfaces xmlns="{_YANG}:ietf-interfaces">{"".join(entries)}</interfaces>'


def system(*settings):
    return f'<system xmlns="{_YANG}:ietf-system">{"".join(settings)}</system>'


def element(name, *inner):
    return f"<{name}>{''.join(inner)}</{name}>"


def interface(name, *inner):
    return element("interface", element("name", name), ETHERNET, *inner)


def server(name, address):
    return element("server", element("name", name), element("udp", element("address", address)))


OTHERS = interfaces(
    interface("theirs", element("description", "not ours")),
    interface("shared", element("description", "theirs"), element("enabled", "false")),
) + system(
    element("contact", "them"),
    element("clock", element("timezone-utc-offset", "60")),
    element("ntp", server("theirs", "192.0.2.1")),
    element("dns-resolver", element("search", "theirs.example")),
)
REFUSED = interfaces(interface("refused", element("enabled", "perhaps")))


class Drawn:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def parts(self):
        """The texts of one or two steps."""
        parts = [self._interfaces(), self._system()]
        return ["".join(parts)] if self.random.random() < 0.6 else parts

    def _some(self, *choices):
        chosen = [each for each in choices if self.random.random() < 0.5]
        return [self.random.choice(each) if isinstance(each, list) else each for each in chosen]

    def _leaves(self, name, *values):
        return [element(name, value) for value in values]

    def _interfaces(self):
        entries = []
        for name in self._some("shared", "eth1", "eth2", "eth 3"):
            addresses = [
                [
                    element("address", element("ip", ip), element("prefix-length", length))
                    for length in ("24", "25")
                ]
                for ip in ("10.0.0.1", "10.0.1.1")
            ]
            ipv4 = "".join(self._some(self._leaves("mtu", "1400", "9000"), *addresses))
            settings = self._some(
                self._leaves("description", "uplink", "theirs", "a &amp; b"),
                self._leaves("enabled", "true", "false"),
                f'<ipv4 xmlns="{_YANG}:ietf-ip">{ipv4}</ipv4>',
            )
            entries.append(interface(name, *settings))
        return interfaces(*entries) if entries else ""

    def _system(self):
        zones = [*self._leaves("timezone-name", "UTC", "Europe/Oslo"), element("timezone-utc-offset", "120")]
        servers = self._some(
            *([server(name, f"192.0.2.{last}") for last in (1, 2)] for name in ("one", "theirs"))
        )
        domains = self.random.sample(self._leaves("search", "a.example", "b.example", "c.example"), 2)
        settings = self._some(
            self._leaves("contact", "us", "them"),
            self._leaves("location", "here", "there"),
            [element("clock", zone) for zone in zones],
            element("ntp", *servers),
            element("dns-resolver", *domains),
        )
        return system(*settings) if settings else ""
