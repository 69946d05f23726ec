"""Seeded pairs of configurations, on real FRR and real netconfd. `make pairs` takes many more of them."""

import difflib
import json
import os
import random
import signal
import time
from contextlib import suppress

import pytest

FIRST = int(os.environ.get("SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("PAIRS", "3")))

pytestmark = [
    pytest.mark.vm,
    pytest.mark.parametrize("site", ["frr", "netconf"], indirect=True),
    pytest.mark.parametrize("seed", SEEDS),
]


def assert_shows(site, expected, done):
    difference = difflib.unified_diff(expected.splitlines(), site.shown().splitlines(), lineterm="")
    assert not (lines := list(difference)), "\n".join([*lines, done.out, done.err])


def test_a_then_b_is_b_alone_a_rejected_b_leaves_a_and_delete_leaves_it_as_found(site, direct, seed):
    a, b = site.pair(seed)
    found = site.shown()

    direct(site.job(*b)).succeeded()
    b_alone = site.shown()
    assert_shows(site, found, direct(site.job(*b), action="DELETE").succeeded())

    direct(site.job(*a)).succeeded()
    a_alone = site.shown()
    refused = direct(site.job(*b[:-1], b[-1] + site.refused), action="UPDATE")
    assert "undone" not in refused.failed("rejected")
    assert_shows(site, a_alone, refused)

    assert_shows(site, b_alone, direct(site.job(*b), action="UPDATE").succeeded())
    assert direct(site.job(*b), action="UPDATE", check=True).succeeded().json["changed"] is False
    assert_shows(site, a_alone, direct(site.job(*a), action="UPDATE").succeeded())
    assert_shows(site, found, direct(site.job(*b), action="DELETE").succeeded())


def test_the_same_holds_when_each_worker_is_killed(site, cli, seed, record_property):
    a, b = site.pair(seed)
    found, chance, kills = site.shown(), random.Random(seed), []
    began = time.monotonic()
    steps = cli.run(site.job(*b)).succeeded().json["steps"]
    # The steps take longer when they also withdraw.
    seconds = min(1.3 * sum(step["seconds"] for step in steps), time.monotonic() - began)
    b_alone = site.shown()

    def killed(parts, action):
        """Returns the run's id. The worker is killed at a random time after its first step has begun."""
        process = cli.start("run", cli.write(site.job(*parts)), "--json", "--action", action)
        next((line for line in process.stderr if line.rstrip().endswith("...")), None)
        time.sleep(chance.uniform(0, seconds * chance.choice([0.3, 1])))
        with suppress(ValueError, OSError):  # It has ended already.
            os.kill(cli.worker_pid(), signal.SIGKILL)
        result = json.loads(cli.finish(process).out)
        assert result["error"] in (None, "worker_lost"), result["reason"]
        kills.append(bool(result["error"]))
        return result["run"]

    def resumed(parts, action):
        return cli("rerun", killed(parts, action), "--json").succeeded()

    assert_shows(site, found, resumed(b, "delete"))
    resumed(a, "create")
    assert_shows(site, b_alone, resumed(b, "update"))
    # What a killed run has sent can also be withdrawn without resuming it.
    killed(a, "update")
    assert_shows(site, found, resumed(a, "delete"))
    record_property("kills", sum(kills))
