"""Makes a virtual environment with pip in it, without root.

Debian keeps `ensurepip` in a package of its own. Where that is missing, apt fetches pip's wheel
into a scratch folder, from the machine's own mirrors, and installs nothing.
"""

import shutil
import subprocess
import sys
import tempfile
import venv
from importlib.util import find_spec
from pathlib import Path


def fetch_pip(scratch: Path) -> Path:
    (scratch / "partial").mkdir()
    apt = ["apt-get", "-qq", "-o", f"Dir::State::lists={scratch}", "-o", f"Dir::Cache={scratch}"]
    # One source that is down need not matter, and the machine's hooks may need root.
    subprocess.run([*apt, "update"], check=False, capture_output=True)
    if subprocess.run([*apt, "download", "python3-pip-whl"], cwd=scratch, check=False).returncode:
        sys.exit("apt could not fetch pip; install python3-venv instead")
    subprocess.run(["dpkg-deb", "--extract", next(scratch.glob("*.deb")), scratch], check=True)
    return next(scratch.glob("usr/share/python-wheels/pip-*.whl"))


def main(folder: Path) -> None:
    if sys.version_info < (3, 11):
        sys.exit("bootstrapper needs Python 3.11 or later; name one with 'make PYTHON=python3.11 ...'")
    has_pip = find_spec("ensurepip") is not None
    if not (has_pip or shutil.which("apt-get")):
        sys.exit("this Python has no ensurepip; install your system's package for Python's venv module")
    venv.create(folder, with_pip=has_pip, symlinks=True)
    if not has_pip:
        with tempfile.TemporaryDirectory() as scratch:
            wheel = fetch_pip(Path(scratch))
            install = ["install", "--quiet", "--no-index", wheel]
            subprocess.run([folder / "bin/python", wheel / "pip", *map(str, install)], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
