"""The order: what a worker is told."""

import base64
import binascii
import gzip
import zlib
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bootstrapper import __version__
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.job.files import JobFile
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.events import Leftover
from bootstrapper._shared.protocol.fingerprints import derive_key
from bootstrapper._shared.protocol.state import State
from bootstrapper._shared.steady_clock import SteadyClock

FORMAT = 2

# How long past the deadline a worker's own account of the timeout is waited for.
GRACE_SECONDS = 3
# A virtual machine's clock is set only to the second, and each of its signals may take several.
MACHINE_GRACE_SECONDS = 15
# How long past the deadline a worker that nobody has deleted ends itself.
WATCHDOG_SECONDS = 30


class _Strict(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Defaults are left out, so an older worker refuses only an order that uses something new."""


class Checkpoint(_Strict, frozen=True):
    """What earlier runs and attempts pass on."""

    previous: dict[str, Any] = {}
    captured: dict[str, Any] = {}
    host_keys: dict[str, str] = {}
    done: list[str] = []
    unknown: list[str] = []
    # The appliance of each step that is done but not saved, by the step's identity.
    unsaved: dict[str, str] = {}
    # Of each appliance's configuration, as the last attempt left it.
    digests: dict[str, str] = {}
    # The references of the secrets whose new value this run has put in force.
    proved: list[str] = []
    # What each step of this run has captured, by its identity.
    captured_by: dict[str, dict[str, Any]] = {}
    # The captures of earlier actions that those have replaced.
    inherited: dict[str, Any] = {}
    # The identities of the steps that the operator has said to take for done.
    waived: list[str] = []


class Ownership(_Strict, frozen=True):
    """What a row may do with the work's states."""

    # The ids of those that are its own. The others are other jobs' or rows', and their lines are left alone.
    states: list[str] = []
    # It is a CREATE from a terminal, and an earlier run has made its state.
    only_adds: bool = False


class Row(_Strict, frozen=True):
    """A fleet's rows are numbered from 1. A single run is row 0, whose name is empty."""

    number: int
    name: str
    # Those that differ from the work's.
    inputs: dict[str, Any] = {}
    references: dict[str, str] = {}
    memory: Checkpoint = Checkpoint()
    ownership: Ownership = Ownership()


class Fleet(_Strict, frozen=True):
    rows: list[Row]
    parallel: int
    # For each row.
    seconds: float
    max_failures: int | None = None


class KnownHost(_Strict, frozen=True):
    """What the operator's known_hosts has for one host and port. Keys are given by their fingerprints."""

    # As a certificate must name it.
    host: str
    # As the file names it.
    name: str
    # The type of each.
    keys: dict[str, str] = {}
    authorities: list[str] = []
    # Only for a program that makes its own connection: the same, as a file for OpenSSH.
    text: str = ""


class Work(_Strict, frozen=True):
    job: str
    action: Action
    # Without those that are secret.
    inputs: dict[str, Any] = {}
    references: dict[str, str] = {}
    drivers: dict[str, str] = {}
    # By the path from the job's folder.
    files: dict[str, JobFile] = {}
    memory: Checkpoint = Checkpoint()
    # False from Heat, which may not render a job or load its drivers: the worker checks it instead.
    validated: bool = True
    fleet: Fleet | None = None
    # Only show what would change.
    dry_run: bool = False
    # Read each configuration before and after, to tell whether it has changed.
    detect_changes: bool = False
    # By address. The worker keeps them up to date, for the rows that come later. None without a ledger.
    leftovers: dict[str, list[Leftover]] | None = None
    # A save may make them last.
    save_partial: bool = False
    # By the step's index, the member of a watch whose join it would undo.
    taken_over: dict[int, str] = {}
    # Those of `ensure` on the appliances. The worker keeps them up to date, for the rows that come later.
    states: list[State] = []
    ownership: Ownership = Ownership()
    # From Heat: ask the engine for a turn at each appliance that has `ensure`, and for other jobs' states.
    takes_turns: bool = False
    # Leave out the other steps.
    only_ensure: bool = False
    # Send each appliance's configuration, sealed, before anything is sent to the appliance.
    backup: bool = False
    # For `host_key: known_hosts`, by HOST:PORT as the job gives them.
    known_hosts: dict[str, KnownHost] = {}
    revoked_keys: list[str] = []

    def rows(self) -> list[Row]:
        return (
            self.fleet.rows if self.fleet else [Row(0, "", {}, self.references, self.memory, self.ownership)]
        )

    def of(self, row: Row) -> "Work":
        """The work of that row alone."""
        own = replace(self, inputs=self.inputs | row.inputs, references=row.references, fleet=None)
        return replace(own, memory=row.memory, ownership=row.ownership)

    def own_states(self) -> list[State]:
        """For the work of one row."""
        return [state for state in self.states if state.id in self.ownership.states]


class Address(_Strict, frozen=True):
    """Where to send signals, or to fetch the handover. `kind` names the worker's module for it."""

    kind: str
    url: str = ""
    options: dict[str, str] = {}


class Envelope(Struct, frozen=True, omit_defaults=True):
    """The part of an order that no release may change, so that any image can say that it is too old."""

    format: int
    release: str
    run: str
    attempt: int
    signing_key: bytes
    signal: Address
    # The address at which a guest reaches what is loopback to its launcher.
    loopback: str | None = None


class Order(Envelope, frozen=True, kw_only=True, forbid_unknown_fields=True):
    deadline: float
    seconds: float
    handover: Address | None = None
    # None when it is too large for user-data, and comes with the handover.
    work: Work | None = None
    # The worker stays until the deadline, to be looked at.
    keep: bool = False
    verbose: bool = False
    # For a worker on the launcher's own machine: the clock that `deadline` goes by.
    clock: SteadyClock | None = None


class SecretValue(_Strict, frozen=True):
    value: str
    # The value that a rotation replaces, or that an interrupted one may have put in force.
    other: str | None = None
    pending: bool = False
    # The new value is not in the store yet, and so in force nowhere.
    unstored: bool = False
    # For a private key: the SSH certificate that its store keeps beside it.
    certificate: str | None = None


class VaultAccess(_Strict, frozen=True):
    address: str
    wrapped_token: str
    namespace: str | None = None
    ca_cert: str | None = None
    role_id: str | None = None
    approle_path: str = "approle"
    # False where the token's policies do not let the launcher wrap it.
    is_wrapped: bool = True
    proxy: str | None = None


class Consoles(_Strict, frozen=True):
    """Servers' serial consoles. Whoever has a URL has the console."""

    # The URLs, and why others could not be had, by the server's id.
    urls: dict[str, str] = {}
    refusals: dict[str, tuple[Kind, str]] = {}
    # How the certificate of Nova's proxy is trusted.
    trust: dict[str, str] = {}

    def tokens(self) -> list[str]:
        """The secret part of each URL. A reason may name the proxy's host."""
        return [url.partition("?")[2] or url for url in self.urls.values()]

    def __repr__(self) -> str:
        return f"Consoles({', '.join(self.urls)})"


class Handover(_Strict, frozen=True):
    """What must not be in user-data. The worker fetches it through a private channel."""

    seal: bytes = b""
    # The secrets, and why others could not be read, by reference.
    secrets: dict[str, SecretValue] = {}
    unavailable: dict[str, str] = {}
    # By the row's number.
    secret_inputs: dict[int, dict[str, str]] = {}
    vault: VaultAccess | None = None
    work: Work | None = None
    fingerprint_key: bytes = b""
    # The socket of the operator's ssh-agent, for a local worker.
    agent: str | None = None
    # For the fingerprints of secrets in the state of `ensure`. It is the same from run to run.
    state_key: bytes = b""
    consoles: Consoles | None = None

    def key_for(self, row: Row) -> bytes:
        """With one key for a whole fleet, fingerprints would show which rows have the same secret."""
        return derive_key(self.fingerprint_key, row.name) if row.number else self.fingerprint_key


def seal_in(handover: bytes) -> bytes:
    """It reads that field alone, since Heat may be upgraded while a worker runs."""
    return base64.b64decode(msgspec.json.decode(handover).get("seal", ""))


def share_inputs(rows: list[Row]) -> tuple[dict[str, Any], list[Row]]:
    """The inputs that are the same in every row, and the rows without them."""
    first = rows[0].inputs if rows else {}
    # As JSON, because to Python [1] is [True].
    encode = msgspec.json.encode
    common = {
        name: value
        for name, value in first.items()
        if all(row.inputs.get(name) is value or encode(row.inputs.get(name)) == encode(value) for row in rows)
    }
    own = [{name: value for name, value in row.inputs.items() if name not in common} for row in rows]
    return common, [replace(row, inputs=inputs) for row, inputs in zip(rows, own, strict=True)]


def encode_order(order: Order) -> bytes:
    return base64.encodebytes(gzip.compress(msgspec.json.encode(order), compresslevel=6))


def open_envelope(text: bytes) -> tuple[Envelope, bytes]:
    """The envelope, and the whole order as JSON."""
    try:
        data = text if text.lstrip().startswith(b"{") else gzip.decompress(base64.decodebytes(text))
        return msgspec.json.decode(data, type=Envelope), data
    except (binascii.Error, OSError, EOFError, zlib.error, msgspec.DecodeError):
        raise Mistake(
            "standard input holds no order; 'bootstrapper run' starts this command itself"
        ) from None


def read_order(envelope: Envelope, data: bytes) -> Order:
    if envelope.format != FORMAT:
        raise too_old(envelope, f"order format {envelope.format}")
    try:
        return msgspec.json.decode(data, type=Order)
    except msgspec.DecodeError as error:
        raise too_old(envelope, str(error)) from None


def too_old(envelope: Envelope, what: str) -> Failure:
    age = "new" if envelope.format < FORMAT else "old"
    return Failure(
        Kind.INCOMPATIBLE,
        f"the worker's image (release {__version__}) is too {age} for this order "
        f"(release {envelope.release}); build a new one with 'bootstrapper image build' ({what})",
    )
