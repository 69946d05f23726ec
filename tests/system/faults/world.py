"""The real services of one lane of the campaign, in network and mount namespaces of their own."""

import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import hvac

from tests.lab.network import isolated_network
from tests.lab.vault import VaultServer
from tests.system.faults import proxies
from tests.system.faults.appliances import FaultyHost, FaultyRouter
from tests.system.faults.disks import a_disk, own_mounts


class World:
    def __init__(self, stack):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="faults-")))
        self.folder.chmod(0o755)

        def disk(name, options="size=16m"):
            return stack.enter_context(a_disk(self.folder / name, options))

        self.ledger_disk, self.store_disk = disk("ledger"), disk("store")
        self.router = stack.enter_context(FaultyRouter(disk("router", "size=64m,nr_inodes=200")))
        self.host = stack.enter_context(FaultyHost(disk("host")))
        self.vault = stack.enter_context(VaultServer(self.folder))
        vault_port = int(self.vault.address.rpartition(":")[2])
        self.to_router = proxies.Link(self.router.ssh_port)
        self.to_host = proxies.Link(self.host.ssh_port, "0.0.0.0")
        self.to_vault, self.to_launcher = proxies.Web(vault_port), proxies.Signals(vault_port)

    def cut_all(self):
        for proxy in (self.to_router, self.to_host, self.to_vault, self.to_launcher):
            proxy.cut()

    def free_disks(self):
        for disk in (self.ledger_disk, self.store_disk, self.router.disk, self.host.disk):
            disk.free()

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
    own_mounts()
    with isolated_network(), ExitStack() as stack:
        yield World(stack)
