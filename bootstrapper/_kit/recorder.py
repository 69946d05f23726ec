"""Keeps, in memory and with its secrets, all that passes between a worker and its appliances."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from bootstrapper._kit.relay import OverSocket, Relay
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent
from bootstrapper._shared.drivers.http.messages import Outgoing, Response
from bootstrapper._shared.drivers.spec import Spec
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._worker.sessions.link import HttpTransport, LoginAttempt, Network, Upload
from bootstrapper._worker.transports.base import Endpoint, Transport


@dataclass
class Spoken:
    """What was written with no read between, and all that came back before the next write."""

    sent: bytearray = field(default_factory=bytearray)
    came: bytearray = field(default_factory=bytearray)
    was_read: bool = False


@dataclass
class Try:
    fails: str | None = None
    began: float = field(default_factory=time.monotonic)


@dataclass(kw_only=True)
class RecordedCall(Try):
    # None for a bare socket.
    terminal: Spec | None
    password: str | None = field(default=None, repr=False)
    challenges: list[list[str]] = field(default_factory=list, repr=False)
    dialog: list[Spoken] = field(default_factory=lambda: [Spoken(was_read=True)], repr=False)
    hung_up: bool = False


@dataclass(kw_only=True)
class Asked(Try):
    request: Outgoing | None
    response: Response | None = None


class Recorder(Network):
    def __init__(self) -> None:
        self.calls: list[RecordedCall] = []
        self.uploads: list[tuple[Upload, str | None]] = []
        self.requests: list[Asked] = []

    def open(self, link: LoginAttempt, endpoint: Endpoint, deadline: Deadline) -> Transport:
        call = RecordedCall(
            terminal=link.setting.driver.spec, password=endpoint.password if link.transport == "ssh" else None
        )

        def challenge(question: str) -> str:
            call.challenges.append([question, ""])
            call.challenges[-1][1] = endpoint.challenge(question)
            return call.challenges[-1][1]

        with self._calling(call):
            return _Tap(super().open(link, replace(endpoint, challenge=challenge), deadline), call)

    def dial(self, link: LoginAttempt, deadline: Deadline) -> socket.socket:
        if link.setting.driver.spec.kind == "http":
            return super().dial(link, deadline)
        with self._calling(call := RecordedCall(terminal=None)):
            real = super().dial(link, deadline)
        return Relay(_Tap(OverSocket(real), call), real)

    def upload(self, endpoint: Endpoint, file: Upload, deadline: Deadline) -> None:
        try:
            super().upload(endpoint, file, deadline)
        except Failure as failure:
            self.uploads.append((file, "rejected" if failure.kind is Kind.REJECTED else "unreachable"))
            raise
        self.uploads.append((file, None))

    def http(self, link: LoginAttempt, real: Callable[[LoginAttempt], HttpTransport]) -> HttpTransport:
        return _HttpTap(super().http(link, real), self.requests)

    @contextmanager
    def _calling(self, call: RecordedCall) -> Iterator[None]:
        self.calls.append(call)
        try:
            yield
        except Failure as failure:
            call.fails = "unreachable" if failure.kind in (Kind.UNREACHABLE, Kind.TIMEOUT) else "refused"
            raise


class _Tap:
    def __init__(self, transport: Transport, call: RecordedCall) -> None:
        self.authenticated = transport.authenticated
        self._transport = transport
        self._call = call

    def read(self, timeout: float) -> bytes:
        last = self._call.dialog[-1]
        last.was_read = True
        with self._noting_the_end():
            last.came += (data := self._transport.read(timeout))
        return data

    def write(self, data: bytes, deadline: Deadline) -> None:
        if not self._call.hung_up:
            if self._call.dialog[-1].was_read:
                self._call.dialog.append(Spoken())
            self._call.dialog[-1].sent += data
        with self._noting_the_end():
            self._transport.write(data, deadline)

    def close(self) -> None:
        self._transport.close()

    @contextmanager
    def _noting_the_end(self) -> Iterator[None]:
        try:
            yield
        except ConnectionLost:
            self._call.hung_up = True
            raise


class _HttpTap:
    def __init__(self, wire: HttpTransport, requests: list[Asked]) -> None:
        self._wire = wire
        self._requests = requests

    def connect(self, deadline: Deadline) -> None:
        try:
            self._wire.connect(deadline)
        except NotSent:
            self._requests.append(Asked("unreachable", request=None))
            raise

    def exchange(self, request: Outgoing, deadline: Deadline) -> Response:
        self._requests.append(asked := Asked(request=request))
        try:
            asked.response = self._wire.exchange(request, deadline)
        except Failure as failure:
            lost = "hang_up" if isinstance(failure, ConnectionLost) else "silence"
            asked.fails = "unreachable" if isinstance(failure, NotSent) else lost
            raise
        return asked.response

    def close(self) -> None:
        self._wire.close()
