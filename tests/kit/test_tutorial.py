"""writing-drivers.md and python-drivers.md, done as a vendor would, outside the checkout."""

import pytest

from tests.docs.session import differences
from tests.kit.vendor import fake_lamp, install, write_package


def test_the_tutorial_ends_with_a_short_driver_that_passes_its_recording(cli):
    found = differences(cli, "writing-drivers.md")
    assert not found, "\n\n".join(found)

    assert len((cli.folder / "acme/driver.yaml").read_text().splitlines()) < 40
    recorded = (cli.folder / "acme/transcripts/example.yaml").read_text()
    assert "job: ../example.yaml" in recorded
    assert "<secret:admin>" in recorded
    assert (cli.folder / "admin-password").read_text().strip() not in recorded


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
