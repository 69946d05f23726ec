"""`ensure` on real netconfd, where the seeded pairs do not reach."""

import time

import pytest

from tests.system.ensure.netconf_configurations import OTHERS, element, interface, interfaces, system

pytestmark = pytest.mark.parametrize("site", ["netconf"], indirect=True)

SEARCH = element("dns-resolver", element("search", "a.example"), element("search", "b.example"))


@pytest.mark.vm
def test_a_confirmation_that_is_refused_and_yet_carried_out_outlasts_its_timer(lab):
    lab.by_hand(OTHERS)
    lab.by_hand(system(element("location", "here")))
    xml = system('<location nc:operation="delete"/>', SEARCH)
    done = lab({"config": {"xml": xml, "confirm": "8s"}}).succeeded()
    assert "duplicate entry" in done.log
    time.sleep(10)
    assert lab.has("search a.example")
    assert not lab.has("location here")


def test_the_server_takes_commits_after_a_change_that_removes_and_adds_to_a_leaf_list(lab):
    lab.by_hand(OTHERS)
    lab(system(element("location", "here"))).succeeded()
    lab.update(system(SEARCH)).succeeded()
    assert "name e1" in lab.by_hand(interfaces(interface("e1")))
    assert (lab.has("search a.example"), lab.has("location here")) == (True, False)


def test_an_entry_that_holds_others_leaves_keeps_those_that_it_must_have(lab):
    lab(interfaces(interface("e1", element("enabled", "false")))).succeeded()
    lab.by_hand(interfaces(interface("e1", element("description", "theirs"))))
    assert "holds others' lines" in lab.delete().succeeded().json["steps"][0]["note"]
    assert (lab.has("description theirs"), lab.has("enabled false")) == (True, False)
