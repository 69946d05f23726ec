"""writing-drivers.md and python-drivers.md, done as a vendor would, outside the checkout."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.kit.vendor import blocks_of, fake_lamp, install, write_package
from tests.lab.command import PROGRAM
from tests.lab.network import isolated_network


def test_the_tutorial_ends_with_a_short_driver_that_passes_its_recording(cli):
    script = "set -e\n"
    for file, language, text in blocks_of("writing-drivers.md"):
        script += f"cat > {file} <<'END'\n{text}END\n" if file else text * (language == "sh")
    path = f"{PROGRAM.parent}:{os.environ['PATH']}"
    environment = cli.environment | {"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with isolated_network(), (log := cli.folder / "log").open("w") as output:
        options = {"cwd": cli.folder, "env": environment, "stdout": output, "stderr": output}
        shell = subprocess.Popen(["bash", "-c", script], start_new_session=True, **options)
        try:
            assert shell.wait(110) == 0, log.read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    assert "saved: edge7" in log.read_text()
    assert "1 passed" in log.read_text()
    assert len((cli.folder / "acme/driver.yaml").read_text().splitlines()) < 40
    recorded = (cli.folder / "acme/transcripts/example.yaml").read_text()
    assert "job: ../example.yaml" in recorded
    assert "<secret:admin>" in recorded
    assert (cli.folder / "admin-password").read_text().strip() not in recorded + log.read_text()


@pytest.mark.vm
def test_an_installed_python_driver_is_listed_run_recorded_and_replayed(cli):
    site = install(write_package(cli.folder), cli.folder / "site")
    cli.environment |= {"PYTHONPATH": str(site), "LAMP_PASSWORD": "Lamp-s3cret"}
    [listed] = [each for each in cli("driver", "list", "--json").json if each["name"] == "acme_lamp"]
    assert (listed["origin"], listed["operations"], listed["experimental"]) == ("acme_lamp", ["dim"], True)
    with fake_lamp("Lamp-s3cret") as lamp:
        inputs = ("-i", "address=127.0.0.1", "-i", f"port={lamp.port}")
        cli("driver", "record", site / "acme_lamp", "lamp.yaml", *inputs).succeeded()
    assert lamp.commands == ["DIM 40"]
    assert '"LOGIN <secret:admin>\\n"' in (site / "acme_lamp/transcripts/lamp.yaml").read_text()
