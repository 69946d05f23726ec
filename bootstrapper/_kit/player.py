"""The network of a replay: it gives the worker a transcript's connections, requests and uploads in order."""

import socket
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from bootstrapper._kit.playback import Playback
from bootstrapper._kit.relay import Relay
from bootstrapper._kit.replay_state import ReplayState
from bootstrapper._kit.requests import ApiPlayback
from bootstrapper._kit.transcript import ConnectionEntry, Loaded, with_source
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Completed, NotSent
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.errors import Failure, Kind, LoginRefused, Mistake, Passing
from bootstrapper._worker.sessions.command_line.log_messages import LogMessages
from bootstrapper._worker.sessions.link import HttpTransport, LoginAttempt, Network, Upload
from bootstrapper._worker.transports.base import Endpoint, Transport


class Player(Network):
    def __init__(self, loaded: Loaded, state: ReplayState) -> None:
        transcript, tree = loaded.transcript, loaded.tree
        self.reads_back = transcript.read_back
        self.state = state
        self._connections = with_source(transcript.connections, tree, "connections")
        self._uploads = with_source(transcript.uploads, tree, "uploads")
        self.opened: list[Playback] = []
        self.uploaded: list[Upload] = []
        self._last: tuple[ConnectionEntry, Any] = (ConnectionEntry(), tree)
        self.api = ApiPlayback(with_source(transcript.requests, tree, "requests"), state, tree)
        self._down_until = 0.0

    def open(self, link: LoginAttempt, endpoint: Endpoint, deadline: Deadline) -> Transport:
        spec = link.appliance.driver.spec
        newline = getattr(spec.over(link.transport), "newline", "lf")
        logs = not isinstance(spec, Spec) or LogMessages(spec).are_usual
        return self._connect(endpoint, b"\r" if newline == "cr" else b"\n", link.transport == "ssh", logs)

    def dial(self, link: LoginAttempt, deadline: Deadline) -> socket.socket:
        return Relay(self._connect(link.endpoint(), None, authenticated=False, logs=False))

    def http(self, link: LoginAttempt, real: Callable[[LoginAttempt], HttpTransport]) -> HttpTransport:
        return self.api

    def log_in(self, link: LoginAttempt, deadline: Deadline) -> NoReturn:
        raise Mistake("a replay runs no program, since a transcript holds none")

    def run_program(
        self, link: LoginAttempt, command: Sequence[str], stdin: bytes, deadline: Deadline
    ) -> Completed:
        raise Mistake("a replay runs no program, since a transcript holds none")

    def upload(self, endpoint: Endpoint, file: Upload, deadline: Deadline) -> bool | None:
        state = self.state
        if not self._uploads:
            state.mismatch(f"the worker uploaded {file.path!r}, which is not in 'uploads'", self._last[1])
        written, _ = self._uploads.popleft()
        self.uploaded.append(file)
        state.compare("the upload's path", written.path, file.path)
        if written.text is not None and file.source.data is None:
            state.mismatch(
                "a replay reads no URL and no large file, so give the upload's 'sha256'", written.text
            )
        state.compare("the upload's text", written.text, file.source.data)
        state.compare("the upload's SHA-256", written.sha256, file.source.sha256)
        state.compare("the upload's mode", written.mode, f"{file.mode:0{len(written.mode or '')}o}")
        if written.fails == "not_sent":
            raise NotSent("the upload failed")
        if written.fails:
            raise Failure(Kind(written.fails), "the upload failed")
        return None

    def preview_upload(self, endpoint: Endpoint, file: Upload, deadline: Deadline) -> list[str] | None:
        return None

    def is_up(self, link: LoginAttempt) -> bool:
        return False

    def unsent(self) -> Mistake | None:
        """The first thing in the transcript that the worker has not done."""
        exchanges = [playback.left[0] for playback in self.opened if playback.left]
        left = [(f"sent {exchange.sent!r}", at) for exchange, at in exchanges]
        left += [("opened this connection", at) for _, at in self._connections]
        left += [(f"sent {request.request or 'this'}", at) for request, at in self.api.left]
        left += [(f"uploaded {upload.path!r}", at) for upload, at in self._uploads]
        return Mistake(f"the worker never {left[0][0]}", left[0][1]) if left else None

    def _connect(self, endpoint: Endpoint, enter: bytes | None, authenticated: bool, logs: bool) -> Playback:
        state = self.state
        unreachable = Passing(Kind.UNREACHABLE, f"cannot connect to {endpoint.host}:{endpoint.port}")
        if state.clock.monotonic() < self._down_until:
            raise unreachable
        if not self._connections:
            if self._last[0].fails == "unreachable":
                raise unreachable
            state.mismatch("the worker opened one connection more than the transcript has", self._last[1])
        connection, at = self._last = self._connections.popleft()
        for key in ("host", "port", "username", "password"):
            if getattr(connection, key) is not None:
                state.compare(f"the {key}", at[key], getattr(endpoint, key))
        for challenge in connection.challenges:
            answer = endpoint.challenge(state.placeholders.filled(challenge.ask).decode(errors="replace"))
            state.compare("the answer", challenge.send, answer)
        if connection.fails == "refused":
            raise LoginRefused("it refused the password")
        if connection.fails:
            self._down_until = state.clock.monotonic() + (connection.lasts or 0)
            raise unreachable
        dialog = with_source(connection.dialog, at, "dialog")
        self.opened.append(Playback(dialog, state, enter, authenticated, logs))
        return self.opened[-1]

    def refuse(self, reason: str) -> None:
        self.state.mismatch(reason, self._last[1])
