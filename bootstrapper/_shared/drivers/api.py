"""What a driver is written against: operations, their replies, and the appliance that they act on."""

import socket
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypeVar

from bootstrapper._shared.drivers.output import Output
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.job.binding import Model
from bootstrapper._shared.job.files import JobFile

if TYPE_CHECKING:
    from bootstrapper._shared.drivers.workspace import Workspace

T = TypeVar("T")

# A map is for an argument that is a map, or a list of maps, and gives the style of each key.
Style = (
    Literal["text", "command", "data", "json", "url", "xml", "public", "body", "field", "header"]
    | dict[str, "Style"]
)

# A confirm timer's time, unless the step gives one.
TIMER_SECONDS = 120


@dataclass(frozen=True)
class Reply:
    """What `expect`, `until` and `capture` see. Text that is JSON is also their `reply.json`."""

    text: str = ""
    # An HTTP status, or an exit code.
    status: int | None = None
    # By lower-case name.
    headers: Mapping[str, str] = field(default_factory=dict)
    # None if the driver cannot tell.
    changed: bool | None = None
    # What came at the end of the task that this reply announced.
    outcome: "Reply | None" = None
    # The spaces that a command line has left off the end of each line, by its index. A table needs them.
    padding: Mapping[int, str] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Completed:
    """A program that has ended."""

    status: int
    stdout: bytes
    stderr: bytes


@dataclass(frozen=True)
class OpenSsh:
    """What makes `ssh`, `scp` and `sftp` log in as the worker has."""

    # They must come before any other option.
    arguments: list[str]
    variables: dict[str, str] = field(repr=False)


class Appliance(Protocol):
    """Given to a driver.py's `connect`, and to its operations' `perform` and `preview`."""

    host: str | None
    port: int
    transport: str
    username: str | None
    password: str | None
    token: str | None
    enable_password: str | None
    # The socket of the operator's agent, if the job has `ssh_agent: true`.
    ssh_agent: str | None
    host_key: str | None
    # The step reads `reply.status`, so no status is a reason for BadStatus.
    judges_status: bool
    # The job's `options` for the appliance, as an instance of the driver's `Options`.
    options: Any
    action: str
    # Without those that are secret.
    inputs: Mapping[str, Any]
    # Those that the job declares, by name.
    files: Mapping[str, JobFile]
    # The driver's own, for what must outlast a session. It ends with the attempt.
    memory: dict[str, Any]

    @property
    def private_key(self) -> str | None:
        """Unlocked, if the job gives a `passphrase`."""

    @property
    def certificate(self) -> str | None:
        """The key's SSH certificate, as the line of a -cert.pub file."""

    @property
    def known_hosts(self) -> str | None:
        """For `host_key: known_hosts` over the transport `local`: its entries, as a file for OpenSSH."""

    @property
    def remaining(self) -> float:
        """The seconds that are left. Every wait must end within them."""

    @property
    def connection(self) -> Any:
        """What the driver's `connect` returned."""

    def call(self, operation: str, /, *, any_status: bool = False, **arguments: Any) -> Reply:
        """Perform an operation of the driver's kind, such as `run` or `request`. Nothing is quoted."""

    def dial(self) -> socket.socket:
        """A connection to the appliance's port or unix socket, through its jump host if it has one."""

    def run_program(self, *command: str, stdin: bytes = b"", seconds: float | None = None) -> Completed:
        """Run a program on the machine that has the appliance's unix socket or loopback address.

        That is its jump host, or else the worker's own. For any other appliance it raises Mistake.
        """

    def execute(self, *command: str, stdin: bytes, stdout: Output, stderr: Output) -> int:
        """For the `ssh` transport of kind `python`: run a program on the appliance. Returns its exit code."""

    def open_ssh(self, space: "Workspace") -> AbstractContextManager[OpenSsh]:
        """For that transport too: within the block, the workspace's program can log in by OpenSSH."""

    def wait_until(self, condition: Callable[[], T], what: str) -> T:
        """Poll until `condition()` is true, and return what it gave. `what` completes "waiting for"."""

    def prove_password(self, username: str | None, password: str) -> None:
        """After setting a password: log in with it, and use it from now on."""

    def log(self, text: str) -> None:
        """Add to the step's conversation, which `bootstrapper logs` shows, redacted."""

    def note(self, text: str) -> None:
        """Say, in the step's result, what was done."""

    def mark_unsaved(self) -> None:
        """The operation has made a change that a restart would lose."""

    def mark_saved(self) -> None:
        """The operation has made all the changes so far last through a restart."""

    def partial_reply(self, why: str, status: int | None = None) -> Reply:
        """For a reply whose text is not whole. `why` completes "it cannot be judged, because"."""

    def conceal(self, secret: str) -> None:
        """Have a secret that the job does not know, such as a session's token, redacted."""

    def redact(self, text: str) -> str:
        """The text with its secrets masked, for an output that is of use without them."""


def log_streams(appliance: Appliance, stdout: str, stderr: str) -> None:
    """Add what a program has printed to the step's conversation."""
    if stdout:
        appliance.log(stdout.rstrip("\n"))
    if stderr:
        appliance.log("[standard error]\n" + stderr.rstrip("\n"))


class Operation(Model, frozen=True, kw_only=True):
    """One thing that a step can ask for. Its annotated fields are the step's arguments."""

    # Doing it twice does no more than doing it once.
    idempotent: ClassVar[bool] = False
    # It can be used to look without changing anything, as `unless` does.
    can_read: ClassVar[bool] = False
    # It only looks, whatever its arguments, so a check performs it.
    never_changes: ClassVar[bool] = False
    # It saves the configuration, so what the run has changed must be there first.
    saves: ClassVar[bool] = False
    # It touches one named thing, and is right while other runs do the same to other things.
    concurrent: ClassVar[bool] = False
    # How a template's values are put into each argument; "text" if it is not named.
    styles: ClassVar[dict[str, Style]] = {}

    def check(self) -> None:
        """Raise Mistake for arguments that cannot work. It is called before the launch where it can be."""

    def check_worker(self) -> None:
        """Raise Failure if the worker lacks something that it needs. Nothing has been sent then."""

    def is_empty(self) -> bool:
        return False

    def can_poll(self) -> bool:
        """Whether it may be sent again for another reply, though it is not known to be idempotent."""
        return self.can_read or self.never_changes

    def perform(self, appliance: Appliance) -> Reply | None:
        """For an operation of a driver.py. A kind's own operations are performed by its session."""
        raise NotImplementedError

    def preview(self, appliance: Appliance) -> list[str] | None:
        """What `perform` would change, as lines that start with + or -. None if that cannot be told."""
        return None


class Switch(Operation, frozen=True, kw_only=True):
    """An operation that is written as `save: true`. With `false`, its step is skipped."""

    shorthand = "enabled"

    enabled: bool = True

    def is_empty(self) -> bool:
        return not self.enabled


class NotSent(Passing):
    """Nothing of the operation has reached the appliance, so it is safe to connect and send again."""

    def __init__(self, reason: str) -> None:
        super().__init__(Kind.UNREACHABLE, reason)


class Undone(Failure):
    """The operation was cut off, but nothing of it stays in force."""


class BadStatus(Failure):
    """A rejection by exit code or HTTP status alone, which `until` waits out."""

    # The step's captures are taken from it, although the step has failed.
    reply: Reply | None = None

    def __init__(self, reason: str, reply: Reply | None = None) -> None:
        super().__init__(Kind.REJECTED, reason)
        self.reply = reply
