"""A hundred appliances: a real bgpd each, reached through one real sshd at an address of its own."""

import socket
from pathlib import Path

from tests.bench import contenders as start
from tests.bench import report
from tests.bench.contenders import BARE, NORNIR, OURS
from tests.bench.measure import Contender, Spoiled, median
from tests.bench.one_router import community_lists, require_exactly
from tests.lab.frr import Router
from tests.lab.waiting import wait_until

COUNT, AT_A_TIME = 100, 50

# The account's shell: vtysh, on the daemon of the address that was dialled.
SHELL = """#!/bin/sh
set -- $SSH_CONNECTION
exec vtysh --vty_socket "/run/frr/$3"
"""
START = """
for address; do
    install -d -o frr -g frrvty /run/frr/$address
    "$0" --daemon --no_zebra --bgp_port 0 --vty_port 0 --config_file /etc/frr/bgpd.conf \\
        --vty_socket /run/frr/$address --pid_file /run/frr/$address/pid >/dev/null 2>&1 &
done
wait
"""


def addresses(count):
    return [f"127.1.{n // 250}.{n % 250 + 1}" for n in range(count)]


class Fleet(Router):
    def __init__(self, work):
        # All of the namespace's addresses, which are loopback's. sshd listens on at most 16 named ones.
        super().__init__(ssh_address="0.0.0.0")
        self.work = work

    def start_frr(self):
        (self.folder / "frr/vtysh.conf").write_text("service integrated-vtysh-config\n")
        (self.folder / "frr/bgpd.conf").write_text("hostname lab\n")
        shell = self.folder / "shell"
        shell.write_text(SHELL)
        shell.chmod(0o755)
        self.inside("usermod", "--shell", shell, self.username)
        self.inside("sh", "-c", START, self.programs["bgpd"], *self.work)
        wait_until(lambda: all(self._socket(address).exists() for address in self.work))
        self._clean = {address: self._running(address) for address in self.work}

    def start_sshd(self):
        # By default sshd starts to drop connections once 10 are logging in.
        super().start_sshd(f"MaxStartups {2 * len(self.work)}")

    def reset(self):
        for address, lines in self.work.items():
            self._ask(address, "configure terminal", *(f"no {line}" for line in lines), "end")
            if self._running(address) != self._clean[address]:
                raise Spoiled(f"{address} could not be reset")

    def check(self, _output):
        for address, lines in self.work.items():
            require_exactly(lines, self._running(address))

    def _socket(self, address):
        return Path(f"/proc/{self.init}/root/run/frr/{address}/bgpd.vty")

    def _running(self, address):
        return self._ask(address, "show running-config")

    def _ask(self, address, *commands):
        """As vtysh would, which takes too long to start a hundred times. A reply ends in 0, 0, 0, status."""
        with socket.socket(socket.AF_UNIX) as vty:
            vty.settimeout(60)
            vty.connect(str(self._socket(address)))
            for command in ["enable", *commands]:
                vty.sendall(command.encode() + b"\0")
                reply = b""
                while reply[-4:-1] != b"\0\0\0":
                    if not (piece := vty.recv(65536)):
                        raise Spoiled(f"the bgpd of {address} hung up")
                    reply += piece
        return reply[:-4].decode()


def work_of_fleet():
    return {address: community_lists(10, f"{address}-") for address in addresses(COUNT)}


def race(bench, routers):
    """Prints the table, and returns the samples."""
    work, port = routers.work, routers.ssh_port
    steps = start.config_step(community_lists(10, "{{ inputs.address }}-"))
    contenders = [
        Contender(OURS, start.ours(port, steps, "--parallel", AT_A_TIME, addresses=work), routers, 5),
        Contender(NORNIR, start.nornir(port, work, AT_A_TIME), routers, 5),
        Contender(BARE, start.bare(port, work, AT_A_TIME), routers, 3),
    ]
    results = bench.race(contenders, watched=True)
    columns = {
        "Its own processor time, s": lambda samples: f"{median(samples, 'processor'):.1f}",
        "The machine's, s": lambda samples: f"{median(samples, 'machine'):.1f}",
        "Peak memory, MB": _memory,
    }
    report.times(results, OURS, extra=columns)
    return results


def fleet(bench):
    report.heading(
        f"{COUNT} real routers, {AT_A_TIME} at a time",
        f"Each is a real bgpd of its own on a loopback address, and gets 10 lines that name it. One OpenSSH "
        "serves them all, with `MaxStartups` raised. Its logins and vtysh share the cores with the tool, "
        f"so `{BARE}` shows the floor. Ours is one worker, with `--each` and `--parallel`.",
    )
    with Fleet(work_of_fleet()) as routers:
        race(bench, routers)
    return []


def _memory(samples):
    own, worker = max(s.memory for s in samples), max(s.worker_memory for s in samples)
    return f"worker {worker:.0f}, launcher {own:.0f}" if worker else f"{own:.0f}"
