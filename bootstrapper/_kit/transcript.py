"""A transcript file, format version 1: a job, all that is sent and comes back, and the result."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from msgspec import Meta, field
from msgspec.structs import replace

from bootstrapper._shared.errors import Kind, Mistake, unknown
from bootstrapper._shared.job import yaml_loader
from bootstrapper._shared.job.binding import Model, bind
from bootstrapper._shared.job.load import check_version
from bootstrapper._shared.job.values import Action, Duration, Pattern
from bootstrapper._shared.protocol.events import Status

FORMAT = 1
FOLDER = "transcripts"

T = TypeVar("T")


class TranscriptOrigin(Model, frozen=True, kw_only=True):
    shorthand: ClassVar[str | None] = "kind"

    kind: Literal["recorded", "documentation"]
    detail: str = ""


class ExchangeEntry(Model, frozen=True, kw_only=True):
    """What the worker sends, and what comes back. One that sends nothing comes unasked."""

    shorthand: ClassVar[str | None] = "send"

    send: str | None = None
    echo: bool | None = None
    reply: str | None = None
    prompt: str | None = None
    ask: str | None = None
    # The exact form of `send`, and of the four that follow it.
    write: str | None = None
    read: tuple[str, ...] | None = None
    after: Duration | None = None
    then: Literal["hang_up", "silence"] | None = None

    @property
    def sent(self) -> str | None:
        return self.send if self.write is None else self.write

    @property
    def read_text(self) -> str:
        return "".join(self.read or ())


class Challenge(Model, frozen=True, kw_only=True):
    ask: str
    send: str


class ConnectionEntry(Model, frozen=True, kw_only=True):
    shorthand: ClassVar[str | None] = "fails"

    host: str | None = None
    port: int | None = None
    username: str | None = None
    password: str | None = None
    challenges: tuple[Challenge, ...] = ()
    fails: Literal["unreachable", "refused"] | None = None
    lasts: Duration | None = field(default=None, name="for")
    dialog: tuple[ExchangeEntry, ...] = ()


class UploadEntry(Model, frozen=True, kw_only=True):
    path: str
    text: str | None = None
    sha256: str | None = None
    mode: str | None = None
    fails: Literal["rejected", "expectation_failed", "not_sent", "unreachable"] | None = None


class RequestEntry(Model, frozen=True, kw_only=True):
    shorthand: ClassVar[str | None] = "fails"

    request: str | None = None
    headers: dict[str, str] = {}
    json: Any = None
    body: str | None = None
    sha256: str | None = None
    status: Annotated[int, Meta(ge=100, le=999)] = 200
    reply_headers: dict[str, tuple[str, ...]] = {}
    reply: Any = ""
    fails: Literal["unreachable", "hang_up", "silence"] | None = None
    lasts: Duration | None = field(default=None, name="for")


class Expected(Model, frozen=True, kw_only=True):
    shorthand: ClassVar[str | None] = "status"

    status: Literal["success", "failure"] | None = None
    error: str | None = None
    reason: Pattern | None = None
    outputs: dict[str, Any] = {}
    steps: tuple[str, ...] | None = None
    # Those that the run captures.
    secrets: tuple[str, ...] = ()


class Transcript(Model, frozen=True, kw_only=True):
    version: Annotated[int, Meta(ge=1, le=FORMAT)]
    source: TranscriptOrigin
    description: str = ""
    job: Any
    inputs: dict[str, Any] = {}
    action: Action = Action.CREATE
    previous: dict[str, Any] = {}
    captured: dict[str, Any] = {}
    # The states of `ensure` that earlier runs have left, and which are the job's own, as a worker gets them.
    states: tuple[Any, ...] = ()
    ownership: dict[str, Any] = {}
    # Made-up values, for secrets that must have a certain form.
    secrets: dict[str, str] = {}
    # It has the readings of the configuration by which the worker checks a line or a save.
    read_back: bool = False
    connections: tuple[ConnectionEntry, ...] = ()
    requests: tuple[RequestEntry, ...] = ()
    uploads: tuple[UploadEntry, ...] = ()
    result: Expected


@dataclass(frozen=True)
class Loaded:
    file: Path
    transcript: Transcript
    # As it was parsed, for its line numbers.
    tree: dict[str, Any]
    job_file: Path
    job: str


def files_of(driver: Path) -> list[Path]:
    return sorted(file for file in (driver / FOLDER).glob("*") if file.suffix.lower() in (".yaml", ".yml"))


def load(file: Path, text: str | None = None) -> Loaded:
    text = yaml_loader.read_text(file) if text is None else text
    with yaml_loader.in_file(file):
        tree = yaml_loader.parse(text)
        check_version(tree, "transcript", FORMAT)
        transcript = bind(tree, Transcript)
        _check(transcript, tree)
        connections = with_source(transcript.connections, tree, "connections")
        transcript = replace(transcript, connections=tuple(_with_bare_enter(*each) for each in connections))
        return Loaded(file, transcript, tree, *_job(file, text, tree))


def with_source(entries: Iterable[T], parent: Any, key: str) -> deque[tuple[T, Any]]:
    """Each entry of the list `parent[key]` with its parsed YAML, which knows its line."""
    written = parent.get(key) if isinstance(parent, dict) else None
    if written is None or getattr(written, "blank", False):
        written = []
    elif not isinstance(written, list):  # The binding takes a lone value for a list of one.
        written = [written]
    return deque(zip(entries, written, strict=True))


def line_of(value: object) -> int | None:
    return getattr(value, "line", None)


def _with_bare_enter(connection: ConnectionEntry, at: Any) -> ConnectionEntry:
    """`send:` with nothing after it is the Enter key, as `send: ""` is."""
    dialog = []
    for exchange, keys in with_source(connection.dialog, at, "dialog"):
        is_bare = isinstance(keys, dict) and "send" in keys and not exchange.send
        dialog.append(replace(exchange, send=keys["send"]) if is_bare else exchange)
    return replace(connection, dialog=tuple(dialog))


def _job(file: Path, text: str, tree: dict[str, Any]) -> tuple[Path, str]:
    """The job's file and text. An inline job is padded, so that its mistakes name the right line."""
    job = tree["job"]
    if isinstance(job, str) and "\n" in job:
        return file, "\n" * ((line_of(job) or 1) - 1) + job
    if isinstance(job, str) and job:
        try:
            return file.parent / job, yaml_loader.read_text(file.parent / job)
        except Mistake as mistake:
            raise Mistake(f"job {job!r}: {mistake.reason}", job) from None
    starts = {key: (line_of(key) or 1) - 1 for key in tree}
    end = min((start for start in starts.values() if start > starts["job"]), default=None)
    inline = "\n".join(re.split("\r+\n?|\n", text)[starts["job"] : end])
    key = re.match(r"""[^\w\n]*job["']?[^\S\n]*:""", inline)
    if not (isinstance(job, dict) and key):
        raise Mistake("'job' is the path of a job file, or a job on lines of its own", job)
    inline = inline[key.end() :]
    if '"' in key[0]:  # In JSON, a comma follows it.
        inline = inline.rstrip().removesuffix(",")
    return file, "\n" * starts["job"] + inline


