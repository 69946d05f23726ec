"""A launcher is its line in the table, and the class that the line names."""

import subprocess
import sys

import pytest

from bootstrapper._control.launchers import table
from bootstrapper._control.launchers.base import LauncherKind
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.launcher_choice import choose_launcher
from bootstrapper._shared.errors import Mistake

NO_OPTIONS = {"image": None, "flavor": None, "networks": (), "cloud": None}


class Container(LauncherKind, frozen=True):
    image: str | None = None
    socket: str = "usual"

    def settings(self):
        return {"image": self.image, "socket": self.socket}


def test_a_new_launcher_gets_its_section_its_options_and_its_place_in_messages(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, f"{table.__package__}.container.kind", sys.modules[__name__])
    monkeypatch.setitem(table.LAUNCHERS, "container", "container.kind:Container")
    (tmp_path / "config.yaml").write_text("{version: 1, on: container, container: {image: a, socket: b}}")
    monkeypatch.setenv("BOOTSTRAPPER_CONFIG", str(tmp_path / "config.yaml"))
    monkeypatch.delenv("OS_CLOUD", raising=False)
    options = NO_OPTIONS | {"image": "given"}

    choice = choose_launcher(tmp_path, None, **options)
    assert choice.launcher == "container"
    assert choice.settings == {"directory": str(tmp_path), "image": "given", "socket": "b"}
    with pytest.raises(Mistake, match=r"add '--on qemu', '--on openstack', '--on ec2' or '--on container'$"):
        choose_launcher(tmp_path, "local", **options)


def test_a_cloud_in_the_configuration_file_is_stored_with_the_run(cli, fake):
    cli.write("{version: 1, openstack: {cloud: lab}}", name="config.yaml")
    cli.environment = {name: value for name, value in cli.environment.items() if not name.startswith("OS_")}
    cli.environment["BOOTSTRAPPER_CONFIG"] = "config.yaml"
    run = cli.run(fake.job(), "- run: x").succeeded().json["run"]
    [record] = Ledger(cli.home).attempts(run)
    assert record.attempt.settings["cloud"] == "lab"


def test_a_local_run_imports_no_other_launcher_no_store_and_no_rich(cli, fake):
    job = cli.write(fake.job(), "- run: x")
    script = f"""
import sys
from bootstrapper._control.cli.commands import invoke
assert invoke(["run", "{job}"]) == 0
print(*sys.modules)
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=cli.folder, env=cli.environment, text=True
    )
    modules = {name.removeprefix("bootstrapper._control.") for name in printed.split()}
    assert "launchers.host.local" in modules
    unused = {"launchers.host.qemu", "launchers.openstack", "clouds.aws", "stores.aws", "rich"}
    assert not modules & unused
