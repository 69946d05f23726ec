"""What to do about a real part that is not on this machine: fail in CI, skip elsewhere."""

import fcntl
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
CACHE = CHECKOUT / ".cache"


@contextmanager
def in_turn(doing):
    """Processes that start together share the cache, so they take turns to fill it."""
    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{doing}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def missing(advice):
    if os.environ.get("CI"):
        pytest.fail(advice, pytrace=False)
    pytest.skip(advice)


def program(name, install):
    """The path of a program that a test needs. `install` is the command that gets it."""
    folders = [os.environ["PATH"], "/usr/sbin", "/sbin", "/usr/lib/frr", str(CACHE / "vault/bin")]
    return shutil.which(name, path=os.pathsep.join(folders)) or missing(f"needs {name}: {install}")


def tool(name, program):
    """The path of a program in the environment that tests/lab/tools/NAME.txt locks."""
    folder = CACHE / "tools" / name
    return (
        folder / "bin" / program if (folder / "installed").exists() else missing(f"needs {name}: make tools")
    )


def root(why):
    if os.geteuid() != 0:
        missing(f"needs root, {why}")