def _check(transcript: Transcript, tree: dict[str, Any]) -> None:
    if not (transcript.connections or transcript.requests):
        raise Mistake("a transcript needs at least one entry in 'connections' or 'requests'", tree)
    for request, at in with_source(transcript.requests, tree, "requests"):
        if (request.request is None) != (request.fails == "unreachable"):
            raise Mistake("an entry has either a 'request', such as GET /, or 'fails: unreachable'", at)
    for connection, at in with_source(transcript.connections, tree, "connections"):
        if bool(connection.fails) == bool(connection.dialog):
            raise Mistake("a connection has either a 'dialog' or 'fails'", at)
        if connection.lasts and connection.fails != "unreachable":
            raise Mistake("'for' goes with 'fails: unreachable'", at)
        for number, (exchange, keys) in enumerate(with_source(connection.dialog, at, "dialog"), 1):
            _check_exchange(exchange, keys, is_last=number == len(connection.dialog))
    _check_result(transcript.result, tree["result"])


def _check_exchange(exchange: ExchangeEntry, at: object, *, is_last: bool) -> None:
    if exchange.send is not None and exchange.write is not None:
        raise Mistake("give 'send' or 'write', not both", at)
    if exchange.read is not None and (exchange.reply, exchange.ask) != (None, None):
        raise Mistake("'read' is all that comes back, so it goes without 'reply' and 'ask'", at)
    if "\n" in (exchange.send or "").rstrip("\n"):
        raise Mistake("'send' is one line; give each line an entry of its own", at)
    if exchange.then == "hang_up" and not is_last:
        raise Mistake("nothing follows 'then: hang_up'; start the next connection", at)


def _check_result(result: Expected, at: object) -> None:
    if result.error is not None and result.error not in list(Kind):
        raise unknown("error", result.error, Kind)
    for status in result.steps or ():
        if status not in list(Status):
            raise unknown("status", status, Status)
    allowed = (None, "failure") if result.error else ("success",)
    if result.status not in allowed:
        raise Mistake("the result needs either 'status: SUCCESS' or an 'error', such as rejected", at)
