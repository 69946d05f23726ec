"""A tree of unpacked Debian packages, and running its programs without root or a chroot."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bootstrapper._control.image import tools
from bootstrapper._control.image.recipe import ImageRecipe
from bootstrapper._shared.errors import Failure, Mistake

LIBRARIES = "usr/lib/x86_64-linux-gnu"
_UNKNOWN = re.compile(r"Unable to locate package (\S+)|Package '(\S+)' has no installation candidate")


@dataclass(frozen=True)
class Tree:
    root: Path

    @property
    def archives(self) -> list[Path]:
        """The .deb files that it was unpacked from."""
        return sorted(self.root.glob("var/cache/apt/archives/*.deb"))

    @property
    def loader(self) -> list[str | Path]:
        """The tree's own loader and libraries make a program independent of the build machine's."""
        libraries = self.root / LIBRARIES
        return [libraries / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", libraries]

    def run(self, program: str, *arguments: str | Path, name: str, env: tools.Env = None) -> None:
        tools.run(*self.loader, self.root / program, *arguments, name=name, env=env)

    def python(self, *arguments: str | Path, name: str, env: tools.Env = None) -> None:
        self.run("usr/bin/python3", "-I", "-B", *arguments, name=name, env=env)

    def compile_bytecode(self, folder: Path, *, seen_as: str) -> None:
        """The image is read-only, so its Python need never check the bytecode against the source."""
        options = ["-q", "-f", "--invalidation-mode=unchecked-hash", "-d", seen_as]
        self.python("-m", "compileall", *options, folder, name="compiling bytecode")


def unpack(recipe: ImageRecipe, packages: Iterable[str], root: Path) -> Tree:
    """Fetch packages and their dependencies. None of their scripts is run."""
    try:
        _mmdebstrap(recipe, packages, root)
    except Failure as failure:
        unknown = dict.fromkeys("".join(names) for names in _UNKNOWN.findall(str(failure)))
        if unknown:
            raise Mistake(f"Debian {recipe.suite} has no package called {' or '.join(unknown)}") from None
        raise
    return Tree(root)


def _mmdebstrap(recipe: ImageRecipe, packages: Iterable[str], root: Path) -> None:
    mode = "chrootless" if os.geteuid() else "root"
    # mmdebstrap ignores the machine's apt configuration, without which some machines reach no mirror.
    proxies = tools.run("apt-config", "dump", "Acquire::http::Proxy", "Acquire::https::Proxy").decode()
    tools.run(
        "mmdebstrap",
        "--variant=extract",
        f"--mode={mode}",
        "--format=directory",
        "--architectures=amd64",
        "--skip=essential/unlink,cleanup/apt/cache",
        # Otherwise apt takes an unknown name that has a dot for a regular expression.
        "--aptopt=APT::Cmd::Pattern-Only true",
        f"--keyring={tools.KEYRING}",
        f"--include={','.join(packages)}",
        *(f"--aptopt={option}" for option in proxies.splitlines()),
        recipe.suite,
        root,
        env={"TMPDIR": str(root.parent)},
    )


def is_there(path: Path) -> bool:
    """A link counts wherever it leads, since an absolute one leads out of the tree."""
    return os.path.lexists(path)


def remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
