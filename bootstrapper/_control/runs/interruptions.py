"""Ctrl-C and its like ask for a run to stop. They must not break off the reaping of its worker."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_caught: list[int] = []


@contextmanager
def catch_interruptions() -> Iterator[threading.Event]:
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # Only that one may have handlers.
        yield interrupted
        return

    def catch(kind: int, _: object) -> None:
        _caught.append(kind)
        interrupted.set()

    kinds = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup, it is ignored.
        kinds.append(signal.SIGHUP)
    before = {kind: signal.signal(kind, catch) for kind in kinds}
    try:
        yield interrupted
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


@contextmanager
def pass_on_interruptions() -> Iterator[None]:
    """For a caller's program, whose own handler gets the signal in the end."""
    _caught.clear()
    try:
        yield
    finally:
        if _caught:
            signal.raise_signal(_caught[0])
