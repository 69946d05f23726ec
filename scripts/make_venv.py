"""Makes a virtual environment with pip in it, without root.

Debian keeps `ensurepip` in a package of its own. Where that is missing, pip comes from the index.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
import venv
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

PIP_WHEEL = "pip-25.2-py3-none-any.whl"
PIP_SHA256 = "6d67a2b4e7f14d8b31b8b52648866fa717f45a1eb70e83002f4331d07e953717"


def fetch_pip() -> bytes:
    index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/") + "/pip/"
    with urlopen(index, timeout=60) as page:
        link = re.search(rf'href="([^"#]*{re.escape(PIP_WHEEL)})', page.read().decode())
    if not link:
        sys.exit(f"{index} does not list {PIP_WHEEL}; install python3-venv instead")
    with urlopen(urljoin(index, link[1]), timeout=60) as download:
        wheel: bytes = download.read()
    if hashlib.sha256(wheel).hexdigest() != PIP_SHA256:
        sys.exit(f"{PIP_WHEEL} from {index} has the wrong checksum")
    return wheel


def main(folder: Path) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked)
        sys.exit("bootstrapper needs Python 3.11 or later; name one with 'make PYTHON=python3.11 ...'")
    has_pip = find_spec("ensurepip") is not None
    venv.create(folder, with_pip=has_pip, symlinks=True)
    if not has_pip:
        with tempfile.TemporaryDirectory() as scratch:
            wheel = Path(scratch, PIP_WHEEL)
            wheel.write_bytes(fetch_pip())
            subprocess.run([folder / "bin/python", wheel / "pip", "install", "-q", wheel], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
