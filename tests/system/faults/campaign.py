"""Holds many trials at a time, each lane in a process and a world of its own."""

import multiprocessing
import queue
import signal
import sys
import traceback

import pytest

from tests.system.faults.trial import Verdict, hold_trial
from tests.system.faults.world import a_world


def verdicts_on(plans, lanes, package=None):
    """As they come. When the caller stops asking, each lane ends its current run and takes no other."""
    taken, ended = multiprocessing.Value("i", 0), multiprocessing.Queue()
    arguments = (plans, taken, ended, package)
    processes = [multiprocessing.Process(target=_lane, args=arguments) for _ in plans[:lanes]]
    for process in processes:
        process.start()
    try:
        yield from _until_all_end(processes, ended)
    finally:
        taken.value = len(plans)
        for _ in _until_all_end(processes, ended):
            pass


def _until_all_end(processes, ended):
    while any(process.is_alive() for process in processes) or not ended.empty():
        try:
            yield ended.get(timeout=0.2)
        except queue.Empty:
            continue


def _lane(plans, taken, ended, package):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # A run in which the campaign itself fails may leave its world broken.
        while taken.value < len(plans):
            with a_world() as world:
                for plan in iter(lambda: _take(plans, taken), None):
                    try:
                        ended.put(hold_trial(world, plan, package))
                    except Exception as error:
                        complaint = f"the campaign itself failed: {error!r:.200}"
                        ended.put(Verdict(plan, [], [], [complaint], traceback.format_exc()))
                        break
    except (pytest.skip.Exception, pytest.fail.Exception) as missing:
        sys.exit(f"the campaign {missing}")


def _take(plans, taken):
    with taken.get_lock():
        taken.value += 1
        return plans[taken.value - 1] if taken.value <= len(plans) else None
