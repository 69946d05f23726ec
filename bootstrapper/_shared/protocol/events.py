"""What a worker reports. An attempt's events are stored in order, each under its class name in lower case."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.text_enum import TextEnum

MAX_REASON = 255
_REASON_END = 90


class Status(TextEnum):
    NOT_RUN = "not_run"
    RUNNING = "running"
    DONE = "done"
    SKIPPED = "skipped"
    CHECKED = "checked"
    UNDONE = "undone"
    FAILED = "failed"
    OUTCOME_UNKNOWN = "outcome_unknown"


class Finding(TextEnum):
    """What a dry run has found out about a step, beside its diff."""

    WOULD_FAIL = "would_fail"
    UNCHECKED = "unchecked"


class _Event(Struct, frozen=True, omit_defaults=True, tag_field="event", tag=str.lower, kw_only=True):
    # The number of a fleet's row, or 0 for the run itself.
    row: int = 0


class StepName(Struct, frozen=True):
    # Its place among the steps of the action. The items of a `for_each` share one.
    index: int
    name: str
    appliance: str
    # What a later attempt knows it by: IDENTITY/TEXT, and /FINGERPRINT once the step has been rendered.
    key: str = ""


def identity_of(key: str) -> str:
    """The part of a key that stays the same when the step's text or inputs are corrected."""
    return key.partition("/")[0]


def text_of(key: str) -> str:
    """The digest of the step as it is written, and of the inputs that it names."""
    return "".join(key.split("/")[1:2])


def fingerprint_of(key: str) -> str:
    return "".join(key.split("/")[2:])


class Planned(_Event, frozen=True):
    steps: list[StepName]


class Note(_Event, frozen=True):
    text: str


class Diagnostic(_Event, frozen=True):
    """A record of the worker's own log, redacted. Without --verbose, only a crash's stack is one."""

    text: str
    # Of a fleet's row. It is no event of that row's, whose last event must be its end.
    row_name: str = ""


class HostKeySeen(_Event, frozen=True):
    """Stored before any credential is sent."""

    address: str
    fingerprint: str
    # What the ledger knows the appliance by.
    addresses: list[str] = []
    # The worker had no key to compare it with.
    is_first: bool = False

    @property
    def port(self) -> int:
        return port_in(self.address)


def port_in(endpoint: str) -> int:
    """Zero for one that stands for a secret address."""
    port = endpoint.partition(" via ")[0].rpartition(":")[2]
    return int(port) if port.isdecimal() and len(port) <= 5 else 0


def changed_host_key(what: str, shown: str, known: str, address: str | None) -> Failure:
    """`address` is what the ledger has the known key under, if that is where it comes from."""
    if address is None:
        advice = "if it was replaced, set 'host_key' to the new one"
    else:  # The reason must have room for the command.
        known, advice = f"{known[:15]}...", f"if it is new: bootstrapper forget {shlex.quote(address)}"
    reason = f"its {what} is {shown}, not {known}; no password was sent; {advice}"
    return Failure(Kind.HOST_KEY_MISMATCH, reason)


class Located(_Event, frozen=True):
    """The worker has logged in at an address that only it has learned, or has resolved a name."""

    appliance: str
    addresses: list[str]
    # Those from which a step has moved it.
    former: list[str] = []


class Leftover(Struct, frozen=True, omit_defaults=True):
    """Half a change: what a step that did not end well has left in force, and unsaved."""

    id: str
    step: str
    # The start of the key of each step that would finish it.
    key: str
    # "+ " and a line that it has applied, or "  " and one that only leads there. None if it is not known.
    lines: list[str] | None = None
    # The ledger fills this in.
    run: str = ""


class LeftUnsaved(_Event, frozen=True):
    addresses: list[str]
    leftover: Leftover
    is_gone: bool = False


class StateChanged(_Event, frozen=True):
    """A part of a change to the state of `ensure`. It is stored before the appliance is changed."""

    id: str
    appliance: str
    addresses: tuple[str, ...]
    # Only `state.py` reads it. The redactor would corrupt it, so the worker has taken the secrets out.
    data: bytes


class BackupPart(_Event, frozen=True):
    """A piece of an appliance's sealed configuration. `sealed` is not kept in the record."""

    appliance: str
    offset: int
    is_last: bool
    sealed: str = ""


class BackedUp(_Event, frozen=True):
    """Recorded in place of a backup's last part, once the file is on the disk."""

    appliance: str
    file: str
    lines: int


class StepStarted(_Event, frozen=True):
    """Stored before anything of the step is sent."""

    step: StepName


class Transferred(_Event, frozen=True):
    """How far an upload has come. Only a terminal's last line shows it."""

    what: str
    # In bytes. The total is None if only the source's end tells.
    count: int
    total: int | None
    seconds: float


