"""A disk that a BIOS can boot, put together from plain files with nothing mounted."""

import math
import shutil
import struct
from collections.abc import Sequence
from pathlib import Path

from bootstrapper._control.image import tools

SECTOR = 512
MIB = 1024 * 1024
# Unused space takes no room in a qcow2 file.
BOOT_MIB = 64
FAT16, LINUX = 0x0E, 0x83


def add_to_squashfs(tree: Path, squashfs: Path) -> None:
    """Create it, or append to it. LZ4 is by far the quickest to unpack under emulation."""
    compression = ["-comp", "lz4", "-Xhc", "-b", "64K"]
    options = ["-all-root", "-no-xattrs", "-no-recovery", "-exit-on-error", "-no-progress"]
    tools.run("mksquashfs", tree, squashfs, *compression, *options)


def make_boot_partition(boot: Path) -> None:
    """An empty FAT file system with SYSLINUX. This can be slow: the installer syncs the whole machine."""
    with boot.open("wb") as partition:
        partition.truncate(BOOT_MIB * MIB)
    geometry = ["-t", str(BOOT_MIB), "-h", "64", "-s", "32", "-H", str(MIB // SECTOR)]
    # A bare name, since mtools gives a meaning to some characters of a path.
    tools.run("mformat", "-i", boot.name, *geometry, "-v", "WORKER", "::", cwd=boot.parent)
    tools.run("syslinux", "--install", boot.name, cwd=boot.parent)


def write_disk(empty_boot: Path, boot_files: Sequence[Path], root: Path, scratch: Path) -> Path:
    """Return a qcow2 file in `scratch`, with the boot files in partition 1 and `root` as partition 2."""
    boot = shutil.copyfile(empty_boot, scratch / "boot.fat")
    tools.run("mcopy", "-i", boot.name, *boot_files, "::", cwd=scratch)
    root_start = MIB + boot.stat().st_size
    root_size = math.ceil(root.stat().st_size / MIB) * MIB
    table = _partition(FAT16, MIB, boot.stat().st_size, active=True)
    table += _partition(LINUX, root_start, root_size)
    raw, qcow2 = scratch / "disk.raw", scratch / "disk.qcow2"
    with raw.open("wb") as disk:
        disk.write(tools.BOOT_CODE.read_bytes().ljust(446, b"\0") + table.ljust(64, b"\0") + b"\x55\xaa")
        for start, partition in [(MIB, boot), (root_start, root)]:
            disk.seek(start)
            with partition.open("rb") as contents:
                shutil.copyfileobj(contents, disk, MIB)
        disk.truncate(root_start + root_size)
    tools.run("qemu-img", "convert", "-f", "raw", "-O", "qcow2", raw, qcow2)
    return qcow2


def _partition(kind: int, start: int, size: int, *, active: bool = False) -> bytes:
    no_chs = b"\xfe\xff\xff"
    return struct.pack("<B3sB3sII", 0x80 * active, no_chs, kind, no_chs, start // SECTOR, size // SECTOR)
