"""The slow layer of the image: Debian, its kernel, and the package's dependencies."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from bootstrapper._control.image import debian, disk, kernel, tools
from bootstrapper._control.image.dependencies import Dependencies
from bootstrapper._control.image.recipe import ImageRecipe
from bootstrapper._shared.paths import shipped

# Where the top layer keeps the package.
OWN_LIBRARY = "worker/lib"
PIP_OPTIONS = ("--quiet", "--no-input", "--disable-pip-version-check")
# With -I, Python ignores PYTHONPATH.
_WITH_PATH = """\
import runpy, sys
sys.path[:0] = sys.argv.pop(1), sys.argv.pop(1)
runpy.run_module("pip", run_name="__main__")
"""


class Base:
    """The files of a built layer."""

    def __init__(self, folder: Path) -> None:
        # Kept beside its squashfs, because the top layer is compiled by this tree's Python.
        self.tree = debian.Tree(folder / "root")
        self.squashfs = folder / "root.squashfs"
        self.kernel = folder / "vmlinuz"
        self.pip = folder / "pip.whl"  # Debian's wheel of it, which is no part of the image
        self.empty_boot = folder / "boot.fat"
        self.initrd_tree = folder / "initrd"


def fingerprint(recipe: ImageRecipe, dependencies: Dependencies) -> str:
    """Changes with anything that shapes the layer, which includes the code that makes it."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), *sorted((shipped("images") / "etc").iterdir())]
    inputs = (recipe, dependencies, [(file.name, file.read_bytes()) for file in files])
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def build_base(
    base: Base,
    recipe: ImageRecipe,
    dependencies: Dependencies,
    scratch: Path,
    progress: Callable[[str], None],
) -> None:
    disk.make_boot_partition(base.empty_boot)
    progress(f"Fetching Debian {recipe.suite}")
    tree = debian.unpack(recipe, recipe.packages, base.tree.root)
    _trim(tree.root, recipe)
    _configure(tree.root)

    progress("Fetching the kernel")
    build_tree = debian.unpack(recipe, recipe.build_packages, scratch / "build-tree")
    shutil.copyfile(next(build_tree.root.glob("boot/vmlinuz-*")), base.kernel)
    kernel.copy_modules(build_tree, recipe.disk_modules, base.initrd_tree)
    kernel.copy_modules(build_tree, recipe.disk_modules + recipe.other_modules, tree.root)

    progress("Installing the dependencies")
    python = next(tree.root.glob("usr/lib/python3.*")).name
    tree.compile_bytecode(tree.root / "usr/lib" / python, seen_as=f"/usr/lib/{python}")
    packages = f"usr/local/lib/{python}/dist-packages"
    shutil.copyfile(next(build_tree.root.glob("usr/share/python-wheels/pip-*.whl")), base.pip)
    target = tree.root / packages
    pip_install(base, dependencies.pins, scratch, f"--target={target}", *dependencies.requirements)
    # The first lines of these scripts name a path of the build machine.
    debian.remove(target.glob("bin"))
    (target / "bootstrapper.pth").write_text(f"/{OWN_LIBRARY}\n")
    tree.compile_bytecode(target, seen_as=f"/{packages}")

    progress("Compressing the base layer")
    disk.add_to_squashfs(tree.root, base.squashfs)


def _trim(root: Path, recipe: ImageRecipe) -> None:
    kept = {path for pattern in recipe.keep_in_etc for path in (root / "etc").glob(pattern)}
    debian.remove(set((root / "etc").iterdir()) - kept)
    real = [path for path in root.iterdir() if not path.is_symlink()]
    debian.remove(path for path in real if path.name not in ("etc", "usr"))
    for pattern in recipe.remove:
        # A glob follows symbolic links, and an absolute one leads out of the tree.
        debian.remove(path for path in root.resolve().glob(pattern) if path.parent == path.parent.resolve())


def _configure(root: Path) -> None:
    """Do the little that the packages' own scripts would have done."""
    for folder in ["dev", "proc", "root", "run", "sys", "tmp", "var/tmp"]:
        (root / folder).mkdir(parents=True)
    for file in (shipped("images") / "etc").iterdir():
        shutil.copyfile(file, root / "etc" / file.name)
    (root / "etc/resolv.conf").symlink_to("../run/resolv.conf")

    authorities = sorted(root.glob("usr/share/ca-certificates/mozilla/*.crt"))
    bundle = b"".join(file.read_bytes().rstrip() + b"\n" for file in authorities)
    (root / "etc/ssl/certs/ca-certificates.crt").write_bytes(bundle)

    for command in tools.run(root / "usr/bin/busybox", "--list-full").decode().split():
        link = root / "usr" / command.removeprefix("usr/")
        if not link.is_symlink() and not link.exists():
            link.symlink_to("../bin/busybox")


def pip_environment(scratch: Path) -> dict[str, str]:
    return {"PIP_REQUIRE_VIRTUALENV": "0", "TMPDIR": str(scratch)}


def pip_install(base: Base, pins: Iterable[str], scratch: Path, *arguments: str, library: str = "") -> None:
    """Debian's pip under the image's Python picks wheels for the image, and reads this machine's settings.

    It counts what is in the folder `library` as installed.
    """
    constraints = scratch / "constraints.txt"
    constraints.write_text("\n".join(pins))
    pip = ("-c", _WITH_PATH, str(base.pip), library) if library else (str(base.pip / "pip"),)
    options = ("--root-user-action=ignore", "--only-binary=:all:", "--no-compile", "--no-user")
    command = (*pip, "install", *PIP_OPTIONS, *options, f"--constraint={constraints}", *arguments)
    base.tree.python(*command, name="pip", env=pip_environment(scratch))
