"""What the reader of ansible.md has: Ansible, and three real FRR routers on a switch, which they know."""

import os
import subprocess
from contextlib import ExitStack, contextmanager

from tests.lab import parts
from tests.lab.frr import Router
from tests.lab.network import isolated_network

ADDRESSES = {"spine1": "192.0.2.1", "leaf1": "192.0.2.11", "leaf2": "192.0.2.12"}


class PeeringRouter(Router):
    ssh_port = 22
    bgp_port = 179


def ip(*commands, **options):
    program = parts.program("ip", "apt-get install iproute2")
    subprocess.run([program, "-batch", "-"], input="\n".join(commands), text=True, check=True, **options)


@contextmanager
def ansible_team(cli):
    """Yields the routers by name. Each has a network namespace of its own."""
    ansible = parts.tool("ansible", "ansible-inventory").parent
    with isolated_network(), ExitStack() as held:
        ip("link add switch type bridge", "address add 192.0.2.254/24 dev switch", "link set switch up")
        outside = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        held.callback(os.close, outside)
        routers = {}
        for name, address in ADDRESSES.items():
            with isolated_network():
                cable = f"link add eth0 type veth peer name {name} netns /proc/self/fd/{outside}"
                ip(cable, f"address add {address}/24 dev eth0", "link set eth0 up", pass_fds=[outside])
                router = PeeringRouter(ssh_address=address)
                router.password = "the-same-on-all-3"
                routers[name] = held.enter_context(router)
            ip(f"link set {name} master switch up")
        (cli.folder / ".ssh").mkdir()
        known = subprocess.run(["ssh-keyscan", "-H", *ADDRESSES.values()], capture_output=True, check=True)
        (cli.folder / ".ssh/known_hosts").write_bytes(known.stdout)
        cli.environment |= {
            "HOME": str(cli.folder),
            "PATH": f"{ansible}:{cli.environment['PATH']}",
            "LC_ALL": "C.UTF-8",
            "PYTHONWARNINGS": "ignore",
            "ROUTER_PASSWORD": router.password,
        }
        yield routers
