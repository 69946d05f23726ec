"""The slow layer of the image: Debian, its kernel, and the package's dependencies."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from bootstrapper._control.image import debian, disk, kernel, system, tools
from bootstrapper._control.image.dependencies import Dependencies
from bootstrapper._control.image.recipe import ImageRecipe
from bootstrapper._control.image.toolchain import Toolchain
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.paths import shipped

# Where the top layer keeps the package.
OWN_LIBRARY = "worker/lib"
_DEBIANS_LIBRARY = "usr/lib/python3/dist-packages"
_PIP_OPTIONS = (
    *("--quiet", "--no-input", "--disable-pip-version-check"),
    *("--root-user-action=ignore", "--no-compile", "--no-user"),
)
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
        # Not the user's, since a wheel that was built for the image may not work on this machine.
        self.pip_cache = folder / "pip-cache"
        self.empty_boot = folder / "boot.fat"
        self.initrd_tree = folder / "initrd"


def fingerprint(recipe: ImageRecipe, dependencies: Dependencies, added: Sequence[str]) -> str:
    """Changes with anything that shapes the layer, which includes the code that makes it."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), *sorted((shipped("images") / "etc").iterdir())]
    inputs = (recipe, dependencies, added, [(file.name, file.read_bytes()) for file in files])
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def build_base(
    base: Base,
    recipe: ImageRecipe,
    dependencies: Dependencies,
    added: Sequence[str],
    scratch: Path,
    progress: Callable[[str], None],
) -> None:
    """`added` are Debian packages beyond the recipe's."""
    disk.make_boot_partition(base.empty_boot)
    progress(f"Fetching Debian {recipe.suite}")
    further = [*added, *recipe.with_added] if added else []
    tree = debian.unpack(recipe, [*recipe.packages, *further], base.tree.root)

    progress("Fetching the kernel")
    build_tree = debian.unpack(recipe, recipe.build_packages, scratch / "build-tree")
    make_system = system.make_with_added if added else system.make_plain
    make_system(tree, build_tree, recipe)
    shutil.copyfile(next(build_tree.root.glob("boot/vmlinuz-*")), base.kernel)
    kernel.copy_modules(build_tree, recipe.disk_modules, base.initrd_tree)
    kernel.copy_modules(build_tree, recipe.disk_modules + recipe.other_modules, tree.root)

    progress("Installing the dependencies")
    python = next(tree.root.glob("usr/lib/python3.*")).name
    tree.compile_bytecode(tree.root / "usr/lib" / python, seen_as=f"/usr/lib/{python}")
    if (tree.root / _DEBIANS_LIBRARY).is_dir():
        # A package may hold files that are not meant to compile.
        with suppress(Failure):
            tree.compile_bytecode(tree.root / _DEBIANS_LIBRARY, seen_as=f"/{_DEBIANS_LIBRARY}")
    packages = f"usr/local/lib/{python}/dist-packages"
    shutil.copyfile(next(build_tree.root.glob("usr/share/python-wheels/pip-*.whl")), base.pip)
    target = tree.root / packages
    arguments = ("--only-binary=:all:", f"--target={target}", *dependencies.requirements)
    pip_install(base, Toolchain(tree, scratch / "toolchain"), dependencies.pins, scratch, *arguments)
    base.pip_cache.mkdir()
    # The first lines of these scripts name a path of the build machine.
    debian.remove(target.glob("bin"))
    (target / "bootstrapper.pth").write_text(f"/{OWN_LIBRARY}\n")
    tree.compile_bytecode(target, seen_as=f"/{packages}")

    progress("Compressing the base layer")
    disk.add_to_squashfs(tree.root, base.squashfs)


def pip_install(
    base: Base, toolchain: Toolchain, pins: Iterable[str], scratch: Path, *arguments: str, library: str = ""
) -> None:
    """Debian's pip under the image's Python picks wheels for the image, and reads this machine's settings.

    It counts what is in the folder `library` as installed.
    """
    constraints = scratch / "constraints.txt"
    constraints.write_text("\n".join(pins))
    pip = ("-c", _WITH_PATH, str(base.pip), library) if library else (str(base.pip / "pip"),)
    command = (*pip, "install", *_PIP_OPTIONS, f"--constraint={constraints}", *arguments)
    environment = {**toolchain.environment, "PIP_REQUIRE_VIRTUALENV": "0", "TMPDIR": str(scratch)}
    tools.run(toolchain.python, "-I", *command, name="pip", env=environment)
