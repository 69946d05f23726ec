"""The packages that `image build --apt` adds, and what their own scripts would have done for them."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from bootstrapper._control.image import debian
from bootstrapper._shared.errors import Mistake

# Debian's policy, but for a last '-', which would tell apt to remove the package.
_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]")
_PATH = r"(/[\w./+-]+)"
_ALTERNATIVE = re.compile(rf"update-alternatives\s.*?--install\s+{_PATH}\s+\S+\s+{_PATH}\s+(-?\d+)(.*)")
_FOLLOWER = re.compile(rf"--slave\s+{_PATH}\s+\S+\s+{_PATH}")


def check_names(packages: Iterable[str]) -> None:
    """Nothing may pass for an option, a file or a pattern of apt's."""
    for package in packages:
        if not _NAME.fullmatch(package):
            raise Mistake(f"--apt {package!r}: give the name of one Debian package, such as openssh-client")


def link_alternatives(root: Path, scripts: Iterable[str]) -> None:
    """Make the links, such as awk, that the scripts ask of update-alternatives in plain words."""
    calls = []
    for script in scripts:
        plain = re.sub(r"\\\n|[\"']", " ", script)
        calls += _ALTERNATIVE.findall(plain)
    calls.sort(key=lambda call: -int(call[2]))
    for name, target, _, rest in calls:
        for each_name, each_target in [(name, target), *_FOLLOWER.findall(rest)]:
            _link(root, each_name, each_target)


def _link(root: Path, name: str, target: str) -> None:
    link = root / name.lstrip("/")
    if not link.parent.is_dir() or not link.parent.resolve().is_relative_to(root.resolve()):
        return
    if debian.is_there(root / target.lstrip("/")) and not debian.is_there(link):
        link.symlink_to(target)


def let_shell_follow_path(root: Path, shell: Path) -> None:
    """The static BusyBox's shell runs its own wget or awk whatever the PATH has. `shell` does not."""
    if not debian.is_there(root / "usr/bin/sh"):
        shutil.copy(shell, root / "usr/bin/sh")
