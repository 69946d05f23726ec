"""A ledger of format 1 gains the record of each appliance from its runs.

The first release wrote the sample, on real FRR; its login banners are cut. For the list STALE it has a
CREATE that failed, one that succeeded, and an UPDATE to `deny`. Then a fleet made ROW, and left half of
HALF unsaved.
"""

import sqlite3
from pathlib import Path

import pytest

from bootstrapper._control.ledger.ledger import Ledger

pytestmark = pytest.mark.in_process

SAMPLE = Path(__file__).with_name("ledger-1-runs.sql")
STALE, FIRST, FLEET = "a03f2386ae06", "a7937b64b8ca", "5eb2ce291c7d"


@pytest.fixture
def job(cli):
    """The stored job's file, beside a ledger that has just been opened for the first time."""
    cli.home.mkdir()
    connection = sqlite3.connect(cli.home / "ledger.sqlite")
    connection.executescript(SAMPLE.read_text().replace("/srv/jobs", str(cli.folder)))
    [(text,)] = connection.execute("SELECT DISTINCT job FROM attempts")
    connection.close()
    assert len(cli("list", "--json").json) == 4
    return cli.write(text)


def test_each_thing_has_its_past_and_a_stale_run_is_known(cli, job):
    cli("rerun", STALE, "--json").failed("invalid_job", 2)
    stale = ("-i", "list=STALE", "--action", "update", "--previous", FIRST, "--json")
    assert "superseded" in cli("plan", job, *stale).failed("invalid_job", 2)
    cli("prune", "--older-than", "0").succeeded()
    for name, line in [("STALE", "deny"), ("ROW", "deny"), ("HALF", "permit")]:
        plan = cli("plan", job, "-i", f"list={name}", "--action", "delete").succeeded()
        assert f"echo {line} " in plan.out
    last_runs = Ledger(cli.home).appliances.last_runs_at("lists", ["127.0.0.1:2222"])
    assert [last.captured for last in last_runs] == [{"word": "FRRouting"}] * 3


def test_a_shared_password_is_known(cli, job):
    text = (cli.folder / job).read_text().replace("2222", "2223")
    rotating = text.replace("{ssh: file:", "{ssh: {rotate: true, from: 'file:").replace("/ssh}", "/ssh'}}")
    assert "127.0.0.1:2222" in cli.run(rotating, options=["-i", "list=A"]).failed("invalid_job", 2)


def test_the_host_key_and_the_half_change_are_known(cli, job, router):
    (cli.folder / "ssh").write_text(router.password)
    cli("run", job, "-i", "list=NEW", "--json").failed("host_key_mismatch")
    assert "password" not in router.sshd_log()
    pin = router.host_keys["ecdsa"].with_suffix(".pub").read_text().strip()
    pinned = (cli.folder / job).read_text().replace("port:", f"host_key: {pin}, port:")
    router.vtysh("configure terminal", "ip prefix-list HALF seq 5 deny 10.0.0.0/8")
    assert FLEET in cli.run(pinned, options=["-i", "list=NEW"]).failed("rejected")
    assert "HALF" not in router.saved()
