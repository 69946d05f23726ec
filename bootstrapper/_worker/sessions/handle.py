"""The appliance as a driver.py sees it, and the choice of who performs an operation."""

import logging
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Completed, NotSent, OpenSsh, Operation, Reply
from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.drivers.output import Output
from bootstrapper._shared.drivers.render import checked
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, Passing, unknown
from bootstrapper._shared.job.binding import bind
from bootstrapper._shared.job.files import JobFile
from bootstrapper._shared.job.model import KNOWN_HOSTS
from bootstrapper._worker.sessions.base import Disconnect, GaveUp, OperationContext, Session, TaskWait
from bootstrapper._worker.sessions.link import NETWORK, LoginAttempt
from bootstrapper._worker.transports.base import not_looked_up

if TYPE_CHECKING:
    from bootstrapper._shared.drivers.workspace import Workspace
    from bootstrapper._worker.transports.ssh_session import SshTransport

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class PartialReply(Reply):
    """No `expect`, `until` or `capture` may read its text."""

    why: str = ""


class ApplianceHandle:
    """Implements `bootstrapper.driver.Appliance`."""

    def __init__(
        self, link: LoginAttempt, deadline: Deadline, context: OperationContext | None = None
    ) -> None:
        self._link = link
        self._deadline = deadline
        self._context = context
        self._has_called = False
        self.host: str | None = link.target.host
        self.port: int = link.port
        self.transport: str = link.transport
        self.username: str | None = link.target.username
        self.password: str | None = link.password_in_force
        self.token: str | None = link.target.token
        self.enable_password: str | None = link.target.enable_password
        self.ssh_agent: str | None = link.agent_of(link.target)
        self.host_key: str | None = link.target.host_key
        self.judges_status: bool = bool(context and context.judges_status)
        self.options: Any = link.options
        self.action: str = link.appliance.action
        self.inputs: Mapping[str, Any] = link.appliance.inputs
        self.files: Mapping[str, JobFile] = link.appliance.files
        self.memory: dict[str, Any] = link.appliance.cache.setdefault("driver.py", {})

    @cached_property
    def private_key(self) -> str | None:
        if not (text := self._link.target.private_key):
            return None
        from bootstrapper._worker.transports.ssh_keys import plain_key

        key = plain_key(text, self._link.target.passphrase)
        if key != text:
            self._link.appliance.add_secret(key)
        return key

    @property
    def certificate(self) -> str | None:
        if not (text := self._link.target.private_key):
            return None
        from bootstrapper._worker.transports.ssh_keys import certificates_in

        return next(iter(certificates_in(text, self._link.certificate_of(self._link.target))), None)

    @property
    def known_hosts(self) -> str | None:
        if self.host_key != KNOWN_HOSTS:
            return None
        if not (known := self._link.endpoint().host_key.known):
            raise not_looked_up()
        return known.text

    @property
    def remaining(self) -> float:
        return self._deadline.remaining

    @property
    def connection(self) -> Any:
        return getattr(self._in_context().sessions.session(self._deadline), "connection", None)

    def call(self, operation: str, /, *, any_status: bool = False, **arguments: Any) -> Reply:
        driver = self._link.appliance.driver
        context = self._in_context()
        if operation not in (offered := driver.spec.operations()):
            raise unknown("operation", operation, offered)
        bound = checked(bind(arguments, offered[operation]), driver, self.transport)
        context = replace(context, disconnect=Disconnect.NONE, judges_status=any_status)
        context = replace(context, task_wait=TaskWait.BY_JOB, until=None)
        try:
            # A lock is waited out here, or the worker would send the earlier calls again.
            reply = self._deadline.retry(
                lambda: context.sessions.session(self._deadline).perform(bound, context),
                when=lambda failure: failure.kind is Kind.BUSY and self._has_called,
            )
        except NotSent as failure:
            raise (ConnectionLost(failure.reason) if self._has_called else failure) from None
        self._has_called = self._has_called or not driver.spec.only_reads(bound)
        return reply

    def dial(self) -> socket.socket:
        connection = NETWORK.get().dial(self._link, self._deadline)
        connection.settimeout(max(self.remaining, 0.05))
        return connection

    def run_program(self, *command: str, stdin: bytes = b"", seconds: float | None = None) -> Completed:
        return NETWORK.get().run_program(self._link, command, stdin, self._deadline.within(seconds))

    def execute(self, *command: str, stdin: bytes, stdout: Output, stderr: Output) -> int:
        from bootstrapper._worker.transports import ssh_program

        session = self._ssh_session()
        self._has_called = True
        return ssh_program.run(session, "the appliance", command, stdin, (stdout, stderr), self._deadline)

    def open_ssh(self, space: "Workspace") -> AbstractContextManager[OpenSsh]:
        from bootstrapper._worker.transports.openssh import open_ssh

        endpoint = replace(self._link.endpoint(), private_key=self.private_key, certificate=self.certificate)
        return open_ssh(endpoint, self._ssh_session(), space, self._deadline)

    def wait_until(self, condition: Callable[[], T], what: str) -> T:
        not_yet = Failure(Kind.TIMEOUT, f"the time ran out while waiting for {what}")

        def poll() -> T:
            if found := condition():
                return found
            raise not_yet

        return self._deadline.retry(poll, when=lambda failure: failure is not_yet, longest_pause=1)

    def prove_password(self, username: str | None, password: str) -> None:
        self._in_context().sessions.prove(username, password, self._deadline)

    def log(self, text: str) -> None:
        self._link.appliance.session_log.extend(text.split("\n"))

    def note(self, text: str) -> None:
        self._in_context().effect.note = text

    def mark_unsaved(self) -> None:
        self._in_context().effect.unsaved = True

    def mark_saved(self) -> None:
        self._in_context().effect.saved = True

    def partial_reply(self, why: str, status: int | None = None) -> Reply:
        return PartialReply(status=status, why=why)

    def conceal(self, secret: str) -> None:
        self._link.appliance.add_secret(secret)

    def redact(self, text: str) -> str:
        return self._link.appliance.redact(text)

    def _ssh_session(self) -> "SshTransport":
        session = self._link.ssh
        if session is None:
            raise Failure(
                Kind.INCOMPATIBLE, "the driver used what only the 'ssh' transport of kind 'python' has"
            )
        if not (session.is_active() or self._has_called):
            raise NotSent("the appliance closed the connection")
        return session

    def _in_context(self) -> OperationContext:
        if self._context is None:
            raise Failure(Kind.INCOMPATIBLE, "the driver's 'connect' used what only an operation can")
        return self._context


