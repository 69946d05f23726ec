"""Stands where the network would, and gives each connection of a transcript in its turn."""

import hashlib
import socket
from collections import deque
from collections.abc import Callable
from typing import Any

from bootstrapper._kit.playback import Playback
from bootstrapper._kit.relay import Relay
from bootstrapper._kit.replay_state import ReplayState
from bootstrapper._kit.requests import ApiPlayback
from bootstrapper._kit.transcript import ConnectionEntry, Loaded, members
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.errors import Failure, Kind, LoginRefused, Mistake, Passing
from bootstrapper._worker.sessions.command_line.log_messages import LogMessages
from bootstrapper._worker.sessions.link import HttpTransport, LoginAttempt, Network, Upload
from bootstrapper._worker.transports.base import Endpoint, Transport


class Player(Network):
    def __init__(self, loaded: Loaded, stage: ReplayState) -> None:
        transcript, tree = loaded.transcript, loaded.tree
        self.reads_back = transcript.read_back
        self._stage = stage
        self._connections = deque(zip(transcript.connections, members(tree.get("connections")), strict=True))
        self._uploads = deque(zip(transcript.uploads, members(tree.get("uploads")), strict=True))
        self.opened: list[Playback] = []
        self.uploaded: list[Upload] = []
        self._last: tuple[ConnectionEntry, Any] = (ConnectionEntry(), tree)
        self.api = ApiPlayback(
            zip(transcript.requests, members(tree.get("requests")), strict=True), stage, tree
        )
        self._down_until = 0.0

    def open(self, link: LoginAttempt, endpoint: Endpoint, deadline: Deadline) -> Transport:
        spec = link.setting.driver.spec
        newline = getattr(spec.over(link.transport), "newline", "lf")
        logs = not isinstance(spec, Spec) or LogMessages(spec).are_usual
        return self._play(endpoint, b"\r" if newline == "cr" else b"\n", link.transport == "ssh", logs)

    def dial(self, link: LoginAttempt, deadline: Deadline) -> socket.socket:
        return Relay(self._play(link.endpoint(), None, authenticated=False, logs=False))

    def http(self, link: LoginAttempt, real: Callable[[LoginAttempt], HttpTransport]) -> HttpTransport:
        return self.api

    def upload(self, endpoint: Endpoint, file: Upload, deadline: Deadline) -> None:
        stage = self._stage
        if not self._uploads:
            stage.depart(f"the worker uploaded {file.path!r}, which is not in 'uploads'", self._last[1])
        written, _ = self._uploads.popleft()
        self.uploaded.append(file)
        stage.compare("the upload's path", written.path, file.path)
        stage.compare("the upload's text", written.text, file.data)
        stage.compare("the upload's SHA-256", written.sha256, hashlib.sha256(file.data).hexdigest())
        stage.compare("the upload's mode", written.mode, f"{file.mode:0{len(written.mode or '')}o}")
        if written.fails:
            raise Failure(Kind(written.fails), "the upload failed")

    def is_up(self, link: LoginAttempt) -> bool:
        return False

    def unsent(self) -> Mistake | None:
        left: list[tuple[str, Any]] = [
            (f"sent {each.left[0][0].sent!r}", each.left[0][1]) for each in self.opened if each.left
        ]
        left += [("opened this connection", at) for _, at in self._connections]
        left += [(f"sent {request.request or 'this'}", at) for request, at in self.api.left]
        left += [(f"uploaded {upload.path!r}", at) for upload, at in self._uploads]
        return Mistake(f"the worker never {left[0][0]}", left[0][1]) if left else None

    def _play(self, endpoint: Endpoint, enter: bytes | None, authenticated: bool, logs: bool) -> Playback:
        connection, at = self._connect(endpoint)
        dialog = zip(connection.dialog, members(at["dialog"]), strict=True)
        self.opened.append(Playback(dialog, self._stage, enter, authenticated, logs=logs))
        return self.opened[-1]

    def _connect(self, endpoint: Endpoint) -> tuple[ConnectionEntry, Any]:
        stage = self._stage
        unreachable = Passing(Kind.UNREACHABLE, f"cannot connect to {endpoint.host}:{endpoint.port}")
        if stage.clock.monotonic() < self._down_until:
            raise unreachable
        if not self._connections:
            if self._last[0].fails == "unreachable":
                raise unreachable
            stage.depart("the worker opened one connection more than the transcript has", self._last[1])
        connection, at = self._last = self._connections.popleft()
        for key in ("host", "port", "username", "password"):
            if getattr(connection, key) is not None:
                stage.compare(f"the {key}", at[key], getattr(endpoint, key))
        for challenge in connection.challenges:
            answer = endpoint.challenge(stage.stand_ins.filled(challenge.ask).decode(errors="replace"))
            stage.compare("the answer", challenge.send, answer)
        if connection.fails == "refused":
            raise LoginRefused("it refused the password")
        if connection.fails:
            self._down_until = stage.clock.monotonic() + (connection.lasts or 0)
            raise unreachable
        return connection, at

    def refuse(self, reason: str) -> None:
        self._stage.depart(reason, self._last[1])
