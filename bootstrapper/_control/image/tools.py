"""The programs of the build machine that a build runs."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bootstrapper._shared.errors import Failure, Kind

# Variables to add to a program's environment.
Env = Mapping[str, str] | None

DEBIAN_PACKAGES = {
    "mmdebstrap": "mmdebstrap",
    "mksquashfs": "squashfs-tools",
    "mformat": "mtools",
    "mcopy": "mtools",
    "syslinux": "syslinux",
    "qemu-img": "qemu-utils",
}
BOOT_CODE = Path("/usr/lib/syslinux/mbr/mbr.bin")
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def require_all() -> None:
    """Name everything that is missing at once, before any slow work."""
    missing = {name: package for name, package in DEBIAN_PACKAGES.items() if not shutil.which(name)}
    for file, package in [(BOOT_CODE, "syslinux-common"), (KEYRING, "debian-archive-keyring")]:
        if not file.exists():
            missing[str(file)] = package
    if missing:
        packages = " ".join(dict.fromkeys(missing.values()))
        reason = f"building the image needs {', '.join(missing)}: apt-get install {packages}"
        raise Failure(Kind.LAUNCH_FAILED, reason)


def run(
    *command: str | Path, name: str = "", cwd: Path | None = None, env: Env = None, feed: bytes = b""
) -> bytes:
    """Return a program's output. `name` is what a failure calls it, where its first word would mislead."""
    environment = {**os.environ, **(env or {})}
    done = subprocess.run(command, cwd=cwd, env=environment, input=feed, capture_output=True)
    if done.returncode:
        output = (done.stderr.strip() or done.stdout.strip()).decode(errors="replace")
        quote = "".join(f"\n  {line[:300]}" for line in output.splitlines()[-12:])
        reason = f"{name or Path(command[0]).name} failed with status {done.returncode}"
        raise Failure(Kind.LAUNCH_FAILED, f"{reason}:{quote}" if quote else reason)
    return done.stdout
