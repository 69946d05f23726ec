"""A real BIRD 2, with birdc as the forced command of real OpenSSH."""

import subprocess

from tests.lab import parts
from tests.lab.waiting import wait_until

INSTALL = "apt-get install bird2"

DRIVER = r"""
version: 1
transports: {ssh: {}}
modes:
  main: {prompt: '(?P<name>bird)>'}
mode: main
errors: ['^syntax error', '^No such command']
config: {mode: main}
"""


def start_bird(machine, routes):
    """The SSH server that leads to it. It has this many static routes, in the protocol `fixed`."""
    bird, birdc = (parts.program(name, INSTALL) for name in ("bird", "birdc"))
    config, control = machine.folder / "bird.conf", machine.folder / "bird.ctl"
    lines = "".join(f"route 10.{n // 256}.{n % 256}.0/24 blackhole;\n" for n in range(routes))
    config.write_text(f"router id 192.0.2.1;\nprotocol static fixed {{ ipv4;\n{lines}}}\n")
    machine.start(bird, "-f", "-c", config, "-s", control)
    ask = [birdc, "-s", control, "show route count"]
    wait_until(lambda: f"{routes} of {routes}" in subprocess.run(ask, capture_output=True, text=True).stdout)
    control.chmod(0o666)
    return machine.sshd(f"ForceCommand {birdc} -s {control}")
