"""Opens the line to each server's console at the start of the work, whichever step or row will need it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.order import Consoles
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._worker.transports.base import TakeSeat, Transport


@contextmanager
def hold_consoles(consoles: Consoles, redactor: Redactor) -> Iterator[dict[str, TakeSeat]]:
    """By the server's id."""
    for token in consoles.tokens():
        redactor.add_secret(token)
    seats: dict[str, TakeSeat] = {server: partial(_refuse, *why) for server, why in consoles.refusals.items()}
    with ExitStack() as lines:
        for server, url in consoles.urls.items():
            from bootstrapper._worker.transports.nova_console import HeldLine

            seats[server] = lines.enter_context(closing(HeldLine(url, consoles.trust))).take_seat
        yield seats


def _refuse(kind: Kind, reason: str, deadline: Deadline) -> Transport:
    raise Failure(kind, reason)
