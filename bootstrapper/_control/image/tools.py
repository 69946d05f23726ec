"""The programs of the build machine that a build runs."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bootstrapper._shared.errors import Failure, Kind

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
        raise Failure(
            Kind.LAUNCH_FAILED, f"building the image needs {', '.join(missing)}: apt-get install {packages}"
        )


def run(
    *command: str | Path,
    name: str = "",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    feed: bytes = b"",
) -> bytes:
    """Return a program's output. `name` is what a failure calls it, where its first word would mislead."""
    done = subprocess.run(
        command, cwd=cwd, env={**os.environ, **(env or {})}, input=feed, capture_output=True
    )
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip()).decode(errors="replace")
        quote = "".join(f"\n  {line[:300]}" for line in said.splitlines()[-12:])
        reason = f"{name or Path(command[0]).name} failed with status {done.returncode}"
        raise Failure(Kind.LAUNCH_FAILED, f"{reason}:{quote}" if quote else reason)
    return done.stdout
