"""Real appliances for the tests of `ensure`. Each is read over a path that the product never takes."""

import json
from contextlib import contextmanager
from xml.etree.ElementTree import fromstring

from tests.lab.frr import Router
from tests.lab.machine import Machine
from tests.lab.netconfd import Netconfd
from tests.lab.network import isolated_network
from tests.system.ensure import frr_configurations, netconf_configurations


class Site:
    def job(self, *steps, name="pair", **keys):
        """A text stands for a step that ensures it. The password is the secret `login`."""
        appliance = self.appliance | {"host": "127.0.0.1", "password": "{{ secrets.login }}"}
        head = {"version": 1, "name": name, "timeout": "40s"} | keys
        head["secrets"] = {"login": "env:LOGIN"} | head.get("secrets", {})
        steps = [{"ensure": step} if isinstance(step, str) else step for step in steps]
        return json.dumps(head | {"appliances": {"router": appliance}, "steps": steps}, indent=1)


class FrrSite(Site):
    refused = "ip route 10.99.0.0/33 blackhole\n"

    def __init__(self, router):
        self.router, self.password = router, router.password
        self.appliance = {"driver": "frr", "port": router.ssh_port, "username": router.username}

    def shown(self):
        return self.router.running()

    def by_hand(self, text):
        self.router.vtysh("configure terminal", *text.splitlines())
        return self.shown()

    def pair(self, seed):
        """Puts others' lines there, and returns two configurations."""
        has_bgp = seed % 2 == 0
        self.by_hand(frr_configurations.OTHERS + frr_configurations.OTHERS_BGP * has_bgp)
        return [frr_configurations.Drawn(2 * seed + side, has_bgp=has_bgp).parts() for side in (0, 1)]


class NetconfSite(Site):
    refused = netconf_configurations.REFUSED

    def __init__(self, machine, *options):
        self.server = Netconfd(machine, machine.user(), "--with-startup=true", "--module=ietf-ip", *options)
        self.password = self.server.user.password
        self.appliance = {"driver": "netconf", "port": self.server.port, "username": self.server.user.name}

    def shown(self, source="running"):
        with self.server.session() as ask:
            reply = fromstring(ask(f"<get-config><source><{source}/></source></get-config>"))
        return "\n".join(line for top in reply.find("{*}data") for line in _outline(top, ""))

    def by_hand(self, xml):
        with self.server.session() as ask:
            ask(f"<edit-config><target><candidate/></target><config>{xml}</config></edit-config>")
            ask("<commit/>")
        return self.shown()

    def pair(self, seed):
        self.by_hand(netconf_configurations.OTHERS)
        return [netconf_configurations.Drawn(2 * seed + side).parts() for side in (0, 1)]


def _outline(element, indent):
    yield f"{indent}{element.tag.rpartition('}')[2]} {(element.text or '').strip()}".rstrip()
    for inner in element:
        yield from _outline(inner, indent + " ")


@contextmanager
def started(kind):
    with isolated_network(), Router() if kind == "frr" else Machine() as server:
        yield FrrSite(server) if kind == "frr" else NetconfSite(server)


class Lab:
    """Takes jobs on a site in this process."""

    def __init__(self, site, direct):
        self.site, self.direct = site, direct
        self.shown, self.by_hand = site.shown, site.by_hand
        self.found = site.shown()

    def __call__(self, *steps, action="CREATE", check=False, **keys):
        secrets = {name: f"env:{name}" for name in self.direct.secrets}
        return self.direct(self.site.job(*steps, secrets=secrets, **keys), action=action, check=check)

    def update(self, *steps, **keys):
        return self(*steps, action="UPDATE", **keys)

    def delete(self, *steps, **keys):
        return self(*steps or [""], action="DELETE", **keys)

    def has(self, line):
        return line in map(str.strip, self.shown().splitlines())

    def is_as_found(self):
        return self.shown() == self.found
