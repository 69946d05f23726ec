"""A Linux machine with real accounts and PAM, for real OpenSSH and a real console server to run in.

It is a mount and a PID namespace, so its accounts and homes never touch the host, and all that it runs
ends with it. Start it inside `isolated_network()`.
"""

import itertools
import os
import secrets
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.lab import parts
from tests.lab.frr import make_key
from tests.lab.waiting import wait_until

PREPARE = """
set -e
cd "$1"
mkdir upper work etc home
mount -t overlay overlay -o lowerdir=/etc,upperdir=upper,workdir=work etc
mount --bind etc /etc
mount --bind home /home
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/log
mount -t tmpfs tmpfs /var/tmp
mkdir /run/sshd /run/lock
for service in sshd login passwd sudo; do
    cat > /etc/pam.d/$service <<END
auth required pam_unix.so nullok nodelay
account required pam_unix.so
password required pam_unix.so sha512
session required pam_permit.so
END
done
echo ready
# As process 1, the shell reaps orphans while it waits.
sleep infinity & wait
"""

BUSYBOX_ONLY = """
set -e
"$0" --install -s "${0%/*}"
for folder in /usr/bin /bin /usr/sbin /sbin; do "$0" mount --bind "${0%/*}" $folder; done
[ ! -d /usr/lib/openssh ] || "$0" mount -t tmpfs tmpfs /usr/lib/openssh
exec "$@"
"""


@dataclass(frozen=True)
class User:
    name: str
    password: str
    # Where the test sees the home folder, which is /home/NAME inside.
    home: Path


@dataclass(frozen=True)
class Sshd:
    port: int
    log_file: Path

    @property
    def log(self):
        return self.log_file.read_text()


def sockets(state, port):
    """The TCP sockets on a local port. Connecting to find out would take a console's only seat."""
    rows = [line.split() for line in Path("/proc/thread-self/net/tcp").read_text().splitlines()[1:]]
    code = {"established": "01", "listening": "0A"}[state]
    return [row for row in rows if row[1].endswith(f":{port:04X}") and row[3] == code]


