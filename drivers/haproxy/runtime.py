"""HAProxy's runtime API, on a `stats socket` or on the master's socket."""

import csv
import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from bootstrapper.driver import Appliance, Failure, Kind, Meter, Passing

T = TypeVar("T")

_LONGEST_REPLY = 64 * 2**20
# A master may never answer a command that it has passed to a worker which then ends.
_SILENT_SECONDS = 10
_SEVERITY = re.compile(r"(?m)^\[(?:[0-7]|[a-z]{3,7})\]: ")
_NO_WORKER = re.compile(rb"Can't (find the target PID|connect to the target CLI)")


class Interrupted(Exception):
    """HAProxy has reloaded, or another run has changed the member, so the work has to begin again."""


def until_uninterrupted(appliance: Appliance, work: Callable[[], T]) -> T:
    interruption = None

    def attempt() -> list[T]:
        nonlocal interruption
        interruption = None
        try:
            return [work()]
        except (Interrupted, EOFError, ConnectionError, TimeoutError, Passing) as error:
            interruption = error
            return []

    try:
        return appliance.wait_until(attempt, "HAProxy")[0]
    except Failure as failure:
        if interruption is None:
            raise
        kind = interruption.kind if isinstance(interruption, Passing) else failure.kind
        raise Failure(kind, f"the time ran out; at the last try, {interruption}") from None


def connect(appliance: Appliance) -> None:
    reply = _exchange(appliance, "show cli level; show proc")
    level = reply.partition("\n")[0].strip()
    if level not in ("admin", "operator", "user"):
        raise Failure(Kind.INCOMPATIBLE, f"this is no 'stats socket' of HAProxy; it said {level[:80]!r}")
    if "#<PID>" not in reply and "Unknown command" not in reply:
        raise EOFError("HAProxy hung up without a whole reply")
    appliance.memory["is_master"] = "#<PID>" in reply


def is_master(appliance: Appliance) -> bool:
    return bool(appliance.memory["is_master"])


def ask(appliance: Appliance, *commands: str, worker: str = "@1") -> str:
    """HAProxy carries out all the commands of one line, even if we are killed meanwhile."""
    prefix = [worker] if is_master(appliance) else []
    return _exchange(appliance, "; ".join([*prefix, *commands]))


def _exchange(appliance: Appliance, line: str) -> str:
    """A connection for each line: HAProxy serves ten at a time, so a long drain must not hold one."""
    with appliance.dial() as connection:
        connection.settimeout(max(min(appliance.remaining, _SILENT_SECONDS), 0.25))
        # A master does not hang up unasked.
        connection.sendall(f"{line}; quit\n".encode())
        reply = bytearray()
        meter = Meter(copies=2)
        while len(reply) <= _LONGEST_REPLY and (data := connection.recv(2**16)):
            meter.add(data)
            reply += data
            if _NO_WORKER.search(reply[-200:]):
                raise EOFError("HAProxy's master has no such worker")
    if len(reply) > _LONGEST_REPLY:
        reason = f"the reply to `{line[:80]}` is over the limit of {_LONGEST_REPLY >> 20} MiB"
        raise Failure(Kind.INCOMPATIBLE, reason)
    if not reply.endswith(b"\n"):
        raise EOFError("HAProxy hung up without a whole reply")
    return _SEVERITY.sub("", reply.decode(errors="replace"))


def table(reply: str) -> list[str]:
    """The lines of a table, which must end with an empty one."""
    if not reply.endswith("\n\n"):
        raise EOFError("HAProxy hung up in the middle of a table")
    return reply.splitlines()


def statistics(appliance: Appliance, backend: str, worker: str = "@1") -> dict[str, dict[str, str]]:
    """The rows of `show stat`, by member."""
    # Asking for one proxy by name could give a frontend of that name.
    reply = ask(appliance, "show stat -1 4 -1", worker=worker)
    rows = csv.DictReader(table(reply.removeprefix("# ")))
    return {row["svname"]: row for row in rows if row.get("pxname") == backend}


def sessions_in(row: dict[str, str]) -> int:
    """Those that are in progress or queued."""
    return int(row["scur"] or 0) + int(row["qcur"] or 0)


def process_id(appliance: Appliance) -> int:
    info = dict(line.partition(": ")[::2] for line in table(ask(appliance, "show info")))
    if info.get("Stopping") == "1":
        raise Interrupted("HAProxy was stopping")
    return int(info["Pid"])


def old_workers(appliance: Appliance) -> Iterable[str]:
    """The master's names for the workers from before a reload, which still finish their sessions."""
    listed = "\n".join(table(_exchange(appliance, "show proc"))).partition("# old workers")[2]
    return [f"@!{pid}" for pid in re.findall(r"(?m)^(\d+) +worker ", listed)]


def rejected(what: str, reply: str) -> Failure:
    words = " ".join(reply.split())[:240]
    if words.startswith("Permission denied"):
        words = "Permission denied; the socket needs 'level admin'"
    return Failure(Kind.REJECTED, f"{what}: {words}")
