"""The campaign's router and Linux host: how they are broken, and how they are read without the product."""

import logging
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

import paramiko

from tests.lab.frr import DAEMONS, Router
from tests.lab.machine import Machine, sockets
from tests.lab.waiting import wait_until
from tests.system.faults import configuration

# paramiko would print each reset of a login that has served its purpose.
logging.getLogger("paramiko").addHandler(logging.NullHandler())

# Debian's own takes a tenth of a second for each login.
_QUICK_PAM = (
    "auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_permit.so\n"
)


class _OnDisk:
    """An appliance whose folder is on a disk that can be filled."""

    def __init__(self, disk):
        super().__init__()
        self.disk = disk
        self.folder.rmdir()
        self.folder = disk.folder / "system"
        self.folder.mkdir(0o755)


class FaultyRouter(_OnDisk, Router):
    def __enter__(self):
        super().__enter__()
        self.inside("tee", "/etc/pam.d/sshd", input=_QUICK_PAM)
        self.inside("chpasswd", "--crypt-method", "SHA512", input=f"{self.username}:{self.password}")
        self._file = self.folder / "frr/frr.conf"
        # What it shows with no setting of ours or of others.
        self.bare = self.running_lines()
        return self

    def running_lines(self):
        return configuration.parse(self.running())

    def saved_lines(self):
        return configuration.parse(self.saved())

    def last_saved(self):
        """FRR moves the old file aside before it writes, so after a save that fails only that is left."""
        for file in (self._file, self._file.with_suffix(".conf.sav")):
            with suppress(FileNotFoundError):
                if text := file.read_text():
                    return text
        return ""

    def reset(self):
        """To the others' lines alone, running and saved."""
        foreign = self.bare | set(configuration.lines_of(configuration.FOREIGN))
        if self.saved_lines() == foreign == self.running_lines():
            return
        removals = [f"no {line[0]}" for line in self.running_lines() - self.bare if len(line) == 1]
        lines = [*removals, *configuration.text_of(configuration.FOREIGN)]
        shown = self.vtysh("configure terminal", *lines, "end", "write memory")
        assert self.saved_lines() == foreign, shown

    def fill_disk(self):
        """By its inodes. Without free blocks, FRR writes an empty file and says that it has saved."""
        if self.saved():
            self._file.with_suffix(".conf.sav").unlink(missing_ok=True)
        self.disk.use_up_inodes()

    def power_off(self):
        self._boots_from = self.last_saved()
        self.stop("sshd", *DAEMONS)
        _kill_all_under(self.init)

    def power_on(self):
        self.restart(*DAEMONS)
        self._load(self._boots_from)
        self.start_sshd()

    def restart_daemon(self, name):
        """It comes back with its part of what was saved."""
        if name == "sshd":
            self.start_sshd()
            return
        saved = self.last_saved()
        self.restart(name)
        self._load(saved, "--daemon", name)

    def _load(self, text, *options):
        Path(f"/proc/{self.init}/root/run/boot.conf").write_text(text)
        self.inside("vtysh", *options, "--inputfile", "/run/boot.conf")


class FaultyHost(_OnDisk, Machine):
    def __enter__(self):
        super().__enter__()
        self.ssh_port = self.sshd("MaxStartups 100").port
        return self

    def power_off(self):
        _kill_all_under(self._init)
        self._started.pop().wait()

    def power_on(self):
        wait_until(lambda: not sockets("listening", self.ssh_port))
        self.start(self._sshd, "-D", "-e", "-f", self.folder / f"sshd-{self.ssh_port}.conf")
        wait_until(lambda: sockets("listening", self.ssh_port))

    def restart_sshd(self):
        """Its sessions live on."""
        entry = self._started.pop()
        os.kill(Router._child_of(entry.pid), signal.SIGKILL)
        entry.wait()
        self.power_on()


def logs_in(port, username, password):
    """A real login, past the proxies."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        session = paramiko.Transport(connection)
        session.banner_timeout = session.handshake_timeout = session.auth_timeout = 120
        session.start_client()
        with suppress(paramiko.AuthenticationException):
            session.auth_password(username, password)
        is_in = session.is_authenticated()
        # Its thread must have ended before the descriptor is free, or it may read another connection's data.
        connection.shutdown(socket.SHUT_RDWR)
        session.join()
        return is_in


def _kill_all_under(init):
    """Everything in its PID namespace, but for itself and the `sleep` that keeps it alive."""
    namespace = Path(f"/proc/{init}/ns/pid").readlink()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_inside = (process / "ns/pid").readlink() == namespace and int(process.name) != init
            if is_inside and (process / "cmdline").read_bytes() != b"sleep\0infinity\0":
                os.kill(int(process.name), signal.SIGKILL)
