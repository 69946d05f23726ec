"""Small file systems that can be filled, in a mount namespace that ends with this process."""

import os
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

from tests.lab import parts
from tests.lab.network import libc

_CLONE_NEWNS = 0x20000


def own_mounts():
    """For good, so only in a process that is there for this."""
    parts.root("for a mount namespace")
    if libc.unshare(_CLONE_NEWNS):
        parts.missing("needs a mount namespace")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)


class Disk:
    def __init__(self, folder):
        self.folder = folder
        self._ballast = folder / "ballast"
        self._ballast.mkdir()

    def fill(self):
        """No file can grow."""
        room = os.statvfs(self.folder)
        with (self._ballast / "blocks").open("ab") as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), file.tell(), room.f_bavail * room.f_frsize)

    def use_up_inodes(self):
        """No file can be made."""
        with suppress(OSError):
            for number in count():
                (self._ballast / str(number)).touch()

    def free(self):
        for file in self._ballast.iterdir():
            file.unlink()


@contextmanager
def a_disk(folder, options):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"mode=755,{options}", "tmpfs", folder], check=True)
    try:
        yield Disk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
