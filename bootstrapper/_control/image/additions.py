"""The packages that `image build --with` adds."""

import re
import shutil
from collections.abc import Callable, Sequence
from importlib.metadata import Distribution, PathDistribution
from pathlib import Path

from bootstrapper._control.image import debian
from bootstrapper._control.image.base import Base, pip_install
from bootstrapper._control.image.dependencies import dependencies_of, own_distribution
from bootstrapper._control.image.toolchain import Toolchain
from bootstrapper._shared.errors import Failure, Mistake


def check_packages(packages: Sequence[str]) -> None:
    """Check them before any slow work. Nothing may pass for an option of pip's."""
    for package in packages:
        if _is_path(package):
            path = Path(package)
            if not path.exists():
                raise Mistake(f"--with {package}: there is no such file or folder")
            if path.is_dir() and not any((path / name).exists() for name in ("pyproject.toml", "setup.py")):
                raise Mistake(f"--with {package}: the folder has no pyproject.toml, so it is no package")
        elif not re.match(r"[A-Za-z0-9]", package):
            raise Mistake(f"--with {package!r}: give a requirement, a wheel, or a package's folder")


def add_packages(
    base: Base, packages: Sequence[str], library: Path, scratch: Path, progress: Callable[[str], None]
) -> list[Distribution]:
    """Install them, with what they need and the image lacks, beside bootstrapper in `library`.

    pip sees bootstrapper and its dependencies as installed, and is held to their versions. So it never
    takes a 'bootstrapper' from an index.
    """
    scratch.mkdir()
    own = own_distribution()
    pins = [f"{own.name}=={own.version}", *dependencies_of(own).pins]
    wanted = [str(Path(each).absolute()) if _is_path(each) else each for each in packages]
    prefix = scratch / "prefix"
    options = (
        "--prefer-binary",
        "--use-pep517",
        "--no-warn-script-location",
        f"--cache-dir={base.pip_cache}",
    )
    arguments = (*options, f"--prefix={prefix}", "--", *wanted)
    toolchain = Toolchain(base.tree, scratch / "toolchain")
    try:
        pip_install(base, toolchain, pins, scratch, *arguments, library=str(library))
    except Failure:
        if not toolchain.compiler_was_called:
            raise
        progress("Fetching a C compiler, for a package that has no wheel")
        toolchain.add_compiler()
        pip_install(base, toolchain, pins, scratch, *arguments, library=str(library))
    folders = list(prefix.glob("**/lib/python3*/*-packages"))
    names = [record.name for folder in folders for record in folder.glob("*.dist-info")]
    for folder in folders:
        # It names a path of this machine, or a URL that may hold a password.
        debian.remove(folder.glob("*.dist-info/direct_url.json"))
        shutil.copytree(folder, library, dirs_exist_ok=True)
    return [PathDistribution(library / name) for name in sorted(names)]


def _is_path(package: str) -> bool:
    """A bare word that names a folder here is that folder, and is not looked for in an index."""
    looks_like_one = "/" in package or package.endswith((".whl", ".tar.gz", ".zip"))
    return bool(package) and "://" not in package and (looks_like_one or Path(package).exists())
