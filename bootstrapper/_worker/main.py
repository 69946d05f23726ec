"""`bootstrapper worker`: one order from standard input, one result, and then the end."""

import logging
import signal
import sys
import time
import traceback
from collections.abc import Callable

import msgspec

from bootstrapper import __version__
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.meter import RESERVE
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.protocol.events import Finished
from bootstrapper._shared.protocol.order import (
    WATCHDOG_SECONDS,
    Handover,
    Order,
    open_envelope,
    read_order,
    too_old,
)
from bootstrapper._shared.protocol.portable import PortableOrder
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.steady_clock import now_by
from bootstrapper._worker.exchanges.base import handover_channel, signal_channel
from bootstrapper._worker.exchanges.first_contact import FIRST_CONTACT, FirstContact
from bootstrapper._worker.loopback import redirect_loopback
from bootstrapper._worker.reporting.diagnostics import be_verbose, catch_as_result
from bootstrapper._worker.reporting.outbox import RunClosed
from bootstrapper._worker.reporting.reporter import Reporter
from bootstrapper._worker.steps.capacity import reply_bytes
from bootstrapper._worker.steps.memory_budget import require_room
from bootstrapper._worker.steps.work import execute_work

log = logging.getLogger(__name__)


def work(execute_work: Callable[..., Finished] = execute_work) -> int:
    """The exit code tells only whether the result was delivered."""
    text = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    redactor = Redactor()
    room = reply_bytes()
    RESERVE.set(lambda size: require_room(size, room))
    FIRST_CONTACT.set(FirstContact())
    try:
        try:
            portable = msgspec.json.decode(text, type=PortableOrder)
        except msgspec.DecodeError:
            _follow_order(text, redactor, execute_work)
        else:
            _follow_template(portable, redactor)
    except (Failure, RunClosed) as failure:
        print(f"bootstrapper: {redactor.text(str(failure))}", file=sys.stderr)
        return 2 if isinstance(failure, Mistake) else 1
    except Exception:
        print(redactor.text(traceback.format_exc()), file=sys.stderr)
        return 1
    return 0


def _follow_order(text: bytes, redactor: Redactor, execute_work: Callable[..., Finished]) -> None:
    envelope, data = open_envelope(text)
    if envelope.loopback:
        redirect_loopback(envelope.loopback)
    reporter = Reporter(signal_channel(envelope), redactor, Deadline.after(WATCHDOG_SECONDS))

    stay_until = Deadline.after(0)

    def do() -> Finished:
        nonlocal stay_until
        order = read_order(envelope, data)
        # The launch took some of the time. A clock that is behind must not add to it.
        deadline = _start_clock(min(order.seconds, order.deadline - now_by(order.clock)), reporter)
        if order.keep:
            stay_until = deadline
        handover = _fetch_handover(order, reporter, deadline)
        if order.verbose:
            be_verbose(reporter.outbox)
        work = order.work or handover.work
        if work is None:
            raise Mistake("the order holds no work")
        log.debug("this is release %s, with %.0f s left", __version__, deadline.remaining)
        return execute_work(work, handover, reporter, deadline)

    reporter.report(catch_as_result(do, reporter))
    time.sleep(stay_until.remaining)


def _follow_template(order: PortableOrder, redactor: Redactor) -> None:
    from bootstrapper._worker.portable_job import PortableJob

    portable = PortableJob(order)
    reporter = Reporter(portable, redactor, Deadline.after(WATCHDOG_SECONDS))
    deadline = _start_clock(order.timeout, reporter)

    def do() -> Finished:
        ordered = portable.work(deadline)
        return execute_work(*ordered, reporter, deadline) if ordered else Finished()

    if deadline.retry(portable.claim, notify=reporter.warn):
        reporter.report(catch_as_result(do, reporter))
    else:
        reporter.console("another worker has had this run, so there is nothing to do")
    portable.ask_to_be_deleted(reporter.warn)


def _start_clock(seconds: float, reporter: Reporter) -> Deadline:
    deadline = Deadline.after(seconds)
    reporter.outbox.deadline = Deadline.after(deadline.remaining + WATCHDOG_SECONDS / 2)
    signal.alarm(int(deadline.remaining) + WATCHDOG_SECONDS)
    if not deadline.remaining:
        raise Failure(Kind.TIMEOUT, "the time was up before the worker had started, by its own clock")
    return deadline


def _fetch_handover(order: Order, reporter: Reporter, deadline: Deadline) -> Handover:
    if order.handover is None:
        return Handover()
    channel = handover_channel(order.handover, order)
    try:
        data = deadline.retry(channel.fetch, notify=reporter.warn)
        return msgspec.json.decode(data, type=Handover)
    except Failure as failure:
        raise Failure(Kind.SECRET_UNAVAILABLE, f"cannot fetch the run's secrets: {failure}") from None
    except msgspec.DecodeError as error:
        raise too_old(order, str(error)) from None