class Machine:
    def __init__(self):
        self._sshd = parts.program("sshd", "apt-get install openssh-server")
        self.folder = Path(tempfile.mkdtemp(prefix="machine-lab-"))
        self.folder.chmod(0o755)
        self._numbers = itertools.count(3000)
        self._started = []

    def __enter__(self):
        unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._holder = subprocess.Popen(
            [*unshare, "sh", "-c", PREPARE, "sh", self.folder], stdout=subprocess.PIPE, text=True
        )
        assert self._holder.stdout.readline() == "ready\n"
        self._init = int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(self._holder.pid)]))
        self.key = make_key(self.folder / "client")
        self.host_key = make_key(self.folder / "host")
        self.authorized = Path(shutil.copy(f"{self.key}.pub", self.folder / "authorized"))
        return self

    def __exit__(self, *_):
        self._holder.kill()
        self._holder.communicate()
        for process in self._started:
            process.wait(30)
        shutil.rmtree(self.folder)

    def _enter(self, *command):
        return ["nsenter", "--target", str(self._init), "--mount", "--pid", *map(str, command)]

    def inside(self, *command, **options):
        done = subprocess.run(self._enter(*command), capture_output=True, text=True, timeout=60, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self, *command):
        """The file that the program's output goes to."""
        log_file = self.folder / f"{next(self._numbers)}.log"
        with log_file.open("w") as log:
            self._started.append(
                subprocess.Popen(self._enter(*command), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            )
        return log_file

    def user(self, password=None, expired=False):
        """A new account, which `self.key` can log in to as well."""
        number = next(self._numbers) + 20_000
        name, password = f"u{number}", secrets.token_hex(9) if password is None else password
        digest = password and subprocess.check_output(
            ["openssl", "passwd", "-6", "-stdin"], input=password, text=True
        )
        entries = {
            "passwd": f"{name}:x:{number}:{number}::/home/{name}:/bin/sh",
            "shadow": f"{name}:{digest.strip()}:{0 if expired else ''}::::::",
            "group": f"{name}:x:{number}:",
        }
        for file, entry in entries.items():
            with Path(f"/proc/{self._init}/root/etc/{file}").open("a") as table:
                print(entry, file=table)
        home = self.folder / "home" / name
        home.mkdir()
        os.chown(home, number, number)
        return User(name, password, home)

    def sshd(self, *settings, host_key=None, sftp="internal-sftp", address="127.0.0.1"):
        """Another OpenSSH server. Of two settings, the first counts, so these override the usual ones."""
        port = next(self._numbers)
        lines = [
            *settings,
            f"ListenAddress {address}:{port}",
            f"HostKey {host_key or self.host_key}",
            f"AuthorizedKeysFile {self.authorized}",
            f"Subsystem sftp {sftp}" if sftp else "",
            "PidFile none",
            "StrictModes no",
            "UsePAM yes",
            "KbdInteractiveAuthentication no",
            "LogLevel VERBOSE",
        ]
        config = self.folder / f"sshd-{port}.conf"
        config.write_text("\n".join(lines) + "\n")
        log_file = self.start(self._sshd, "-D", "-e", "-f", config)
        wait_until(lambda: sockets("listening", port))
        return Sshd(port, log_file)

    def dropbear(self, *options):
        """A Dropbear with `self.host_key`, which sees BusyBox's programs alone, and so no SFTP server."""
        dropbear = parts.program("dropbear", "apt-get install dropbear-bin")
        convert = parts.program("dropbearconvert", "apt-get install dropbear-bin")
        busybox = parts.program("busybox", "apt-get install busybox-static")
        port = next(self._numbers)
        key, programs = self.folder / f"dropbear-{port}.key", self.folder / f"busybox-{port}"
        self.inside(convert, "openssh", "dropbear", self.host_key, key)
        programs.mkdir()
        command = [shutil.copy(dropbear, programs), "-F", "-E", "-r", key, "-p", f"127.0.0.1:{port}"]
        log_file = self.start(
            "unshare", "--mount", "sh", "-c", BUSYBOX_ONLY, shutil.copy(busybox, programs), *command, *options
        )
        wait_until(lambda: sockets("listening", port))
        return Sshd(port, log_file)

    def serial_line(self):
        """The far end of a serial cable, with agetty and login behind it, started anew after a logout."""
        socat = parts.program("socat", "apt-get install socat")
        agetty = parts.program("agetty", "apt-get install util-linux")
        near, far = (self.folder / f"tty{next(self._numbers)}" for _ in range(2))
        # The cable holds both ends open itself, so it outlives a logout and a closed port.
        self.start(socat, f"pty,rawer,ignoreeof,link={near}", f"pty,rawer,ignoreeof,link={far}")
        wait_until(lambda: near.is_symlink() and far.is_symlink())
        line = far.readlink().relative_to("/dev")
        self.start("sh", "-c", 'while :; do setsid -w "$0" -J -L "$1" 115200 vt100; done', agetty, line)
        return near

    def console_server(self, line, protocol):
        """The port of a ser2net, whose `protocol` is "telnet" or "raw"."""
        ser2net = parts.program("ser2net", "apt-get install ser2net")
        # ser2net resolves even a numeric address only if the machine has one besides 127.0.0.1.
        self.inside("ip", "address", "replace", "192.0.2.1/32", "dev", "lo")
        port = next(self._numbers)
        config = self.folder / f"ser2net-{port}.yaml"
        config.write_text(
            "connection: &console\n"
            f"  accepter: {'telnet,' if protocol == 'telnet' else ''}tcp,127.0.0.1,{port}\n"
            f"  connector: serialdev,{line},115200n81,local\n"
        )
        self.start(ser2net, "-n", "-d", "-c", config)
        wait_until(lambda: sockets("listening", port))
        return port
