"""Does the job for every row, some at a time, so that one bad appliance holds up no other."""

import math
import threading
from collections import Counter
from contextvars import copy_context

from bootstrapper._shared.deadline import CLOCK, Deadline
from bootstrapper._shared.drivers.catalog import drivers_of
from bootstrapper._shared.drivers.meter import RESERVE
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.preflight.lock_keys import early_addresses
from bootstrapper._shared.protocol.events import Finished, RowEnded
from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS, Fleet, Row, Work
from bootstrapper._worker.reporting.diagnostics import catch_as_result
from bootstrapper._worker.reporting.reporter import Reporter
from bootstrapper._worker.steps.capacity import fleet_reply_bytes, make_room
from bootstrapper._worker.steps.memory_budget import MemoryBudget
from bootstrapper._worker.steps.row_clock import RowClock
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.runner import JobRunner
from bootstrapper._worker.steps.scheduler import RowScheduler
from bootstrapper._worker.steps.secrets import Secrets, Stores


def run_fleet(
    job: Job, work: Work, fleet: Fleet, stores: Stores, reporter: Reporter, deadline: Deadline
) -> Finished:
    uses = Counter(reference for row in fleet.rows for reference in set(row.references.values()))
    # Rows that an earlier attempt finished may share a secret too, but then they have its new value.
    shared = frozenset(reference for reference, count in uses.items() if count > 1)
    failures: dict[int, tuple[Row, Finished]] = {}
    started = []
    counting = threading.Lock()
    scheduler = _scheduler(job, work)
    reply_bytes = fleet_reply_bytes()
    budget = MemoryBudget(reply_bytes)

    def promote_shared(row: Row, secrets: Secrets) -> None:
        """The last row to succeed does it before it ends, so a rerun has that row to take if it fails."""
        for reference, name in {row.references[name]: name for name in secrets.pending()}.items():
            with counting:
                uses[reference] -= 1
                is_last = reference in shared and not uses[reference]
            if is_last:
                secrets.promote(name)

    def run_row(row: Row) -> None:
        if fleet.max_failures is not None and len(failures) >= max(fleet.max_failures, 1):
            return
        started.append(row.number)
        clock = RowClock()
        CLOCK.set(clock)
        own, limit = work.of(row), deadline.within(fleet.seconds)
        row_reporter = reporter.for_row(row.number, row.name)
        secrets = Secrets(own, row, stores, row_reporter, shared)

        def await_turn(address: str) -> None:
            RESERVE.get()(0)  # The row that has the address may be waiting for memory.
            with clock.stopped():
                scheduler.wait_for(row, address, deadline)

        def do() -> Finished:
            ending = JobRunner(RunContext(job, own, secrets, row_reporter, limit, await_turn)).run_steps()
            if not ending.error:
                promote_shared(row, secrets)
            return ending

        with budget.share(row.number, clock) as hold:
            RESERVE.set(hold)
            ending = catch_as_result(do, row_reporter)
        if ending.error:  # The worker's own redactor does not know this row's secrets.
            failures[row.number] = row, Finished(ending.error, row_reporter.redactor.text(ending.reason))
        row_reporter.report(RowEnded(ending.error, ending.reason, ending.outputs, ending.changed))

    # The deadline leaves time for rows to go one by one. A worker that nobody hears must not stay so long.
    rounds = math.ceil(len(fleet.rows) / fleet.parallel)
    reporter.outbox.patience = rounds * fleet.seconds + WATCHDOG_SECONDS / 2
    parallel = _throttled(job, fleet, reply_bytes, reporter)
    scheduler.run(lambda row: copy_context().run(run_row, row), parallel)
    if not failures:
        return Finished()
    row, first = failures[min(failures)]
    count = f"{len(failures)} of {len(fleet.rows)} rows failed"
    if left := len(fleet.rows) - len(started):
        count += f", and {left} were not started"
    return Finished(first.error, f"{count}; row {row.number} ({row.name}): {first.reason}")


def _throttled(job: Job, fleet: Fleet, reply_bytes: int, reporter: Reporter) -> int:
    wanted = min(fleet.parallel, len(fleet.rows))
    parallel, tightest = make_room(job, wanted, reply_bytes)
    if parallel < wanted:
        reporter.note(f"throttled to {parallel} at a time, not {wanted}, by the worker's limit on {tightest}")
    return parallel


def _scheduler(job: Job, work: Work) -> RowScheduler:
    drivers = drivers_of(job, work.drivers)

    def addresses_of(row: Row) -> set[str]:
        if work.dry_run:
            return set()
        try:
            return early_addresses(job, drivers, work.action, work.of(row).inputs, row.memory.previous)
        except Failure:  # The row meets it again, and fails alone.
            return set()

    return RowScheduler(work.rows(), addresses_of)
