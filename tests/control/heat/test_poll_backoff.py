import pytest

from bootstrapper._control.heat.poll_backoff import paced


@pytest.mark.parametrize(
    ("polls", "turns"),
    [([0.01, 0.01], 2), ([0.01, 9, 0.01], 3), ([0.5, 0.5], 1 + 8), ([100, 100], 1 + 15)],
)
def test_only_polls_that_stay_slow_are_followed_by_a_rest(polls, turns):
    passed, left = [], list(polls)

    def poll():
        if not left:
            return True
        passed.append(left.pop(0))
        return False

    taken = 0
    for _ in paced(poll, lambda: sum(passed)):
        passed.append(1)
        taken += 1
    assert taken == turns
