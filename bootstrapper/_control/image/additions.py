"""The packages that `image build --with` adds."""

import re
import shutil
import sys
from collections.abc import Sequence
from importlib.metadata import Distribution, PathDistribution
from pathlib import Path

from bootstrapper._control.image import debian, tools
from bootstrapper._control.image.base import PIP_OPTIONS, Base, pip_environment, pip_install
from bootstrapper._control.image.dependencies import dependencies_of, own_distribution
from bootstrapper._shared.errors import Mistake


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


def add_packages(base: Base, packages: Sequence[str], library: Path, scratch: Path) -> list[Distribution]:
    """Install them, with what they need and the image lacks, beside bootstrapper in `library`.

    pip sees bootstrapper and its dependencies as installed, and is held to their versions. So it never
    takes a 'bootstrapper' from an index.
    """
    scratch.mkdir()
    own = own_distribution()
    pins = [f"{own.name}=={own.version}", *dependencies_of(own).pins]
    wanted = [_installable(base, each, scratch / str(number)) for number, each in enumerate(packages)]
    prefix = scratch / "prefix"
    arguments = ("--no-warn-script-location", f"--prefix={prefix}", "--", *wanted)
    pip_install(base, pins, scratch, *arguments, library=str(library))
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


def _installable(base: Base, package: str, folder: Path) -> str:
    """Source is built by this machine's Python, since the image's can start no build here."""
    package = str(Path(package).absolute()) if _is_path(package) else package
    if package.endswith(".whl") or not (package.startswith("/") or "://" in package):
        return package
    command = (sys.executable, base.pip / "pip", "wheel", *PIP_OPTIONS, "--no-deps", "--wheel-dir", folder)
    tools.run(*command, "--", package, name="pip wheel", env=pip_environment(folder.parent))
    return str(next(folder.glob("*.whl")))
