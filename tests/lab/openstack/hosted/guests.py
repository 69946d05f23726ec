"""The process guest: a process group, and a folder with its user-data and its console."""

import base64
import contextlib
import os
import shutil
import signal
import subprocess
import threading

from tests.lab.openstack.layout import CHECKOUT, GUESTS, SYSTEM_PATH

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


class Guest:
    """Runs the user-data with /bin/sh. Without a script, it idles as a booted server would."""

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
        self.process.wait()
