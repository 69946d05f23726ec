"""The image's own Python and Debian's C compiler, as commands that work on the build machine.

With them pip builds a source release for the image, and not for this machine.
"""

import os
import shlex
from pathlib import Path

from bootstrapper._control.image import debian
from bootstrapper._control.image.debian import Tree
from bootstrapper._control.image.recipe import load_recipe

_COMPILERS = ("cc", "gcc", "x86_64-linux-gnu-gcc")


class Toolchain:
    """Few builds need the compiler, so until `add_compiler` its command only notes the call, and fails."""

    def __init__(self, tree: Tree, folder: Path) -> None:
        self._folder = folder
        self._commands = folder / "bin"
        self._called = folder / "compiler-called"
        self.python = self._commands / "python3"
        self.environment = {"CC": "cc", "PATH": f"{self._commands}:{os.environ.get('PATH', os.defpath)}"}

        # Python looks for its library beside the command that started it.
        self._commands.mkdir(parents=True)
        for name in ("lib", "local"):
            (folder / name).symlink_to(tree.root / "usr" / name)
        python = [*tree.loader, "--argv0", self.python, tree.root / "usr/bin/python3", "-B"]
        _write_command(self.python, f'exec {_quote(*python)} "$@"')
        for name in _COMPILERS:
            _write_command(self._commands / name, f": >{_quote(self._called)}; exit 1")

    @property
    def compiler_was_called(self) -> bool:
        return self._called.exists()

    def add_compiler(self) -> None:
        recipe = load_recipe()
        tree = debian.unpack(recipe, recipe.compiler_packages, self._folder / "compiler")
        usr = tree.root / "usr"
        stages = self._folder / "stages"
        stages.mkdir()
        cc1 = next(usr.glob("libexec/gcc/*/*/cc1"))
        for name, program in {"cc1": cc1, "as": usr / "bin/as", "collect2": usr / "bin/ld.bfd"}.items():
            _write_command(stages / name, f'exec {_quote(*tree.loader, program)} "$@"')

        gcc = [
            *tree.loader,
            usr / "bin/gcc",
            f"-B{stages}/",
            f"--sysroot={tree.root}",
            "-fno-use-linker-plugin",
        ]
        headers = next(usr.glob("include/python3.*"))
        folders = [f"-I{headers}", f"-L{tree.root / debian.LIBRARIES}"]
        for name in _COMPILERS:
            # Debugging information would name paths of this machine.
            _write_command(self._commands / name, f'exec {_quote(*gcc, *folders)} "$@" -g0')


def _quote(*words: str | Path) -> str:
    return shlex.join(map(str, words))


def _write_command(path: Path, line: str) -> None:
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