def _handle(session: Session, context: OperationContext) -> ApplianceHandle:
    return ApplianceHandle(session.link, context.deadline, context)


def perform(session: Session, operation: Operation, context: OperationContext) -> Reply:
    log.debug("performing %s, with %.0f s left", type(operation).__name__, context.deadline.remaining)
    reply = _perform(session, operation, context)
    if context.disconnect is Disconnect.NONE:
        track(session, operation, context)
    return reply


def is_tracking(driver: Driver) -> bool:
    """Whether its driver.py follows what the steps have changed and not saved."""
    return hasattr(driver.module, "track")


def track(session: Session, operation: Operation, context: OperationContext) -> None:
    """Tell the driver.py of an operation that has been performed, in this attempt or an earlier one."""
    if hook := getattr(session.link.appliance.driver.module, "track", None):
        hook(_handle(session, context), operation)


def _perform(session: Session, operation: Operation, context: OperationContext) -> Reply:
    if type(operation).perform is Operation.perform:
        try:
            return session.perform(operation, context)
        except GaveUp:
            hook = getattr(session.link.appliance.driver.module, "confirm", None)
            reply: Reply | None = hook(_handle(session, context), operation) if hook else None
            if reply is None:
                raise
            return reply
    try:
        with _sockets_explained():
            reply = operation.perform(_handle(session, context)) or Reply()
    except ConnectionLost:
        if context.disconnect is Disconnect.NONE:
            raise
        return Reply()
    if context.disconnect is Disconnect.SAME_ADDRESS and not session.link.wait_until_down(context.deadline):
        raise Failure(Kind.TIMEOUT, "the appliance never went down, though the step says 'reconnect'")
    return reply


def preview(session: Session, operation: Operation, context: OperationContext) -> list[str] | None:
    if hook := getattr(session.link.appliance.driver.module, "missing", None):
        with _sockets_explained():
            lines: list[str] | None = hook(_handle(session, context), operation)
        if lines is not None:
            return lines
    if type(operation).perform is Operation.perform:
        return session.preview(operation, context)
    with _sockets_explained():
        return operation.preview(_handle(session, context))


def back_up(session: Session, context: OperationContext) -> str:
    appliance = session.link.appliance
    hook = getattr(appliance.driver.module, "backup", None)
    if hook is None:
        return session.back_up(context)
    with _sockets_explained(), appliance.session_log.paused():
        text = hook(_handle(session, context))
    if not isinstance(text, str):
        raise Failure(Kind.INCOMPATIBLE, "the driver's `backup` has returned no text")
    return text


@contextmanager
def _sockets_explained() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise Failure(Kind.TIMEOUT, "no reply came in time") from None
    except (ConnectionError, EOFError) as error:
        raise ConnectionLost(f"the connection was lost: {error}") from None
    except Passing as failure:
        if isinstance(failure, NotSent | ConnectionLost) or failure.kind is not Kind.UNREACHABLE:
            raise
        raise ConnectionLost(failure.reason) from None
