"""Runs in fake-switches' own environment: a Cisco switch on loopback, over SSH and telnet.

It reads the login and enable passwords from its first line of input. Each later line gets its state as JSON.
"""

import json
import sys
import threading

from fake_switches.cisco.cisco_core import CiscoSwitchCore
from fake_switches.switch_configuration import SwitchConfiguration
from fake_switches.transports import SwitchSshService, SwitchTelnetService
from twisted.internet import reactor


class Configuration(SwitchConfiguration):
    saved = None

    def commit(self):
        self.saved = self.names()

    def names(self):
        return {vlan.number: vlan.name for vlan in self.vlans if vlan.number != 1}


def report():
    for _ in sys.stdin:
        print(json.dumps({"running": switch.names(), "saved": switch.saved, **ports}), flush=True)
    reactor.callFromThread(reactor.stop)


password, enable = input().split()
switch = Configuration("127.0.0.1", name="sw1", privileged_passwords=[enable])
core, users = CiscoSwitchCore(switch), {"admin": password.encode()}
ports = {
    name: service("127.0.0.1", 0, core, users).hook_to_reactor(reactor).getHost().port
    for name, service in (("ssh", SwitchSshService), ("telnet", SwitchTelnetService))
}
threading.Thread(target=report, daemon=True).start()
reactor.run()
