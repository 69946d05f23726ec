"""Nornir with netmiko, on threads. Arguments: PORT FILE THREADS, where the file maps addresses to lines."""

import json
import os
import sys
from pathlib import Path

from nornir.core import Nornir
from nornir.core.inventory import Host, Hosts, Inventory
from nornir.core.plugins.connections import ConnectionPluginRegister
from nornir.plugins.runners import ThreadedRunner
from nornir_netmiko import netmiko_send_config

port, file, threads = sys.argv[1:]
lines = json.loads(Path(file).read_text())
login = {"username": "netops", "password": os.environ["ROUTER_PASSWORD"], "platform": "cisco_ios"}
hosts = Hosts({address: Host(address, hostname=address, port=int(port), **login) for address in lines})


def configure(task):
    task.run(netmiko_send_config, config_commands=lines[task.host.name], error_pattern=r"(?m)^%")
    task.host.close_connections()


ConnectionPluginRegister.auto_register()
Nornir(Inventory(hosts), runner=ThreadedRunner(int(threads))).run(configure).raise_on_error()
