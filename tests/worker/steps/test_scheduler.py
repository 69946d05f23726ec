"""The scheduling of a fleet's rows, and the budget for their replies."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.protocol.order import Row
from bootstrapper._worker.steps.memory_budget import MemoryBudget
from bootstrapper._worker.steps.row_clock import RowClock
from bootstrapper._worker.steps.scheduler import RowScheduler
from tests.lab.waiting import wait_until

MIB = 2**20


def scheduler_for(*names):
    """Each letter of a row's name is one of its addresses."""
    return RowScheduler(
        [Row(number, name) for number, name in enumerate(names, 1)], lambda row: set(row.name)
    )


@pytest.mark.parametrize("parallel", [1, 3, 40])
def test_every_row_runs_once_and_never_beside_one_with_its_appliance(parallel):
    chance = random.Random(parallel)
    names = ["".join(chance.sample("abcdefgh", chance.randrange(4))) for _ in range(500)]
    locks, taken = {address: threading.Lock() for address in "abcdefgh"}, []

    def run_row(row):
        assert all(locks[address].acquire(blocking=False) for address in row.name)
        time.sleep(0)
        taken.append(row.number)
        for address in row.name:
            locks[address].release()

    scheduler_for(*names).run(run_row, parallel)
    assert sorted(taken) == list(range(1, 501))


def test_rows_at_one_appliance_keep_their_order_and_hold_up_no_other():
    overtaken, taken = threading.Event(), []

    def run_row(row):
        assert row.number != 1 or overtaken.wait(30)
        taken.append(row.number)
        if row.name == "b":
            overtaken.set()

    scheduler_for("a", "a", "ab", "a", "b").run(run_row, 2)
    assert taken[0] == 5
    assert taken.index(1) < taken.index(2) < taken.index(4)


def test_no_row_starts_after_an_exception():
    taken = []

    def run_row(row):
        taken.append(row.number)
        raise LookupError

    with pytest.raises(LookupError):
        scheduler_for("a", "a", "a").run(run_row, 3)
    assert taken == [1]


def test_of_two_rows_that_learn_each_other_s_address_one_fails_and_one_goes_on():
    scheduler, both, endings = scheduler_for("a", "b"), threading.Barrier(2), []

    def run_row(row):
        both.wait(30)
        try:
            scheduler.wait_for(row, "ba"[row.number - 1], Deadline.after(30))
            endings.append("done")
        except Failure as failure:
            endings.append(failure.reason)

    scheduler.run(run_row, 2)
    assert "waits for one that this row has" in endings[0]
    assert endings[1] == "done"


def test_a_large_reply_waits_for_another_with_its_clock_stopped_and_a_small_one_does_not():
    budget, clock = MemoryBudget(120 * MIB), RowClock()
    with ThreadPoolExecutor() as pool, ExitStack() as rows:
        hog, large, small = (
            rows.enter_context(budget.share(row, each))
            for row, each in enumerate([RowClock(), clock, RowClock()])
        )
        hog(90 * MIB)
        waiting = pool.submit(large, 50 * MIB)
        wait_until(lambda: clock.monotonic() == clock.monotonic())
        small(2 * MIB)
        with pytest.raises(Failure, match="over 96 MiB"):
            hog(97 * MIB)
        assert not waiting.done()
        hog(0)
        waiting.result(30)
