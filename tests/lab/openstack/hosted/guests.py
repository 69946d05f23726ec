"""The two kinds of guest. Each is a process group, and a folder with its disks and its console."""

import base64
import contextlib
import ipaddress
import os
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

from tests.lab.openstack.layout import CHECKOUT, GUESTS, SYSTEM_PATH


class Guest:
    def __init__(self, server_id):
        self.folder = GUESTS / server_id
        self.console = self.folder / "console.log"
        self.process = None
        self.ended = threading.Event()
        self.ended.set()

    def start(self, instance, network_info, when_ended):
        self.console.touch()
        self.process = self.launch(instance, network_info)
        (self.folder / "pid").write_text(str(self.process.pid))
        self.ended.clear()
        threading.Thread(target=self._watch, args=[when_ended], daemon=True).start()

    def _watch(self, when_ended):
        self.wait()
        (self.folder / "pid").unlink(missing_ok=True)
        self.ended.set()
        when_ended()

    def wait(self):
        self.process.wait()

    def send(self, number):
        if self.process and self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def stop(self):
        self.send(signal.SIGKILL)
        if not self.ended.wait(30):
            raise TimeoutError(f"the guest in {self.folder} has not ended")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Machine(Guest):
    """Boots `disk.qcow2` with `config.iso` under QEMU."""

    def launch(self, instance, network_info):
        command = [
            *("qemu-system-x86_64", "-nodefaults", "-display", "none", *_accelerator()),
            *(
                "-uuid",
                instance.uuid,
                "-m",
                str(instance.flavor.memory_mb),
                "-smp",
                str(instance.flavor.vcpus),
            ),
            *("-drive", "file=disk.qcow2,format=qcow2,if=virtio,cache=unsafe"),
            *("-drive", "file=config.iso,format=raw,media=cdrom,readonly=on"),
            *("-chardev", "file,id=console,path=console.log,append=on", "-serial", "chardev:console"),
            *("-device", "virtio-rng-pci"),
        ]
        for number, port in enumerate(network_info):
            command += ["-netdev", f"user,id=net{number},ipv6=off,{_mirror_of_subnet(port)}"]
            command += ["-device", f"virtio-net-pci,netdev=net{number},mac={port['address']},romfile="]
        # QEMU's own complaints go to nova-compute's log.
        return subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, start_new_session=True)


def _accelerator():
    # Some virtual machines have a /dev/kvm that opens, but cannot run an ordinary guest.
    hardware = re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    return ["-accel", "kvm", "-accel", "tcg"] if hardware else ["-accel", "tcg"]


def _mirror_of_subnet(port):
    """User-mode networking in which DHCP and the config drive agree on the port's address and gateway."""
    for subnet in port["network"]["subnets"]:
        if subnet["version"] == 4 and subnet["ips"]:
            address, gateway = subnet["ips"][0]["address"], (subnet["gateway"] or {}).get("address")
            hosts = map(str, ipaddress.ip_network(subnet["cidr"]).hosts())
            spare = (host for host in hosts if host not in (address, gateway))
            router = f"host={gateway}" if gateway else f"host={next(spare)},restrict=on"
            return f"net={subnet['cidr']},dhcpstart={address},dns={next(spare)},{router}"
    return "restrict=on"


# Runs as root in the guest's new namespaces, from its folder: $1 is the checkout, $2 the console.
# The checkout is mounted again because it may be under /tmp. The guest is `nobody`, with the one
# capability of reading any file, since Python may be installed under /root.
BOOT = """
exec 3<user-data
cd "$1"
for folder in /run /tmp /var/tmp; do mount -t tmpfs -o mode=1777 tmpfs $folder; done
mkdir -p "$1" /run/bin
mount --no-canonicalize --bind . "$1"
for device in /dev/console /dev/ttyS0; do [ ! -e $device ] || mount --bind "$2" $device; done
cat <&3 >/run/user-data
exec 3<&-
printf '#!/bin/sh\\nkill -KILL -1\\n' >/run/bin/poweroff
chmod 755 /run/bin/poweroff
sed '/^nobody:/s|:[^:]*:[^:]*$|:/tmp:/bin/sh|' /etc/passwd >/run/passwd
mount --bind /run/passwd /etc/passwd
mount -t devpts -o gid=5,mode=620 devpts /dev/pts
cd /tmp
only=-all,+dac_read_search
exec setpriv --reuid=nobody --regid=nogroup --clear-groups --no-new-privs \\
    --bounding-set=$only --inh-caps=$only --ambient-caps=$only /bin/sh -c '/bin/sh /run/user-data; exit'
"""


class Process(Guest):
    """Runs the user-data with /bin/sh. Without a script, it idles as a booted server would."""

    def launch(self, instance, network_info):
        script = base64.b64decode(instance.user_data or "")
        (self.folder / "user-data").write_bytes(script if script.startswith(b"#!") else b"sleep infinity\n")
        self.terminal, console = os.openpty()
        os.fchmod(console, 0o666)
        namespaces = ["--pid", "--mount-proc", "--uts", "--ipc", *([] if network_info else ["--net"])]
        path = f"/run/bin:{os.environ.get('LAB_GUEST_PATH', SYSTEM_PATH)}"
        address = next((ip["address"] for port in network_info for ip in port.fixed_ips()), "")
        try:
            return subprocess.Popen(
                [
                    "unshare",
                    *namespaces,
                    "--kill-child",
                    "sh",
                    "-ec",
                    BOOT,
                    "sh",
                    CHECKOUT,
                    os.ttyname(console),
                ],
                cwd=self.folder,
                env={"PATH": path, "HOME": "/tmp", "GUEST_ADDRESS": address},
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )
        finally:
            os.close(console)

    def wait(self):
        # Reading a terminal fails once its last writer has gone.
        with self.console.open("ab", buffering=0) as log, contextlib.suppress(OSError):
            while output := os.read(self.terminal, 65536):
                log.write(output)
        os.close(self.terminal)
        super().wait()
