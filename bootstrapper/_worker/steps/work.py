"""Carries out an order's work: checks it if nobody has, and does it once or for each row."""

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import drivers_of
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.load import load_job, with_files
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.preflight.check import check_job
from bootstrapper._shared.preflight.dry_render import DryRenderer
from bootstrapper._shared.protocol.events import Finished
from bootstrapper._shared.protocol.order import Handover, Work
from bootstrapper._worker.reporting.reporter import Reporter
from bootstrapper._worker.steps.rotation import obstacles_in_rows
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.runner import JobRunner
from bootstrapper._worker.steps.secrets import Secrets, Stores


def execute_work(work: Work, handover: Handover, reporter: Reporter, deadline: Deadline) -> Finished:
    with Stores(handover, reporter.redactor, deadline) as stores:
        job = _read(work)
        if work.fleet is None:
            [row] = work.rows()
            secrets = Secrets(work, row, stores, reporter)
            return JobRunner(RunContext(job, work, secrets, reporter, deadline)).run_steps()
        from bootstrapper._worker.steps.fleet import run_fleet

        stores.obstacles = obstacles_in_rows(job, work)
        return run_fleet(job, work, work.fleet, stores, reporter, deadline)


def _read(work: Work) -> Job:
    job = with_files(load_job(work.job), work.files)
    if work.validated:
        drivers_of(job, work.drivers)
        return job
    renderer = DryRenderer(job, check_job(job, work.drivers), work.action, is_stored=True)
    for row in work.rows():
        try:
            renderer.run(work.of(row).inputs, row.memory.previous)
        except Mistake as mistake:
            if row.number:
                mistake.within(f"row {row.number} ({row.name})")
            raise
    return job
