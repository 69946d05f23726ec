"""`image build --with`."""

import pytest

from bootstrapper._control.image.build import build_image
from bootstrapper._shared.errors import Mistake
from tests.kit.vendor import fake_lamp, install, write_package
from tests.lab import images, parts
from tests.lab.network import isolated_network


@pytest.mark.parametrize(
    ("package", "words"),
    [
        ("./absent", "no such file"),
        ("absent.whl", "no such file"),
        (".", "no pyproject"),
        ("-e", "give a"),
        ("", "give a"),
    ],
)
def test_what_is_no_package_is_refused_before_any_work(tmp_path, monkeypatch, package, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(Mistake, match=words):
        build_image(tmp_path / "worker.qcow2", print, [package])
    assert not list(tmp_path.iterdir())


@pytest.mark.vm
@pytest.mark.timeout(600)
def test_a_python_driver_that_is_built_in_runs_in_the_vm(cli):
    images.require_tools()
    package = write_package(cli.folder)
    cli.environment |= {"XDG_CACHE_HOME": str(parts.CACHE), "LAMP_PASSWORD": "Lamp-s3cret"}
    built = cli("image", "build", "--with", "./acme").succeeded()
    assert [line for line in built.err.splitlines() if line.startswith("Added")] == [
        "Added acme-lamp 1.0, with driver acme_lamp"
    ]
    assert (cli.home / "worker.qcow2").stat().st_size < 120_000_000

    cli.environment["PYTHONPATH"] = str(site := install(package, cli.folder / "site"))
    with (site / "acme_lamp/driver.py").open("a") as code:
        code.write("ask = None  # Only the image has a driver that works.\n")
    with isolated_network(), fake_lamp("Lamp-s3cret") as lamp:
        cli(
            "run", "lamp.yaml", "-i", "address=127.0.0.1", "-i", f"port={lamp.port}", "--on", "qemu"
        ).succeeded()
    assert lamp.commands == ["DIM 40"]
