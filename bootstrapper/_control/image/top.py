"""The quick layer of the image: the init, and the package that is running the build."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import Distribution
from pathlib import Path

from bootstrapper._control.image import tools
from bootstrapper._control.image.additions import add_packages
from bootstrapper._control.image.base import OWN_LIBRARY, Base
from bootstrapper._control.image.dependencies import own_distribution
from bootstrapper._control.image.recipe import load_recipe
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.paths import shipped


def build_top(base: Base, root: Path, packages: Sequence[str], progress: Callable[[str], None]) -> None:
    """All of it is under /worker, because mksquashfs can append only new top-level folders."""
    worker = root / "worker"
    copy_package(root / OWN_LIBRARY, worker / "bin")
    _copy_tree(shipped("images") / "worker_init", worker / "worker_init")
    shutil.copy(shipped("images") / "packed_modules.py", root / OWN_LIBRARY)
    for script in ["init", "load-drivers", "dhcp-event"]:
        _copy_script(script, worker / script)
    base.tree.compile_bytecode(worker, seen_as="/worker")
    # Before any package is added, since packing imports what it finds.
    _pack_modules(base, root)
    if packages:
        _add_packages(base, root, packages, progress)
    _copy_script("bootstrapper", worker / "bin/bootstrapper")


def _pack_modules(base: Base, root: Path) -> None:
    paths = [shipped("images") / "write_pack.py", root / "worker/modules.pack", base.tree.root, root]
    base.tree.python("-S", *paths, *load_recipe().packed_modules, name="packing modules")


def _add_packages(base: Base, root: Path, packages: Sequence[str], progress: Callable[[str], None]) -> None:
    for added in add_packages(base, packages, root / OWN_LIBRARY, root.parent / "with", progress):
        _write_commands(added, root / "worker/bin")
        names = sorted(added.entry_points.select(group="bootstrapper.drivers").names)
        drivers = "".join(f", with driver {name}" for name in names)
        progress(f"Added {added.name} {added.version}{drivers}")
    # A stranger's package may hold files that are not meant to compile, such as templates.
    with suppress(Failure):
        base.tree.compile_bytecode(root / OWN_LIBRARY, seen_as=f"/{OWN_LIBRARY}")


def build_initrd(base: Base, root: Path) -> bytes:
    """Not compressed: under emulation, reading it takes less time than unpacking it would."""
    shutil.copytree(base.initrd_tree, root)
    for folder in ["bin", "dev", "proc", "root", "sys"]:
        (root / folder).mkdir()
    busybox = shutil.copy(base.tree.root / "usr/bin/busybox", root / "bin")
    for command in ["cat", "modprobe", "mount", "poweroff", "seq", "sleep", "switch_root", "umount"]:
        (root / "bin" / command).symlink_to("busybox")
    _copy_script("initrd", root / "init")
    _copy_script("load-drivers", root / "load-drivers")
    (root / "worker-initrd").touch()
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    return tools.run(busybox, "cpio", "-o", "-H", "newc", "-R", "0:0", cwd=root, feed=names.encode())


def copy_package(library: Path, commands: Path) -> None:
    """Lay the package out as its wheel would. No index has it, and a checkout has no wheel."""
    package = library / "bootstrapper"
    _copy_tree(Path(__file__).parents[2], package)
    for folder in (shipped("drivers"), shipped("images"), shipped("templates")):
        if folder.is_dir() and not (package / folder.name).exists():
            _copy_tree(folder, package / folder.name)

    distribution = own_distribution()
    record = library / f"bootstrapper-{distribution.version}.dist-info"
    record.mkdir()
    for name in ["METADATA", "entry_points.txt"]:
        (record / name).write_text(distribution.read_text(name) or "", encoding="utf-8")
    _write_commands(distribution, commands)


def _write_commands(distribution: Distribution, commands: Path) -> None:
    commands.mkdir(parents=True, exist_ok=True)
    for entry in distribution.entry_points.select(group="console_scripts"):
        command = commands / Path(entry.name).name
        name = (entry.attr or "").partition(".")[0]
        call = f"import sys\nfrom {entry.module} import {name}\nsys.exit({entry.attr}())\n"
        command.write_text(f"#!/usr/bin/python3\n{call}")
        command.chmod(0o755)


def _copy_tree(source: Path, destination: Path) -> None:
    shutil.copytree(source, destination, ignore=shutil.ignore_patterns("__pycache__", ".*"))


def _copy_script(name: str, destination: Path) -> None:
    """Not every installer keeps the mode of a wheel's files."""
    shutil.copyfile(shipped("images") / "scripts" / name, destination)
    destination.chmod(0o755)
