"""Lets an emulating QEMU start the worker image's kernel itself.

An emulated processor takes over a second to read the kernel through the BIOS and to unpack it. The host does
both in a fifth of that.
"""

import re
import struct
import subprocess
from pathlib import Path

# Where `image build` puts the boot partition, and the label that it gives it.
_BOOT_PARTITION = "offset=1M,size=64M"
_LABEL, _LABEL_OFFSET = b"WORKER     ", 43
# Fields of a bzImage's header, from the kernel's Documentation/arch/x86/boot.rst.
_SETUP_SECTORS, _PAYLOAD = 0x1F1, 0x248


def kernel_options(overlay: Path) -> list[str]:
    """Copy the kernel and its initrd out of the disk, into the disk's folder.

    There are no options for another kind of image, or on a host without mtools or zstd: the BIOS boots those.
    """
    folder = overlay.parent
    try:
        _copy_boot_files(overlay)
        _unpack_kernel(folder)
        [arguments] = re.findall(r"^\s*APPEND (.*)", (folder / "syslinux.cfg").read_text(), re.MULTILINE)
    except (OSError, ValueError, struct.error, subprocess.CalledProcessError):
        return []
    finally:
        (folder / "boot.fat").unlink(missing_ok=True)
        (folder / "vmlinuz").unlink(missing_ok=True)
    return ["-kernel", str(folder / "vmlinux"), "-initrd", str(folder / "initrd"), "-append", arguments]


def _copy_boot_files(overlay: Path) -> None:
    folder = overlay.parent
    partition = f"driver=raw,{_BOOT_PARTITION},file.driver=qcow2,file.file.filename={overlay.name}"
    _run(folder, "qemu-img", "convert", "--image-opts", partition, "boot.fat")
    with (folder / "boot.fat").open("rb") as boot:
        boot.seek(_LABEL_OFFSET)
        if boot.read(len(_LABEL)) != _LABEL:
            raise ValueError("this is not a worker image")
    _run(folder, "mcopy", "-n", "-i", "boot.fat", "::syslinux.cfg", "::vmlinuz", "::initrd", ".")


def _unpack_kernel(folder: Path) -> None:
    packed = (folder / "vmlinuz").read_bytes()
    [sectors] = struct.unpack_from("B", packed, _SETUP_SECTORS)
    offset, length = struct.unpack_from("<II", packed, _PAYLOAD)
    start = (sectors + 1) * 512 + offset
    # The last four bytes are the unpacked size, and no part of the zstd frame.
    _run(folder, "zstd", "--decompress", "--force", "-o", "vmlinux", feed=packed[start : start + length - 4])


def _run(folder: Path, *command: str, feed: bytes = b"") -> None:
    """With bare names, since both QEMU and mtools give a meaning to some characters of a path."""
    subprocess.run(command, cwd=folder, input=feed, capture_output=True, check=True)
