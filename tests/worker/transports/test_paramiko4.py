import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab import parts


@pytest.mark.vm
def test_old_algorithms_are_a_choice_on_paramiko_4_too():
    """It offers SHA-1 by default, where the locked release has none."""
    parts.root("for a network namespace")
    parts.program("sshd", "apt-get install openssh-server")
    [packages] = parts.tool("paramiko4", "python").parents[1].glob("lib/*/site-packages")
    script = "import paramiko, pytest; assert paramiko.__version__[0] == '4'; exit(pytest.main())"
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            script,
            "-p",
            "no:cacheprovider",
            Path(__file__).with_name("test_legacy_ssh.py"),
        ],
        env=os.environ | {"PYTHONPATH": str(packages)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
