"""A state of format 1 opens wherever it is kept. The sample was written on real FRR, with `--state`."""

import base64
import json
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from bootstrapper._control.heat.states import read_states
from bootstrapper._control.heat.storage import Storage
from bootstrapper._control.ledger.ledger import Ledger
from tests.lab.fake_heat import FakeResource
from tests.system.ensure.sites import started

SAMPLE = Path(__file__).with_name("state-1.json").read_text()
[ENTRY] = json.loads(SAMPLE)["states"]
DECLARED = """\
route-map IN permit 10
 set metric 7
router bgp 65000
 neighbor 192.0.2.1 remote-as 65001
 neighbor 192.0.2.1 password {{ secrets.peer }}
"""


def in_a_file(cli):
    return ["--state", cli.write(SAMPLE, name="state.json")]


def in_the_ledger(cli):
    Ledger(cli.home).states({})
    owner, state = ENTRY["owner"], zlib.compress(json.dumps(ENTRY["state"]).encode())
    with closing(sqlite3.connect(cli.home / "ledger.sqlite")) as database, database:
        row = (owner["id"], owner["job"], json.dumps(owner), state)
        database.execute("INSERT INTO states VALUES (?, ?, ?, 1, ?)", row)
    return []


@pytest.mark.parametrize("keep", [in_a_file, in_the_ledger])
def test_a_delete_withdraws_its_lines_and_restores_what_they_displaced(cli, keep):
    with started("frr") as site:
        cli.environment |= {"LOGIN": site.password, "PEER": "Peer-Secret-1"}
        found = site.by_hand("route-map IN permit 10\n set metric 5")
        site.by_hand(DECLARED.replace("{{ secrets.peer }}", "Peer-Secret-1"))
        job = site.job(DECLARED, secrets={"peer": "env:PEER"})
        cli.run(job, options=["--action=delete", *keep(cli)]).succeeded()
        assert site.shown() == found


def test_it_opens_in_a_heat_resources_data():
    value = json.dumps({"version": 1, "things": {"0d6f6e0c/": [ENTRY["state"]]}}).encode()
    resource = FakeResource({"ensure": "1:" + base64.b64encode(zlib.compress(value)).decode()})
    [state] = read_states(Storage(resource))["0d6f6e0c/"]
    assert [line.text for line in state.lines] == [line["text"] for line in ENTRY["state"]["lines"]]
