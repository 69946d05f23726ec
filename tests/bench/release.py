"""An earlier release as its users had it: installed from its own commit, with the image that it builds."""

import os
import shutil
import subprocess
import sys
import tempfile

from tests.bench.contenders import INSTALLED
from tests.lab import parts

COMMIT = "e43e1ab"
NAME = f"release {COMMIT}"
ENVIRONMENT = INSTALLED / f"release-{COMMIT}"
PROGRAM = ENVIRONMENT / "bin/bootstrapper"
IMAGE = INSTALLED / f"release-{COMMIT}.qcow2"


def prepare():
    """Both are kept, since a commit does not change."""
    if not (ENVIRONMENT / "installed").exists():
        _install()
    if not IMAGE.exists():
        _build_image()


def as_its_command(prepare):
    """The same files and arguments as one of our contenders has."""
    return lambda folder: [PROGRAM, *prepare(folder)[1:]]


def _install():
    archive = subprocess.run(["git", "archive", COMMIT], cwd=parts.CHECKOUT, capture_output=True)
    if archive.returncode:
        parts.missing(f"needs commit {COMMIT} in this clone: git fetch --unshallow")
    shutil.rmtree(ENVIRONMENT, ignore_errors=True)
    _run(sys.executable, parts.CHECKOUT / "scripts/make_venv.py", ENVIRONMENT)
    pip = [ENVIRONMENT / "bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    with tempfile.TemporaryDirectory() as source:
        _run("tar", "--extract", input=archive.stdout, cwd=source)
        _run(*pip, "install", "--constraint", "requirements-dev.txt", ".", cwd=source)
    (ENVIRONMENT / "installed").touch()


def _build_image():
    """With a cache of its own, so that its layer takes no place among ours."""
    with tempfile.TemporaryDirectory(dir=INSTALLED) as folder:
        environment = {**os.environ, "XDG_CACHE_HOME": folder, "BOOTSTRAPPER_HOME": folder}
        _run(PROGRAM, "image", "build", env=environment)
        shutil.move(f"{folder}/worker.qcow2", IMAGE)


def _run(*command, **options):
    subprocess.run(command, check=True, stdout=sys.stderr, **options)