class StepEnded(_Event, frozen=True):
    step: StepName
    status: Status
    seconds: float = 0
    note: str = ""
    captured: dict[str, Any] = {}
    log: str = ""
    # The lines that are in force, of a step that did not end well.
    applied: list[str] = []
    # In a check, what it would change. For `ensure`, also what it has changed.
    diff: list[str] = []
    # A restart would lose what it did.
    unsaved: bool = False
    # The appliance's earlier steps are now saved.
    settles: bool = False
    finding: Finding | None = None
    # The job's outputs that have a new value.
    outputs: dict[str, Any] = {}
    # Why each of those that are withheld is null.
    withheld: dict[str, str] = {}
    # The captures that hold a secret, and so are not among `captured`.
    unkept: list[str] = []


class Surveyed(_Event, frozen=True):
    """The digest of an appliance's configuration. By it, a rerun knows whether that is as it was left."""

    appliance: str
    digest: str


class Claimed(_Event, frozen=True):
    """An address that only the worker has learned. It is stored once no other run is using it."""

    address: str


class SecretCaptured(_Event, frozen=True):
    """`sealed` is for the control side to put in its store. It is not kept in the record."""

    name: str
    sealed: str = ""


class SecretStaged(_Event, frozen=True):
    """A rotation's new value is about to be sent. `sealed` is as for a capture."""

    name: str
    sealed: str = ""


class SecretProved(_Event, frozen=True):
    """The row has its value for this run. Stored before a promotion, so that no rerun makes yet another."""

    reference: str


class SecretRotated(_Event, frozen=True):
    name: str


class _Ending(_Event, frozen=True):
    error: str | None = None
    reason: str = ""
    outputs: dict[str, Any] = {}
    changed: bool | None = None
    withheld: dict[str, str] = {}


class Finished(_Ending, frozen=True):
    """The run's result."""


class RowEnded(_Ending, frozen=True):
    """The result of a fleet's row."""


class Batch(_Event, frozen=True):
    """Events of several rows, stored as one. It never holds the run's result."""

    events: "list[Event]"


_BackupEvent = BackupPart | BackedUp
_SecretEvent = SecretCaptured | SecretStaged | SecretProved | SecretRotated
_ApplianceEvent = HostKeySeen | Claimed | Located | LeftUnsaved | Surveyed | StateChanged | _BackupEvent
_StepEvent = Planned | StepStarted | Transferred | StepEnded
Event = _StepEvent | _ApplianceEvent | _SecretEvent | Note | Diagnostic | RowEnded | Batch | Finished


def needs_receipt(event: Event) -> bool:
    """Whether the worker acts on its being stored. The others can share the receipt of a later signal."""
    return not isinstance(event, Planned | Note | Diagnostic | Transferred | StepEnded)


def needs_own_signal(event: Event) -> bool:
    """The others go with the next one that does. A fleet's progress is shown by its rows' ends alone."""
    if isinstance(event, Planned | StepEnded | Surveyed):
        return not event.row
    return not isinstance(event, LeftUnsaved | Located)


def ends_backup(event: Event) -> bool:
    """Whether the control side may refuse it. A signal has at most one such event."""
    return isinstance(event, BackupPart) and event.is_last


def unpacked(events: Iterable[Event]) -> Iterator[Event]:
    """With the events of each batch in its place."""
    for event in events:
        yield from event.events if isinstance(event, Batch) else [event]


def map_events(event: Event, change: Callable[[Event], Event]) -> Event:
    """Apply `change` to an event, or to each of a batch."""
    if isinstance(event, Batch):
        return Batch([change(each) for each in event.events])
    return change(event)


def by_row(events: Iterable[Event]) -> dict[int, list[Event]]:
    rows: dict[int, list[Event]] = {}
    for event in unpacked(events):
        rows.setdefault(event.row, []).append(event)
    return rows


def failed(failure: Failure) -> Finished:
    return Finished(failure.kind.value, one_sentence(str(failure)))


def _shortened(quoted: re.Match[str]) -> str:
    return quoted[0] if len(quoted[0]) < 66 else f"{quoted[0][:61]}...`"


def one_sentence(reason: str) -> str:
    """Fit Heat's limit, at the cost of the quoted line before the device's own words. Redact first."""
    reason = reason[:1_000_000].encode(errors="replace").decode()
    reason = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", reason).split())
    if len(reason) > MAX_REASON:
        reason = re.sub("`[^`]*`", _shortened, reason)
    if len(reason) <= MAX_REASON:
        return reason
    # Its start says where it happened, and its end has the cause or the advice.
    return f"{reason[: MAX_REASON - _REASON_END - 3]}...{reason[-_REASON_END:]}"
