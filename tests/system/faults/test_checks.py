"""Each of the campaign's checks complains about a situation that is broken on purpose."""

import base64
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.lab.waiting import wait_until
from tests.system.faults import checks
from tests.system.faults.plan import FAULTS, plan_for
from tests.system.faults.site import Site
from tests.system.faults.world import a_world


@pytest.fixture(scope="module")
def world():
    with a_world() as started:
        yield started


@pytest.fixture
def site(world, tmp_path):
    return Site(world, replace(plan_for(1, 1), shape="one", store="file"), tmp_path)


def result(status, **step):
    return {
        "status": status,
        "steps": [{"name": name, "status": "done", **step} for name in ("count", "mint", "password")],
    }


def test_a_success_that_has_done_nothing_is_false(site):
    said = " ".join(checks.false_success(site, result("SUCCESS")))
    for words in ("'count'", "'mint'", "'password'", "rotation", "running", "saved"):
        assert words in said
    assert len(list(checks.false_success(site, result("FAILURE")))) == 3


def test_a_command_that_outlasts_its_time_hangs():
    assert (len(list(checks.hang(600, 6))), list(checks.hang(9, 6))) == (1, [])


def test_a_worker_its_folder_and_a_token_are_each_left_behind(world, cli):
    def left(*tokens, may_last=None):
        return list(checks.left_behind(world, cli, tokens, may_last))

    token = world.vault.client.auth.token.create(policies=["net"], ttl="10m")["auth"]["client_token"]
    assert (len(left(token)), len(left(token, may_last=60)), left(token, may_last=600)) == (1, 1, [])
    world.vault.client.auth.token.revoke(token)
    assert left(token) == []
    with subprocess.Popen([sys.executable, "-m", "bootstrapper", "worker"], stdin=subprocess.PIPE) as worker:
        assert wait_until(left)
        worker.kill()
    assert not left()
    (cli.home / "workers/forgotten").mkdir(parents=True)
    assert left()
    (cli.home / "workers/forgotten").rmdir()


def test_a_second_execution_must_be_announced_or_asked_for(site):
    [user] = site.users
    (user.home / "count.runs").write_text("ran\nran\n")
    assert list(checks.run_twice(site, [result("SUCCESS")], []))
    assert not list(checks.run_twice(site, [result("SUCCESS", note="repeated, because")], []))
    assert not list(checks.run_twice(site, [result("SUCCESS")], [(user, "count")]))


def test_a_password_that_the_store_lacks_locks_the_operator_out(site):
    [user] = site.users
    assert not list(checks.locked_out(site, settled=True))
    site.world.machine.inside("chpasswd", "--crypt-method", "SHA512", input=f"{user.name}:another-password")
    assert list(checks.locked_out(site, settled=False))
    site.put(f"admin-{user.name}.pending", "another-password")
    assert not list(checks.locked_out(site, settled=False))
    assert list(checks.locked_out(site, settled=True))


def test_a_secret_leaks_whole_in_part_or_encoded(site):
    secret = site.peer.encode()
    for form in (secret, secret[:12], secret.hex().encode(), base64.b64encode(secret)):
        assert list(checks.leak(site.secrets(), {"a log": b"key " + form})) == ["leak: a secret is in a log"]
    assert not list(checks.leak(site.secrets(), {"a log": b"key [redacted]"}))


def test_a_seed_always_gives_the_same_campaign_and_it_has_every_fault():
    plans = [plan_for(1, number) for number in range(1, 301)]
    assert (
        plans
        == [plan_for("1", plan.number) for plan in plans]
        != [plan_for(2, plan.number) for plan in plans]
    )
    assert {plan.fault for plan in plans} == set(FAULTS)
