"""Bootable images, rebuilt when their sources change. Builds download, so call these outside isolation."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path
from unittest.mock import patch

from bootstrapper._control.image import disk, tools
from bootstrapper._control.image.build import base_layer, build_image
from bootstrapper._control.image.cache import open_cache
from bootstrapper._control.image.debian import remove
from bootstrapper._control.image.dependencies import dependencies_of, own_distribution
from bootstrapper._control.image.recipe import load_recipe
from bootstrapper._control.image.top import copy_package
from bootstrapper._shared.errors import Failure
from tests.lab import parts

SSH = ["openssh-client"]
CLOUD_PACKAGES = "cloud-init,dhcpcd-base,e2fsprogs,iproute2,linux-image-cloud-amd64,systemd-sysv,udev,zstd"
# Written before the packages are installed.
CLOUD_FILES = {
    "etc/cloud/cloud.cfg.d/99-lab.cfg": "datasource_list: [ConfigDrive, NoCloud]\n",
    "etc/initramfs-tools/conf.d/lab": "MODULES=list\nRESUME=none\n",
    "usr/share/initramfs-tools/modules.d/lab": "virtio_blk\n",
    "etc/cloud/cloud.cfg.d/99-network.cfg": "system_info: {network: {renderers: [networkd]}}\n",
}
CLOUD_BOOT = """\
DEFAULT linux
LABEL linux
    LINUX vmlinuz
    INITRD initrd
    APPEND root=/dev/vda2 rw console=ttyS0 quiet net.ifnames=0 panic=-1 mitigations=off no_timer_check
"""


def worker_image() -> Path:
    return _fresh("worker.qcow2", lambda image: build_image(image, print))


def ansible_image() -> Path:
    """What `image build --with ansible-core --apt openssh-client` makes."""
    return _fresh("ansible.qcow2", lambda image: build_image(image, print, ["ansible-core"], SSH))


def salt_image() -> Path:
    """What `image build --with salt --apt openssh-client` makes."""
    return _fresh("salt.qcow2", lambda image: build_image(image, print, ["salt"], SSH))


def cloud_init_image() -> Path:
    """Debian with systemd and stock cloud-init, and the package installed as pip would install it."""
    return _fresh("cloud-init.qcow2", _build_cloud_init_image)


def require_tools():
    parts.program("qemu-system-x86_64", "apt-get install qemu-system-x86")
    try:
        tools.require_all()
    except Failure as failure:
        parts.missing(str(failure))


def _fresh(name, build):
    require_tools()
    image, stamp = parts.CACHE / name, parts.CACHE / f"{name}.sources"
    sources = _sources()
    with parts.in_turn(name):
        if not (image.exists() and stamp.exists() and stamp.read_text() == sources):
            stamp.unlink(missing_ok=True)
            with patch.dict(os.environ, XDG_CACHE_HOME=str(parts.CACHE)):
                build(image)
            stamp.write_text(sources)
    return image


def _sources():
    digest = hashlib.sha256(repr(dependencies_of(own_distribution())).encode() + Path(__file__).read_bytes())
    for folder in ["bootstrapper", "drivers", "images", "templates"]:
        for file in sorted((parts.CHECKOUT / folder).rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(bytes(file) + file.read_bytes())
    return digest.hexdigest()


def _build_cloud_init_image(image):
    parts.root("to install systemd in a chroot")
    mke2fs = parts.program("mke2fs", "apt-get install e2fsprogs")
    with open_cache(print) as cache:
        base, scratch = base_layer(cache, print), cache.scratch
        root = _debian_with_cloud_init(scratch)
        libraries = next(base.tree.root.glob("usr/local/lib/python3.*/dist-packages"))
        inside = libraries.relative_to(base.tree.root)
        remove((root / inside.parent).glob(inside.name))
        shutil.copytree(libraries, root / inside, ignore=shutil.ignore_patterns("bootstrapper.pth"))
        copy_package(root / inside, root / "usr/local/bin")
        base.tree.compile_bytecode(root / inside / "bootstrapper", seen_as=f"/{inside}/bootstrapper")

        subprocess.run([mke2fs, "-q", "-t", "ext4", "-d", root, scratch / "root.ext4", "900M"], check=True)
        (scratch / "syslinux.cfg").write_text(CLOUD_BOOT)
        shutil.copyfile(next(root.glob("boot/vmlinuz-*")), scratch / "vmlinuz")
        shutil.copyfile(next(root.glob("boot/initrd.img-*")), scratch / "initrd")
        files = [scratch / name for name in ["syslinux.cfg", "vmlinuz", "initrd"]]
        disk.write_disk(base.empty_boot, files, scratch / "root.ext4", scratch).replace(image)


def _debian_with_cloud_init(scratch):
    recipe = load_recipe()
    key = hashlib.sha256(repr((recipe.suite, CLOUD_PACKAGES, CLOUD_FILES)).encode()).hexdigest()[:16]
    root = parts.CACHE / f"cloud-init-root-{key}"
    if root.exists():
        return root
    remove(parts.CACHE.glob("cloud-init-root-*"))
    files, unfinished = scratch / "files", scratch / "cloud-init-root"
    for name, text in CLOUD_FILES.items():
        (files / name).parent.mkdir(parents=True, exist_ok=True)
        (files / name).write_text(text)
    # In a mount namespace, so that a killed build leaves nothing mounted in the cache.
    command = ["unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=essential"]
    options = [
        f"--include={CLOUD_PACKAGES}",
        "--dpkgopt=force-unsafe-io",
        '--essential-hook=cp -r "$LAB_FILES"/. "$1"',
        '--customize-hook=chroot "$1" systemctl enable systemd-networkd',
        '--customize-hook=: >"$1/etc/resolv.conf"; echo worker >"$1/etc/hostname"',
    ]
    tools.run(
        *(*command, *options, recipe.suite, unfinished),
        name="mmdebstrap",
        env={"LAB_FILES": str(files)},
    )
    return unfinished.rename(root)
