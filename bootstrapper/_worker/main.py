"""`bootstrapper worker`: one order from standard input, one result, and then the end."""

import signal
import sys
import time
import traceback
from pathlib import Path

import msgspec

from bootstrapper import __version__
from bootstrapper._channel.contract import handover_channel
from bootstrapper._deadline import Deadline
from bootstrapper._errors import Failure, Kind, Mistake, Passing
from bootstrapper._job.load import load_job
from bootstrapper._run.events import Finished
from bootstrapper._run.order import (
    WATCHDOG_SECONDS,
    Envelope,
    Handover,
    Order,
    open_envelope,
    read_order,
    too_old,
)
from bootstrapper._secrets.redactor import Redactor
from bootstrapper._worker.loopback import redirect_loopback
from bootstrapper._worker.reporter import Dismissed, Reporter
from bootstrapper._worker.runner import Runner
from bootstrapper._worker.secrets import Secrets
from bootstrapper._worker.step import Surroundings


def work() -> int:
    """The exit code tells only whether the result was delivered."""
    redactor = Redactor()
    try:
        envelope, data = open_envelope(b"" if sys.stdin.isatty() else sys.stdin.buffer.read())
        if envelope.loopback:
            redirect_loopback(envelope.loopback)
        reporter = Reporter(envelope, redactor, Deadline.after(WATCHDOG_SECONDS))
    except Failure as failure:
        print(f"bootstrapper: {failure}", file=sys.stderr)
        return 2
    try:
        reporter.report(_result(envelope, data, reporter, redactor))
    except Dismissed as dismissal:
        reporter.console(str(dismissal))
        return 1
    return 0


def _result(envelope: Envelope, data: bytes, reporter: Reporter, redactor: Redactor) -> Finished:
    try:
        return _carry_out(read_order(envelope, data), reporter, redactor)
    except Failure as failure:
        return Finished(failure.kind.value, str(failure))
    except Dismissed:
        raise
    except Exception as error:  # A traceback would pass the redactor by.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        return Finished(Kind.WORKER_LOST.value, f"the worker crashed at {place}: {error!r}")


def _carry_out(order: Order, reporter: Reporter, redactor: Redactor) -> Finished:
    # The launch took some of the time. A clock that is behind must not add to it.
    deadline = Deadline.after(min(order.seconds, order.deadline - time.time()))
    reporter.deadline = Deadline.after(deadline.remaining + WATCHDOG_SECONDS / 2)
    signal.alarm(int(deadline.remaining) + WATCHDOG_SECONDS)
    if not deadline.remaining:
        raise Failure(Kind.TIMEOUT, "the time was up before the worker had started, by its own clock")
    handover = _fetch_handover(order, reporter, deadline)
    if not (work := order.work or handover.work):
        raise Mistake("the order holds no work")
    with Secrets(work, handover, redactor, reporter, deadline) as secrets:
        try:
            job = load_job(work.job)
            captured_secrets = frozenset(name for name, secret in job.secrets.items() if secret.captured)
            run = Surroundings(
                reporter, secrets, captured_secrets, dict(work.memory.captured), work.memory, deadline
            )
            runner = Runner(job, work, handover.inputs, run, redactor)
        except Mistake as mistake:
            # The control side has read this job, so it knows something that this worker does not.
            if _numbers(order.release) > _numbers(__version__):
                raise too_old(order, mistake.reason) from None
            raise
        return Finished(outputs=runner.run())


def _fetch_handover(order: Order, reporter: Reporter, deadline: Deadline) -> Handover:
    if order.handover is None:
        return Handover()
    channel = handover_channel(order.handover, order)
    try:
        data = deadline.retry(channel.fetch, when=lambda f: isinstance(f, Passing), tell=reporter.complain)
        return msgspec.json.decode(data, type=Handover)
    except Failure as failure:
        raise Failure(Kind.SECRET_UNAVAILABLE, f"cannot fetch the run's secrets: {failure}") from None
    except msgspec.DecodeError as error:
        raise too_old(order, str(error)) from None


def _numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".") if part.isdecimal()]
