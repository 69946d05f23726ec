"""OpenStack's config drive: a CD-ROM or disk labelled config-2."""

import os
from typing import NamedTuple

from . import files, programs
from .console import say

MOUNT_POINT = "/run/config-drive"
# Where ISO 9660, FAT12 or FAT16, and FAT32 keep their label, and its length.
LABELS = [("iso9660", 32808, 32), ("vfat", 43, 11), ("vfat", 71, 11)]


class Contents(NamedTuple):
    user_data: bytes | None = None
    network_data: bytes | None = None


def read() -> Contents:
    for block in sorted(os.listdir("/sys/class/block")):
        device = f"/dev/{block}"
        if not (kind := file_system(device)):
            continue
        os.makedirs(MOUNT_POINT, exist_ok=True)
        if programs.run("busybox", "mount", "-t", kind, "-o", "ro", device, MOUNT_POINT):
            say(f"cannot mount the config drive {device}")
            continue
        say(f"config drive on {device} ({kind})")
        return Contents(_file("user_data"), _file("network_data.json"))
    say("no config drive")
    return Contents()


def file_system(device: str) -> str | None:
    """The kind of file system on a device that has the config drive's label."""
    try:
        with open(device, "rb") as stream:
            head = stream.read(34816)
    except OSError:  # such as a CD-ROM drive with nothing in it
        return None
    for kind, start, length in LABELS:
        if head[start : start + length].rstrip(b" \0").lower() == b"config-2":
            return kind
    return None


def _file(name: str) -> bytes | None:
    path = f"{MOUNT_POINT}/openstack/latest/{name}"
    return files.read(path) if os.path.exists(path) else None
