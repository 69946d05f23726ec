"""The campaign can fail, and a short one has every job and every common fault."""

import subprocess
import sys

import pytest

from tests.lab import parts
from tests.system.faults.plan import FAULTS, JOBS, plan_for
from tests.system.faults.plants import PLANTS


@pytest.mark.vm
@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("check", PLANTS)
def test_a_bug_that_is_planted_in_the_product_is_reported(check, pytestconfig):
    parts.root("for the campaign's namespaces")
    command = [sys.executable, "-m", "tests.system.faults", "--plant", check, "--lanes", "2"]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{check}: " in done.stdout.partition("BAD: ")[2]


@pytest.mark.parametrize("check", PLANTS)
def test_each_bug_still_fits_the_source(check):
    compile(PLANTS[check].applied(), PLANTS[check].file, "exec")


def test_a_bug_that_no_longer_fits_is_an_error():
    with pytest.raises(LookupError, match="exactly once"):
        PLANTS["hang"]._replace(right="what the source never had").applied()


def test_a_seed_always_gives_the_same_campaign():
    plans = [plan_for(1, number) for number in range(1, 61)]
    assert plans == [plan_for("1", plan.number) for plan in plans]
    assert plans != [plan_for(2, plan.number) for plan in plans]
    assert {fault.name for plan in plans for fault in plan.faults} == set(FAULTS)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_twenty_runs_have_every_job_and_every_common_fault(seed):
    plans = [plan_for(seed, number) for number in range(1, 21)]
    assert {plan.job for plan in plans} == set(JOBS)
    assert {plan.faults[0].name for plan in plans} > {name for name, (runs, _) in FAULTS.items() if runs}
    assert {len(plan.faults) for plan in plans} == {1, 2}
