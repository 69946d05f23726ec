"""Reads in a thread, so that the deadline holds for a name server or a peer that answers byte by byte."""

from collections.abc import Generator
from contextlib import closing, suppress
from contextvars import copy_context
from queue import Empty, Queue
from threading import TIMEOUT_MAX, Event, Thread

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure

_CHUNKS_AHEAD = 4


def read_ahead(
    chunks: Generator[bytes, None, None], deadline: Deadline, late: Failure
) -> Generator[bytes, None, None]:
    """The same chunks and the same error, or else `late` at the deadline."""
    ready: Queue[bytes | Exception | None] = Queue(_CHUNKS_AHEAD)
    is_abandoned = Event()

    def read() -> None:
        try:
            with closing(chunks):
                for chunk in chunks:
                    ready.put(chunk)
                    if is_abandoned.is_set():
                        return
        except Exception as error:
            ready.put(error)
        else:
            ready.put(None)

    Thread(target=copy_context().run, args=[read], daemon=True).start()
    try:
        while (item := ready.get(timeout=min(deadline.remaining, TIMEOUT_MAX))) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
    except Empty:
        raise late from None
    finally:
        is_abandoned.set()
        # The thread may be waiting for room.
        with suppress(Empty):
            while True:
                ready.get_nowait()
