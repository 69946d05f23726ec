"""Keeps, in memory and with its secrets, all that passes between a worker and its appliances."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NoReturn

from bootstrapper._kit.relay import Relay, SocketTransport
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Completed, NotSent
from bootstrapper._shared.drivers.http.messages import Outgoing, Response
from bootstrapper._shared.drivers.spec import Spec
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, Mistake
from bootstrapper._worker.sessions.link import HttpTransport, LoginAttempt, Network, Upload
from bootstrapper._worker.transports.base import Endpoint, Transport


@dataclass
class RecordedExchange:
    """What was written with no read between, and all that came back before the next write."""

    sent: bytearray = field(default_factory=bytearray, repr=False)
    received: bytearray = field(default_factory=bytearray, repr=False)
    was_read: bool = False


@dataclass
class Recorded:
    fails: str | None = None
    began: float = field(default_factory=time.monotonic)


@dataclass(kw_only=True)
class RecordedConnection(Recorded):
    # The spec of the terminal's driver. None for a bare socket.
    terminal: Spec | None
    password: str | None = field(default=None, repr=False)
    challenges: list[list[str]] = field(default_factory=list, repr=False)
    dialog: list[RecordedExchange] = field(default_factory=lambda: [RecordedExchange(was_read=True)])
    hung_up: bool = False


@dataclass(kw_only=True)
class RecordedRequest(Recorded):
    request: Outgoing | None
    response: Response | None = None


class Recorder(Network):
    def __init__(self) -> None:
        self.connections: list[RecordedConnection] = []
        self.uploads: list[tuple[Upload, str | None]] = []
        self.requests: list[RecordedRequest] = []

    def open(self, link: LoginAttempt, endpoint: Endpoint, deadline: Deadline) -> Transport:
        password = endpoint.password if link.transport == "ssh" else None
        connection = RecordedConnection(terminal=link.appliance.driver.spec, password=password)

        def challenge(question: str) -> str:
            connection.challenges.append([question, ""])
            connection.challenges[-1][1] = endpoint.challenge(question)
            return connection.challenges[-1][1]

        with self._recording(connection):
            return _Tap(super().open(link, replace(endpoint, challenge=challenge), deadline), connection)

    def dial(self, link: LoginAttempt, deadline: Deadline) -> socket.socket:
        if link.appliance.driver.spec.kind == "http":
            return super().dial(link, deadline)
        connection = RecordedConnection(terminal=None)
        with self._recording(connection):
            real = super().dial(link, deadline)
        return Relay(_Tap(SocketTransport(real), connection), real)

    def log_in(self, link: LoginAttempt, deadline: Deadline) -> NoReturn:
        raise Mistake("a recording runs no program, since a transcript holds none")

    def run_program(
        self, link: LoginAttempt, command: Sequence[str], stdin: bytes, deadline: Deadline
    ) -> Completed:
        raise Mistake("a recording runs no program, since a transcript holds none")

    def upload(self, endpoint: Endpoint, file: Upload, deadline: Deadline) -> bool | None:
        try:
            changed = super().upload(endpoint, file, deadline)
        except NotSent:
            self.uploads.append((file, "not_sent"))
            raise
        except Failure as failure:
            is_answered = failure.kind in (Kind.REJECTED, Kind.EXPECTATION_FAILED)
            self.uploads.append((file, failure.kind.value if is_answered else "unreachable"))
            raise
        self.uploads.append((file, None))
        return changed

    def http(self, link: LoginAttempt, real: Callable[[LoginAttempt], HttpTransport]) -> HttpTransport:
        return _HttpTap(super().http(link, real), self.requests)

    @contextmanager
    def _recording(self, connection: RecordedConnection) -> Iterator[None]:
        self.connections.append(connection)
        try:
            yield
        except Failure as failure:
            is_down = failure.kind in (Kind.UNREACHABLE, Kind.TIMEOUT)
            connection.fails = "unreachable" if is_down else "refused"
            raise


class _Tap:
    def __init__(self, transport: Transport, connection: RecordedConnection) -> None:
        self.authenticated = transport.authenticated
        self.close = transport.close
        self._transport = transport
        self._connection = connection

    def read(self, timeout: float) -> bytes:
        last = self._connection.dialog[-1]
        last.was_read = True
        with self._recording_hang_up():
            data = self._transport.read(timeout)
        last.received += data
        return data

    def write(self, data: bytes, deadline: Deadline) -> None:
        if not self._connection.hung_up:
            if self._connection.dialog[-1].was_read:
                self._connection.dialog.append(RecordedExchange())
            self._connection.dialog[-1].sent += data
        with self._recording_hang_up():
            self._transport.write(data, deadline)

    @contextmanager
    def _recording_hang_up(self) -> Iterator[None]:
        try:
            yield
        except ConnectionLost:
            self._connection.hung_up = True
            raise


class _HttpTap:
    def __init__(self, transport: HttpTransport, requests: list[RecordedRequest]) -> None:
        self.close = transport.close
        self._transport = transport
        self._requests = requests

    def connect(self, deadline: Deadline) -> None:
        try:
            self._transport.connect(deadline)
        except NotSent:
            self._requests.append(RecordedRequest("unreachable", request=None))
            raise

    def exchange(self, request: Outgoing, deadline: Deadline) -> Response:
        recorded = RecordedRequest(request=request)
        self._requests.append(recorded)
        try:
            recorded.response = self._transport.exchange(request, deadline)
        except Failure as failure:
            lost = "hang_up" if isinstance(failure, ConnectionLost) else "silence"
            recorded.fails = "unreachable" if isinstance(failure, NotSent) else lost
            raise
        return recorded.response
