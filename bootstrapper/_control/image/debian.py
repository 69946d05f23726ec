"""A tree of unpacked Debian packages, and running its programs without root or a chroot."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bootstrapper._control.image import tools
from bootstrapper._control.image.recipe import ImageRecipe

LIBRARIES = "usr/lib/x86_64-linux-gnu"


@dataclass(frozen=True)
class Tree:
    root: Path

    def run(self, program: str, *arguments: str | Path, name: str, env: tools.Env = None) -> None:
        """The tree's own loader and libraries make this independent of the build machine's."""
        libraries = self.root / LIBRARIES
        loader = [libraries / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", libraries]
        tools.run(*map(str, loader), self.root / program, *arguments, name=name, env=env)

    def python(self, *arguments: str | Path, name: str, env: tools.Env = None) -> None:
        self.run("usr/bin/python3", "-I", "-B", *arguments, name=name, env=env)

    def compile_bytecode(self, folder: Path, *, seen_as: str) -> None:
        """The image is read-only, so its Python need never check the bytecode against the source."""
        options = ["-q", "-f", "--invalidation-mode=unchecked-hash", "-d", seen_as]
        self.python("-m", "compileall", *options, folder, name="compiling bytecode")


def unpack(recipe: ImageRecipe, packages: Iterable[str], root: Path) -> Tree:
    """Fetch packages and their dependencies. None of their scripts is run."""
    mode = "chrootless" if os.geteuid() else "root"
    # mmdebstrap ignores the machine's apt configuration, without which some machines reach no mirror.
    proxies = tools.run("apt-config", "dump", "Acquire::http::Proxy", "Acquire::https::Proxy").decode()
    tools.run(
        "mmdebstrap",
        "--variant=extract",
        f"--mode={mode}",
        "--format=directory",
        "--architectures=amd64",
        f"--keyring={tools.KEYRING}",
        f"--include={','.join(packages)}",
        *(f"--aptopt={option}" for option in proxies.splitlines()),
        recipe.suite,
        root,
        env={"TMPDIR": str(root.parent)},
    )
    return Tree(root)


def remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
