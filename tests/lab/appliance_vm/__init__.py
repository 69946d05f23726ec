"""The image of an FRR appliance: no cloud-init, and the factory login admin/admin by SSH and on ttyS0."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from bootstrapper._control.image import disk, tools
from tests.lab import parts

FOLDER = Path(__file__).parent
SUITE = "trixie"
PACKAGES = "busybox,frr,iproute2,kmod,linux-image-cloud-amd64,login,openssh-server,passwd,tiny-initramfs"


def appliance_image():
    """The first call downloads from Debian, so make it outside the lab."""
    image = parts.CACHE / f"appliance-frr-{_digest()}.qcow2"
    with parts.in_turn("appliance-frr"):
        if not image.exists():
            print("Building the image appliance-frr")
            for old in parts.CACHE.glob("appliance-frr-*.qcow2"):
                old.unlink()
            with tempfile.TemporaryDirectory(dir=parts.CACHE) as scratch:
                _build(Path(scratch)).rename(image)
    return image


def _digest():
    files = sorted(file for file in FOLDER.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _build(scratch):
    root, file_system, boot = scratch / "root", scratch / "root.ext4", scratch / "empty.fat"
    _install_debian(root)
    kernel = shutil.copyfile(next(root.glob("boot/vmlinuz-*")), scratch / "vmlinuz")
    mke2fs = parts.program("mke2fs", "apt-get install e2fsprogs")
    subprocess.run([mke2fs, "-q", "-t", "ext4", "-d", root, file_system, "500M"], check=True)
    disk.make_boot_partition(boot)
    boot_files = [FOLDER / "syslinux.cfg", kernel, root / "boot/initrd"]
    return disk.write_disk(boot, boot_files, file_system, scratch)


def _install_debian(root):
    options = [
        "--mode=root",
        "--variant=essential",
        f"--include={PACKAGES}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")),
        '--customize-hook=cp -r "$APPLIANCE/root/." "$1"',
        '--customize-hook=chroot "$1" sh <"$APPLIANCE/customize.sh"',
    ]
    # In a mount namespace, so that a killed build leaves nothing mounted in the cache.
    command = ["unshare", "--mount", "mmdebstrap", *options, SUITE, root]
    tools.run(*command, name="mmdebstrap", env={"APPLIANCE": str(FOLDER)})
