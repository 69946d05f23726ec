"""An appliance's address."""

import socket

import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.binding import bind
from bootstrapper._shared.rendering.target import Target


@pytest.mark.parametrize("key", ["host", "jump_host"])
@pytest.mark.parametrize("address", ["192.168.001.010", "010.0.0.1", "10.0.0.09", "10.1.1", "167772161"])
def test_an_address_that_the_resolver_would_misread_is_refused(key, address):
    with pytest.raises(Mistake, match="four numbers without leading zeros"):
        bind({"driver": "frr", key: address}, Target)


@pytest.mark.parametrize("address", ["192.168.1.10", "10.20.10.02", "10.000.001.007", "0.0.0.0"])
def test_an_address_that_is_taken_means_what_it_says(address):
    host = bind({"driver": "frr", "host": address}, Target).host
    assert list(socket.inet_aton(host)) == [int(part) for part in address.split(".")]
