"""Holds what a driver.py's `connect` returns."""

from contextlib import suppress
from typing import Any

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Kind, Passing
from bootstrapper._worker.sessions.base import Session
from bootstrapper._worker.sessions.handle import ApplianceHandle
from bootstrapper._worker.sessions.link import NETWORK, LoginAttempt
from bootstrapper._worker.transports.base import SharedLogin, on_failure


class PythonSession(Session):
    def __init__(self, link: LoginAttempt, connection: Any) -> None:
        super().__init__(link)
        self.connection = connection

    def close(self) -> None:
        with suppress(OSError):
            getattr(self.connection, "close", lambda: None)()
        _log_out(self.link)


def open_session(link: LoginAttempt, deadline: Deadline) -> Session:
    connect = getattr(link.appliance.driver.module, "connect", lambda _: None)
    link.jump_login = SharedLogin()
    try:
        with on_failure(lambda: _log_out(link)):
            if link.transport == "ssh":
                link.ssh = NETWORK.get().log_in(link, deadline)
            return PythonSession(link, connect(ApplianceHandle(link, deadline)))
    except (OSError, EOFError) as error:
        raise Passing(Kind.UNREACHABLE, f"it is not ready: {error}") from None


def _log_out(link: LoginAttempt) -> None:
    for login in (link.ssh, link.jump_login):
        if login:
            login.close()
