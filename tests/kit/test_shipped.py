"""What the built-in drivers claim."""

import json

import pytest

from bootstrapper._control.cli.commands import invoke
from bootstrapper._control.cli.driver_list import list_drivers
from bootstrapper._control.cli.driver_starter import write_starter
from bootstrapper._kit.transcript import files_of
from bootstrapper._shared.drivers.catalog import built_in
from bootstrapper.testing import check_driver
from tests.docs import driver_table
from tests.lab.parts import CHECKOUT

WITH_TRANSCRIPTS = {name for name, folder in built_in().items() if files_of(folder.path)}


@pytest.mark.parametrize("name", sorted(WITH_TRANSCRIPTS | {"frr", "linux", "practice"}))
def test_a_driver_passes_its_transcripts(name):
    check_driver(built_in()[name].path)


def test_every_driver_loads_and_says_what_it_is():
    drivers = [each for each in list_drivers() if each.origin == "built-in"]
    assert [each.error for each in drivers if each.error] == []
    assert all(each.description for each in drivers)


def test_the_table_of_drivers_is_their_own_data():
    page = (CHECKOUT / "docs/reference/drivers.md").read_text()
    assert page == driver_table.with_table(page), "python -m tests.docs.driver_table"


def test_a_stale_table_is_replaced_and_the_rest_of_its_page_kept():
    page = driver_table.with_table(f"before\n{driver_table.START}\n| stale |\n{driver_table.END}\nafter\n")
    assert (page[:7], page[-6:], "stale" in page) == ("before\n", "after\n", False)
    assert "| `frr` | FRRouting" in page


def test_the_list_marks_what_is_experimental_and_goes_on_past_a_broken_driver(tmp_path, capsys):
    write_starter(tmp_path / "fresh")
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/driver.yaml").write_text("version: 9")
    assert invoke(["driver", "list", "--drivers", str(tmp_path)]) == 0
    shown = capsys.readouterr().out
    assert "\nfresh (experimental)" in shown
    assert "\nfrr: FRRouting" in shown
    assert "upgrade bootstrapper" in shown
    invoke(["driver", "list", "--json"])
    [frr] = [each for each in json.loads(capsys.readouterr().out) if each["name"] == "frr"]
    assert (frr["evidence"]["kind"], frr["experimental"], frr["transports"][0]) == ("real", False, "ssh")
