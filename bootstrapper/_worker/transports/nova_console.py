"""A server's serial console, through nova-serialproxy.

Its URL soon stops opening connections. So a thread holds the line for the whole run, and each login only
takes the one seat at it.
"""

import threading
from collections.abc import Mapping

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, Passing
from bootstrapper._worker.transports import serial_proxy

# How much is kept for a session that is not reading, and for the next login when there is no session.
_MOST_UNREAD = 2**20
_MOST_UNSEEN = 2**14
_RETRY_SECONDS = 1.0
# The proxy also refuses for a passing cause, such as a compute service that is restarting.
_REFUSED_SECONDS = 30.0
_SILENT_SECONDS = 5.0
_WAKE_AGAIN_SECONDS = 30.0
_SILENT = (
    "the console shows nothing: someone else has it, or the server is still booting, "
    "or has no login on its first serial port"
)


class HeldLine:
    def __init__(self, url: str, trust: Mapping[str, str]) -> None:
        self._url, self._trust = url, trust
        self._closed = threading.Event()
        # It guards all that follows.
        self._changed = threading.Condition()
        self._connection: serial_proxy.ProxyConnection | None = None
        # Why there is no connection.
        self._failure: Failure = Passing(Kind.UNREACHABLE, "Nova's console proxy has not answered")
        self._is_first_try = True
        self._seat: Seat | None = None
        self._unread = bytearray()
        self._has_spoken = False
        self._next_wake = Deadline.after(0)
        threading.Thread(target=self._hold, name="console", daemon=True).start()

    def take_seat(self, deadline: Deadline) -> "Seat":
        with self._changed:
            self._changed.wait_for(lambda: not self._is_first_try, deadline.remaining)
            if not self._connection:
                kind = Passing if isinstance(self._failure, Passing) else Failure
                raise kind(self._failure.kind, self._failure.reason)
            if self._seat:
                raise Passing(Kind.BUSY, "another appliance or row of this run has the server's console")
            self._seat = Seat(self)
            return self._seat

    def leave(self, seat: "Seat") -> None:
        with self._changed:
            if self._seat is seat:
                self._unseat("the session is closed")

    def read(self, seat: "Seat", timeout: float) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._unread or seat.lost, timeout)
            if seat.lost and not seat.last_words:
                raise ConnectionLost(seat.lost)
            source = seat.last_words if seat.lost else self._unread
            data = bytes(source)
            source.clear()
            # QEMU serves one client, and leaves the next one waiting without a word.
            if not (self._has_spoken or seat.answer_due is None or seat.answer_due.remaining):
                raise Passing(Kind.UNREACHABLE, _SILENT)
            return data

    def write(self, seat: "Seat", data: bytes, deadline: Deadline) -> None:
        with self._changed:
            connection = self._connection
            if seat.lost or not connection:
                raise ConnectionLost(seat.lost)
            if data == b"\r" and not self._has_spoken:
                seat.answer_due = seat.answer_due or Deadline.after(_SILENT_SECONDS)
                # While someone else has the console, each Enter is queued, and would come in one burst.
                if self._next_wake.remaining:
                    return
                self._next_wake = Deadline.after(_WAKE_AGAIN_SECONDS)
        connection.send(data, deadline)

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            if self._connection:
                self._connection.hang_up()

    def _hold(self) -> None:
        patience = None
        while True:
            try:
                self._drain(serial_proxy.connect(self._url, self._trust))
                return
            except serial_proxy.Refused as refusal:
                patience = patience or Deadline.after(_REFUSED_SECONDS)
                self._lose(refusal if patience.remaining else Failure(refusal.kind, refusal.reason))
            except Failure as failure:
                patience = None
                self._lose(failure)
            if not isinstance(self._failure, Passing) or self._closed.wait(_RETRY_SECONDS):
                return

    def _drain(self, connection: serial_proxy.ProxyConnection) -> None:
        """A guest stops at a serial port that nobody reads."""
        with self._changed:
            self._connection, self._is_first_try = connection, False
            self._has_spoken, self._next_wake = False, Deadline.after(0)
            self._changed.notify_all()
        try:
            while not self._closed.is_set():
                if data := connection.receive():
                    self._keep(data)
        finally:
            connection.close()

    def _keep(self, data: bytes) -> None:
        with self._changed:
            self._has_spoken = True
            self._unread += data
            if self._seat and len(self._unread) > _MOST_UNREAD:
                self._unseat("the console has printed more than is kept while no step reads it")
            if not self._seat and len(self._unread) > _MOST_UNSEEN:
                # Whole lines only: the redactor would not know a part of a secret.
                self._unread = self._unread[-_MOST_UNSEEN:].partition(b"\n")[2]
            self._changed.notify_all()

    def _lose(self, failure: Failure) -> None:
        with self._changed:
            self._connection, self._failure, self._is_first_try = None, failure, False
            if self._seat:
                self._seat.last_words = self._unread
            self._unread = bytearray()
            self._unseat(failure.reason)

    def _unseat(self, reason: str) -> None:
        if self._seat:
            self._seat.lost = reason
        self._seat = None
        self._changed.notify_all()


class Seat:
    """One session's use of the line."""

    authenticated = False

    def __init__(self, line: HeldLine) -> None:
        self._line = line
        # Why it has the line no longer, and what it had yet to read then.
        self.lost = ""
        self.last_words = bytearray()
        # When a line that has never spoken should have answered Enter.
        self.answer_due: Deadline | None = None

    def read(self, timeout: float) -> bytes:
        return self._line.read(self, timeout)

    def write(self, data: bytes, deadline: Deadline) -> None:
        self._line.write(self, data.replace(b"\n", b"\r"), deadline)

    def close(self) -> None:
        self._line.leave(self)
