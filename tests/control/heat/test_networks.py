"""The properties `networks` and `config_drive`."""

import pytest

from bootstrapper._control.heat.networks import read_networks
from bootstrapper._control.heat.properties import read_placement
from bootstrapper._control.launchers.openstack.networks import ServerNetwork
from bootstrapper._shared.errors import Mistake


def test_a_subnet_is_taken_with_or_without_its_network():
    given = [
        {"subnet": "a", "network": None},
        {"network": "n", "subnet": "b", "fixed_ip": "10.0.0.9", "port": ""},
    ]
    assert read_networks(given) == [
        ServerNetwork(subnet="a"),
        ServerNetwork("n", fixed_ip="10.0.0.9", subnet="b"),
    ]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([{"network": ""}], "gives a 'network', 'subnet' or 'port'"),
        ([{"port": "p", "fixed_ip": "10.0.0.9"}], "has its address already"),
        ([{"allocate_network": "auto", "subnet": "a"}], "other keys"),
        ([{"allocate_network": "auto"}, {"subnet": "a"}], "other networks"),
        ([{"network": "n", "tag": "first"}], "takes no 'tag'"),
    ],
)
def test_networks_that_make_no_sense_are_refused(given, words):
    with pytest.raises(Mistake, match=words):
        read_networks(given)


@pytest.mark.parametrize("choice", [True, False, None])
def test_the_choice_of_a_config_drive_reaches_the_placement(choice):
    unset = dict.fromkeys(("flavor", "networks", "security_groups", "availability_zone"))
    assert read_placement({"image": "i", "config_drive": choice, **unset}).config_drive is choice
