import os
import pwd
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from bootstrapper._control.launchers.host.qemu import qemu_command
from tests.control.image.guests import boot, report, reports
from tests.lab import parts
from tests.lab.images import require_tools
from tests.lab.network import isolated_network

BUILD = """
from pathlib import Path
from bootstrapper._control.image.build import build_image
build_image(Path("worker.qcow2"), print, [], ["jq"])
"""


@pytest.fixture
def home():
    """Outside pytest's own folders, which only their owner can enter."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.mark.vm
@pytest.mark.timeout(900)
def test_a_user_without_root_builds_a_working_image_from_a_wheel_in_a_venv_without_pip(home, tmp_path):
    require_tools()
    parts.root("to become another user")
    # The system's Python, because the tests' own may lie in root's home.
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", home / "venv"], check=True)
    python = home / "venv/bin/python"
    hatchling = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(hatchling, cwd=parts.CHECKOUT, check=True)
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile"]
    subprocess.run([*pip, next(tmp_path.glob("*.whl"))], check=True)

    nobody = pwd.getpwnam("nobody")
    os.chown(home, nobody.pw_uid, nobody.pw_gid)
    environment = os.environ | {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home / "a cache"),
        "PATH": "/usr/bin:/bin",
    }
    as_nobody = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    subprocess.run([python, "-I", "-c", BUILD], cwd=home, env=environment, check=True, **as_nobody)

    imports = "import click, hvac, jinja2, msgspec, paramiko, tenacity, yaml, bootstrapper._shared.paths as p"
    script = report(
        images=f"""python3 -c '{imports}; print(p.shipped("images"))'""",
        usage="bootstrapper --help",
        added="echo 1 | jq -M .+1",
    )
    with isolated_network():
        console = boot(qemu_command(name="w", image=home / "worker.qcow2", folder=tmp_path, user_data=script))
    assert reports(console)["images"] == "/worker/lib/bootstrapper/images"
    assert reports(console)["added"] == "2"
    assert "Usage: bootstrapper" in reports(console)["usage"]
