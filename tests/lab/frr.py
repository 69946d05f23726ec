"""A real FRR, behind real OpenSSH and its own telnet VTYs.

It runs in mount and PID namespaces of its own, so its accounts, sockets and files never touch the
host. Start it inside `isolated_network()`, because zebra changes the kernel's routes.
"""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.lab import parts
from tests.lab.waiting import wait_until

DAEMONS = {"zebra": 2601, "staticd": 2616, "bgpd": 2605}
ROUTING_DAEMONS = {"ospfd": 2604, "ospf6d": 2606, "pimd": 2611}
INSTALL = "apt-get install frr openssh-server"

PREPARE = """
set -e
cd "$1"
mkdir upper work etc frr
mount -t overlay overlay -o lowerdir=/etc,upperdir=upper,workdir=work etc
mount --bind etc /etc
mount --bind frr /etc/frr
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/tmp
mount -t tmpfs tmpfs /var/log
mount -t tmpfs tmpfs /home
mkdir /run/sshd
install -d -o frr -g frr /run/frr
chown frr:frrvty /etc/frr
chmod 775 /etc/frr
useradd --create-home --groups frr,frrvty --shell /usr/bin/vtysh netops
echo ready
# As process 1, the shell reaps orphans while it waits.
sleep infinity & wait
"""


def listening(port, address="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


def make_key(path, kind="ed25519", *options):
    path.unlink(missing_ok=True)
    keygen = parts.program("ssh-keygen", "apt-get install openssh-client")
    subprocess.run([keygen, "-q", "-t", kind, "-N", "", "-f", path, *options], check=True)
    return path


class Router:
    username = "netops"
    ssh_port = 2222
    # With 0, bgpd does not listen.
    bgp_port = 0

    def __init__(self, ssh_address="127.0.0.1", vty_address="127.0.0.1", daemons=DAEMONS, tcli=()):
        """The daemons in `tcli` keep a candidate, which has to be committed."""
        self.tcli = tcli
        self.daemons = daemons
        self.vty_address = vty_address
        self.ssh_address = ssh_address
        self.sshd = parts.program("sshd", INSTALL)
        self.programs = {name: parts.program(name, INSTALL) for name in daemons}
        self.password, self.vty_password, self.enable_password = (secrets.token_hex(9) for _ in range(3))
        self.folder = Path(tempfile.mkdtemp(prefix="frr-lab-"))
        self.folder.chmod(0o755)
        self.pids = {}

    def __enter__(self):
        unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self.holder = subprocess.Popen(
            [*unshare, "sh", "-c", PREPARE, "sh", self.folder], stdout=subprocess.PIPE, text=True
        )
        assert self.holder.stdout.readline() == "ready\n"
        self.init = self._child_of(self.holder.pid)
        self.inside("chpasswd", input=f"{self.username}:{self.password}")
        self.key = make_key(self.folder / "client")
        self.new_host_keys()
        self.start_frr()
        self.start_sshd()
        return self

    def __exit__(self, *_):
        self.stop(*self.pids)
        self.holder.kill()
        self.holder.communicate()
        shutil.rmtree(self.folder)

    @staticmethod
    def _child_of(pid):
        return int(wait_until(lambda: subprocess.getoutput(f"ps -o pid= --ppid {pid}")))

    def _enter(self, *command):
        return ["nsenter", "--target", str(self.init), "--mount", "--pid", *command]

    def inside(self, *command, **options):
        done = subprocess.run(self._enter(*command), capture_output=True, text=True, timeout=60, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _start(self, name, *command):
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(self._enter(*command), stdout=log, stderr=log)
        self.pids[name] = (process, self._child_of(process.pid))

    def stop(self, *names):
        for name in set(names) & set(self.pids):
            process, pid = self.pids.pop(name)
            os.kill(pid, 9)
            process.wait(10)

    def start_frr(self):
        """Start the daemons with a configuration that holds nothing but the VTY passwords."""
        self.stop(*self.daemons)
        etc = self.folder / "frr"
        for old in etc.iterdir():
            old.unlink()
        (etc / "vtysh.conf").write_text("service integrated-vtysh-config\n")
        shutil.chown(etc / "vtysh.conf", "frr", "frrvty")
        for name in self.daemons:
            first = etc / f"{name}.conf"
            first.write_text(
                f"hostname lab\npassword {self.vty_password}\nenable password {self.enable_password}\n"
            )
            shutil.chown(first, "frr", "frr")
        self.restart(*self.daemons)

    def restart(self, *names):
        """Kill daemons, and start each from its own file."""
        self.stop(*names)
        for name in names:
            options = ["-A", self.vty_address, "-f", f"/etc/frr/{name}.conf"]
            options += ["--tcli"] if name in self.tcli else []
            self._start(
                name, self.programs[name], *options, *(["-p", str(self.bgp_port)] if name == "bgpd" else [])
            )
        wait_until(lambda: all(listening(self.daemons[name], self.vty_address) for name in names))

    def start_watchfrr(self):
        """FRR's service runs it, and vtysh then saves through it. This one restarts no daemon."""
        self._start("watchfrr", parts.program("watchfrr", INSTALL), "--dry", "--interval", "1", *self.daemons)
        wait_until(
            lambda: self.inside("sh", "-c", "vtysh -c 'show watchfrr'; :").count(" Up") == len(self.daemons)
        )

    def new_host_keys(self):
        self.host_keys = {kind: make_key(self.folder / f"host_{kind}", kind) for kind in ("ed25519", "ecdsa")}

    def start_sshd(self, *settings):
        self.stop("sshd")
        lines = [
            *settings,
            f"ListenAddress {self.ssh_address}:{self.ssh_port}",
            *(f"HostKey {key}" for key in self.host_keys.values()),
            f"AuthorizedKeysFile {self.key}.pub",
            "StrictModes no",
            "UsePAM yes",
            "KbdInteractiveAuthentication no",
            "LogLevel VERBOSE",
        ]
        (self.folder / "sshd_config").write_text("\n".join(lines) + "\n")
        (self.folder / "sshd.log").write_text("")
        self._start("sshd", self.sshd, "-D", "-e", "-f", self.folder / "sshd_config")
        wait_until(lambda: listening(self.ssh_port, self.ssh_address))

    def sshd_log(self):
        return (self.folder / "sshd.log").read_text()

    def vtysh(self, *commands):
        """Ask the daemons over their Unix sockets, a path that the product never takes."""
        return self.inside("vtysh", *(word for command in commands for word in ("-c", command)))

    def running(self):
        return self.vtysh("show running-config")

    def saved(self):
        saved = self.folder / "frr/frr.conf"
        return saved.read_text() if saved.exists() else ""
