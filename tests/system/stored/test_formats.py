"""What earlier releases stored still opens. The samples beside this file are never rewritten."""

import json
import sqlite3
from pathlib import Path

import pytest

from bootstrapper._control.heat.event_log import HeatEventLog
from bootstrapper._control.heat.storage import STATE, State, Storage
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.protocol.events import Note
from bootstrapper._shared.protocol.result import result_of
from bootstrapper._shared.protocol.signals import Receipt
from tests.lab.fake_heat import FakeResource

HERE = Path(__file__).parent


@pytest.fixture
def storage():
    return Storage(FakeResource(json.loads((HERE / "heat-data-1.json").read_text())))


def test_a_run_in_a_ledger_of_format_1_is_shown_and_goes_on(cli, fake):
    cli.home.mkdir()
    connection = sqlite3.connect(cli.home / "ledger.sqlite")
    connection.executescript((HERE / "ledger-1.sql").read_text().replace("35707", str(fake.port)))
    connection.close()
    [run] = cli("list", "--json").json
    assert (run["error"], [step["status"] for step in run["steps"]]) == ("rejected", ["done", "failed"])
    assert "% Not today" in cli("logs", run["run"]).out
    result = cli("rerun", run["run"], "--json").succeeded().json
    assert (fake.commands, result["outputs"]) == (["use 7"], {"id": "7"})


def test_heat_data_of_format_1_opens_in_mid_run(storage):
    state = storage.get(STATE, State)
    assert (state.agenda.tasks[0].action, state.settings.placement.flavor) == ("CREATE", "worker")
    result = result_of(state.attempt, HeatEventLog(storage, state.attempt, print).events())
    assert (result.status, [step.status for step in result.steps]) == ("IN_PROGRESS", ["done", "running"])


def test_heat_data_from_a_later_release_is_refused():
    with pytest.raises(Failure, match="upgrade the plugin"):
        Storage(FakeResource({STATE: "2:anything"})).get(STATE, State)


def test_a_worker_cannot_fill_heats_database(storage):
    record = HeatEventLog(storage, storage.get(STATE, State).attempt, lambda event: None)
    first = record.position()[0] + 1
    receipts = [record.append(Note("x" * 2**20), number) for number in range(first, first + 5)]
    assert receipts == [Receipt.STORED] * 3 + [Receipt.CLOSED] * 2
    assert "limit" in record.events()[-1].reason


@pytest.mark.parametrize("empty", ["{}", ""])
def test_a_stored_job_whose_step_has_the_reserved_options_key_opens(empty):
    job = "version: 1\nappliances: {edge: {driver: frr, host: edge}}\nsteps:\n- run: show version\n"
    assert load_job(f"{job}  options: {empty}\n") == load_job(job)
