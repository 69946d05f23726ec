"""The worker's log. Each record leaves through the reporter, and so the redactor, of the row that made it."""

import logging
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.events import Finished
from bootstrapper._worker.reporting.outbox import Outbox, RunClosed
from bootstrapper._worker.reporting.reporter import Reporter

_FLUSH_SECONDS = 0.5
_REPORTER: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


class _ReporterHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if reporter := _REPORTER.get():
            text = f"{record.relativeCreated / 1000:.3f} s: {self.format(record)}"
            reporter.diagnose(text, is_crash=record.levelno >= logging.ERROR)


log = logging.getLogger("bootstrapper")
log.addHandler(_ReporterHandler())


def be_verbose(outbox: Outbox) -> None:
    """Records are sent even while a step hangs. The first signal ends the handover, so fetch that first."""

    def flush() -> None:
        with suppress(RunClosed):
            while True:
                time.sleep(_FLUSH_SECONDS)
                outbox.flush()

    log.setLevel(logging.DEBUG)
    threading.Thread(target=flush, daemon=True).start()


def catch_as_result(do: Callable[[], Finished], reporter: Reporter) -> Finished:
    """Turns a failure or a crash into a result. Meanwhile, the log goes to `reporter`."""
    _REPORTER.set(reporter)
    try:
        return do()
    except Failure as failure:
        return Finished(failure.kind.value, str(failure))
    except RunClosed:
        raise
    except Exception as error:
        log.exception("the worker crashed")
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        return Finished(Kind.WORKER_LOST.value, f"the worker crashed at {place}: {error!r}")
