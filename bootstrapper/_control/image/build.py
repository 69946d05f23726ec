"""Build the worker image: a cached base layer, the package on top, and a boot loader in front."""

import os
import platform
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from bootstrapper._control.image import apt, disk, tools
from bootstrapper._control.image.additions import check_packages
from bootstrapper._control.image.base import Base, build_base, fingerprint
from bootstrapper._control.image.cache import Cache, open_cache
from bootstrapper._control.image.dependencies import dependencies_of, own_distribution
from bootstrapper._control.image.recipe import load_recipe
from bootstrapper._control.image.top import build_initrd, build_top
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.paths import shipped


def build_image(
    output: Path,
    progress: Callable[[str], None],
    packages: Sequence[str] = (),
    debian_packages: Sequence[str] = (),
) -> None:
    """Write a qcow2 disk to `output`, which changes only if the whole build succeeds."""
    check_packages(packages)
    apt.check_names(debian_packages)
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise Failure(Kind.LAUNCH_FAILED, "the image can be built only on x86-64 Linux")
    tools.require_all()
    try:
        _check_destination(output)
        with open_cache(progress) as cache:
            base = base_layer(cache, progress, debian_packages)
            _publish(_assemble(base, packages, cache.scratch, progress), output)
    except OSError as error:
        raise Failure(Kind.LAUNCH_FAILED, f"cannot build the image: {error}") from error


def _check_destination(output: Path) -> None:
    if output.exists() and not output.is_file():
        raise Failure(Kind.LAUNCH_FAILED, f"cannot write the image to {output}, which is not a regular file")
    output.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(output.parent, os.W_OK):
        reason = f"cannot write the image: no permission to write in {output.parent}"
        raise Failure(Kind.LAUNCH_FAILED, reason)


def base_layer(cache: Cache, progress: Callable[[str], None], debian_packages: Sequence[str] = ()) -> Base:
    added = sorted(set(debian_packages))
    recipe = load_recipe()
    dependencies = dependencies_of(own_distribution())

    def build(folder: Path) -> None:
        build_base(Base(folder), recipe, dependencies, added, cache.scratch, progress)

    return Base(cache.layer(fingerprint(recipe, dependencies, added), build))


def _assemble(base: Base, packages: Sequence[str], scratch: Path, progress: Callable[[str], None]) -> Path:
    progress("Adding bootstrapper and the init")
    build_top(base, scratch / "top", packages, progress)
    root = shutil.copyfile(base.squashfs, scratch / "root.squashfs")
    disk.add_to_squashfs(scratch / "top", root)

    progress("Writing the disk")
    initrd = scratch / "initrd"
    initrd.write_bytes(build_initrd(base, scratch / "initrd-tree"))
    boot_files = [shipped("images") / "syslinux.cfg", base.kernel, initrd]
    return disk.write_disk(base.empty_boot, boot_files, root, scratch)


def _publish(image: Path, output: Path) -> None:
    """The cache may be on another file system. The name is fixed, so that a killed copy is overwritten."""
    partial = output.with_name(f".{output.name}.partial")
    try:
        shutil.copyfile(image, partial)
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)
