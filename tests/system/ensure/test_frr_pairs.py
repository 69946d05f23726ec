"""Seeded pairs of configurations on real FRR, read over its own sockets. PAIRS and SEED choose them."""

import difflib
import os

import pytest

from tests.system.ensure.frr_configurations import OTHERS, OTHERS_BGP, Drawn, job

FIRST = int(os.environ.get("SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("PAIRS", "6")))


def with_others(router, seed):
    """Returns the two configurations of that seed."""
    has_bgp = seed % 2 == 0
    router.vtysh("configure terminal", *(OTHERS + OTHERS_BGP * has_bgp).splitlines())
    return [Drawn(2 * seed + side, has_bgp=has_bgp).parts() for side in (0, 1)]


def assert_shows(router, expected, done):
    difference = difflib.unified_diff(expected.splitlines(), router.running().splitlines(), lineterm="")
    assert not (lines := list(difference)), "\n".join([*lines, done.out, done.log])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_then_b_is_b_alone_and_delete_leaves_it_as_it_was_found(router, direct, seed):
    direct.secrets["ssh"] = router.password
    a, b = with_others(router, seed)
    found = router.running()

    direct(job(b)).succeeded()
    b_alone = router.running()
    assert_shows(router, found, direct(job(b), action="DELETE").succeeded())

    direct(job(a)).succeeded()
    a_alone = router.running()
    refused = direct(job([*b[:-1], b[-1] + "ip route 10.99.0.0/33 blackhole\n"]), action="UPDATE")
    assert "10.99.0.0/33" in refused.failed("rejected")
    assert_shows(router, a_alone, refused)

    assert_shows(router, b_alone, direct(job(b), action="UPDATE").succeeded())
    assert direct(job(b), action="UPDATE", check=True).succeeded().json["changed"] is False
    assert_shows(router, found, direct(job(b), action="DELETE").succeeded())
