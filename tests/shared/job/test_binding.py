"""Which mistakes get the name of their key."""

import pytest

from bootstrapper._shared.errors import Mistake, WrongType
from bootstrapper._shared.job.binding import under


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (WrongType("this takes a port"), "port: this takes a port"),
        (Mistake("expected to be reworded"), "expected to be reworded"),
        (WrongType("expected a port").within("input 'x'"), "input 'x': expected a port"),
    ],
)
def test_the_innermost_key_is_named_for_a_wrong_type_whatever_its_wording(mistake, reason):
    with pytest.raises(Mistake) as caught, under("appliance"), under("port"):
        raise mistake
    assert caught.value.reason == reason
