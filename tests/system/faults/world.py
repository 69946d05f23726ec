"""The real services of one lane of the campaign, in a network namespace of their own."""

import ctypes
import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import hvac

from tests.lab.frr import DAEMONS, Router
from tests.lab.machine import Machine
from tests.lab.network import isolated_network
from tests.lab.vault import VaultServer
from tests.system.faults import proxies

_crypt = ctypes.CDLL("libcrypt.so.1").crypt
_crypt.restype = ctypes.c_char_p


class World:
    def __init__(self, folder, router, machine, vault):
        self.folder, self.router, self.machine, self.vault = folder, router, machine, vault
        vault_port = int(vault.address.rpartition(":")[2])
        self.to_router, self.to_host = proxies.Link(router.ssh_port), proxies.Link(None, "0.0.0.0")
        self.to_vault, self.to_launcher = proxies.Web(vault_port), proxies.Signals(vault_port)
        self.start_host()

    def cut_all(self):
        for proxy in (self.to_router, self.to_host, self.to_vault, self.to_launcher):
            proxy.cut()

    def kill_host(self):
        for pid in _descendants(self._sshd):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.to_host.cut()

    def start_host(self):
        self.to_host.target = self.machine.sshd("MaxStartups 100").port
        self._sshd = self.machine._started[-1].pid

    def kill_router(self):
        self.to_router.cut()
        self.router.stop("sshd", *DAEMONS)
        self.to_router.cut()

    def start_router(self):
        """With what was saved, and no more."""
        saved = self.router.saved()
        self.router.start_frr()
        if saved:
            (self.router.folder / "frr/frr.conf").write_text(saved)
            self.router.inside("sh", "-c", "chown frr:frrvty /etc/frr/frr.conf; chmod 660 /etc/frr/frr.conf")
            self.router.inside("vtysh", "--boot")
        self.router.start_sshd()

    def clear_router(self):
        there = ("ip prefix-list EDGE seq 99 deny any", "router bgp 65000", "exit")
        gone = ("no router bgp 65000", "no ip prefix-list EDGE")
        shown = self.router.vtysh("configure terminal", *there, *gone, "end", "show running-config")
        assert not any(word in shown for word in ("EDGE", "bgp 65000"))
        (self.router.folder / "frr/frr.conf").unlink(missing_ok=True)

    def opens(self, user, password):
        """By the shadow file, which the product never reads."""
        entries = (self.machine.folder / "upper/shadow").read_text().splitlines()
        [digest] = [entry.split(":")[1].encode() for entry in entries if entry.startswith(f"{user.name}:")]
        return _crypt(password.encode(), digest) == digest

    def seconds_left(self, token):
        """Of a Vault token, or None if it opens nothing."""
        with suppress(hvac.exceptions.Forbidden, hvac.exceptions.InvalidRequest):
            return self.vault.client.auth.token.lookup(token)["data"]["ttl"]
        return None

    def workers(self):
        """The command line and the environment of each worker in this namespace, by its id."""
        here, found = Path("/proc/thread-self/ns/net").readlink(), {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "ns/net").readlink() == here:
                    line = (process / "cmdline").read_bytes()
                    if b"bootstrapper" in line and b"\0worker\0" in line:
                        found[int(process.name)] = line + (process / "environ").read_bytes()
        return found


@contextmanager
def a_world():
    with isolated_network(), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="faults-")))
        yield World(folder, *map(stack.enter_context, (Router(), Machine(), VaultServer(folder))))


def _descendants(pid):
    listed = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True).stdout.split()
    return [each for child in map(int, listed) for each in (child, *_descendants(child))]
