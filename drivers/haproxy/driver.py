"""The members of HAProxy's backends, by its runtime API."""

import csv
import json
import re
import time
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import ClassVar

from bootstrapper.driver import (
    Appliance,
    Duration,
    Failure,
    Kind,
    Meter,
    Mistake,
    Model,
    Operation,
    Reply,
    WrongType,
)

_LONGEST_REPLY = 64 * 2**20
_GONE = "No such server"
# Bits of the columns srv_admin_state and srv_check_state.
_MAINTENANCE, _DRAIN, _HAS_CHECK = 0x23, 0x18, 0x02
# Values of the columns srv_op_state and srv_check_result.
_STOPPED, _FAILED, _PASSED = 0, 2, 3


def _check_name(what: str, name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_.:-]{1,255}", name):
        raise Mistake(f"{what} may have only letters, digits and - _ . : in it, not {name[:60]!r}", name)


def _normal_address(text: str) -> str:
    """The address in its standard spelling, since IPv6 has many."""
    try:
        address = ip_address(text[1:-1] if text.startswith("[") and text.endswith("]") else text)
    except ValueError:
        address = None
    # A zone may be any text, and 0.0.0.0 means "wherever the client was going".
    if address is None or "%" in text or address.is_unspecified:
        raise WrongType(f"expected a member's IPv4 or IPv6 address, without a port, not {text[:60]!r}", text)
    return str(address)


def _check_port(port: int) -> None:
    if not 1 <= port <= 65535:
        raise WrongType(f"expected a port from 1 to 65535, not {port}")


def _check_settings(settings: Mapping[str, str]) -> None:
    for word in (*settings, *settings.values()):
        if not re.fullmatch(r"[A-Za-z0-9_.:/@,+=-]+", word):
            raise Mistake(f"a setting and its value are one plain word each, not {word[:60]!r}", word)


class Member(Model, frozen=True, kw_only=True):
    name: str
    address: str
    port: int

    def check(self) -> None:
        _check_name("a member's name", self.name)
        _normal_address(self.address)
        _check_port(self.port)

    @property
    def endpoint(self) -> str:
        return _endpoint(_normal_address(self.address), self.port)


def _endpoint(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


class _Server:
    """A member as HAProxy has it, from a row of `show servers state`."""

    def __init__(self, row: Mapping[str, str]) -> None:
        self.name = row["srv_name"]
        self.address = str(ip_address(row["srv_addr"])) if ":" in row["srv_addr"] else row["srv_addr"]
        self.port = int(row["srv_port"])
        self.endpoint = _endpoint(self.address, self.port)
        self.is_up = int(row["srv_op_state"]) != _STOPPED
        self.has_check = bool(int(row["srv_check_state"]) & _HAS_CHECK)
        self.check_result = int(row["srv_check_result"])
        self.state = "ready"
        if int(row["srv_admin_state"]) & _MAINTENANCE:
            self.state = "maint"
        elif int(row["srv_admin_state"]) & _DRAIN:
            self.state = "drain"


def _ask(appliance: Appliance, command: str) -> str:
    """A connection for each command: HAProxy serves ten at a time, so a long drain must not hold one."""
    with appliance.dial() as connection, connection.makefile("rb") as replies:
        connection.sendall(f"{command}\n".encode())
        reply = bytearray()
        meter = Meter(copies=2)
        while len(reply) <= _LONGEST_REPLY and (data := replies.read(2**16)):
            meter.add(data)
            reply += data
    if len(reply) > _LONGEST_REPLY:
        reason = f"the reply to `{command}` is over the limit of {_LONGEST_REPLY >> 20} MiB"
        raise Failure(Kind.INCOMPATIBLE, reason)
    if not reply.endswith(b"\n"):
        raise EOFError("HAProxy hung up without a whole reply")
    return reply.decode(errors="replace")


def _table(reply: str) -> list[str]:
    """The lines of a table, which must end with an empty one."""
    if not reply.endswith("\n\n"):
        raise EOFError("HAProxy hung up in the middle of a table")
    return reply.splitlines()


def connect(appliance: Appliance) -> None:
    level = _ask(appliance, "show cli level").strip()
    if level not in ("admin", "operator", "user"):
        words = level.partition("\n")[0].strip()[:80]
        raise Failure(Kind.INCOMPATIBLE, f"this port is no 'stats socket' of HAProxy; it said {words!r}")


@dataclass(frozen=True)
class _Change:
    """The difference between the members that a backend has and those that are wanted."""

    found: Mapping[str, _Server]
    joining: Collection[Member] = ()
    leaving: Collection[str] = ()
    # For the members that HAProxy does not have yet.
    settings: Mapping[str, str] = field(default_factory=dict)

    def lines(self) -> list[str]:
        names = [*self.leaving, *(each.name for each in self.joining)]
        old = [self.found[name] for name in names if name in self.found]
        lines = [f"- {each.name} {each.endpoint} {each.state}" for each in old]
        return lines + [f"+ {each.name} {each.endpoint} ready" for each in self.joining]


@dataclass(frozen=True)
class _Backend:
    appliance: Appliance
    name: str

    def servers(self) -> dict[str, _Server]:
        reply = _ask(self.appliance, f"show servers state {self.name}")
        if not reply.startswith("1\n# "):
            raise _rejected(f"backend '{self.name}'", reply)
        rows = csv.DictReader(_table(reply.removeprefix("1\n# ")), delimiter=" ")
        return {row["srv_name"]: _Server(row) for row in rows}

    def sessions(self) -> Counter[str]:
        """The sessions that are in progress or queued, by member."""
        # Asking for one proxy by name could give a frontend of that name.
        rows = csv.DictReader(_table(_ask(self.appliance, "show stat -1 4 -1").removeprefix("# ")))
        ours = (row for row in rows if row.get("pxname") == self.name)
        return Counter({row["svname"]: int(row["scur"] or 0) + int(row["qcur"] or 0) for row in ours})

    def send(self, verb: str, member: str, rest: str = "", *, accept: tuple[str, ...] = ()) -> str:
        """A refusal is only text. A member that has gone is no refusal: reading back finds that out."""
        command = f"{verb} {self.name}/{member} {rest}".strip()
        reply = _ask(self.appliance, command).strip()
        self.appliance.log(f"> {command}\n{reply}".strip())
        if reply and not reply.startswith((_GONE, *accept)):
            raise _rejected(f"`{command}`", reply)
        return reply

    def add(self, member: Member, settings: Mapping[str, str]) -> None:
        rest = member.endpoint
        for key, value in settings.items():
            if value != "false":
                rest += f" {key}" if value == "true" else f" {key} {value}"
        self.send("add server", member.name, rest, accept=("New server registered", "Already exists"))

    def move(self, member: Member) -> None:
        """Deleting it instead would lose the settings that it has from HAProxy's configuration."""
        # Maintenance closes the idle connections to the old address.
        self.send("set server", member.name, "state maint")
        rest = f"addr {_normal_address(member.address)} port {member.port}"
        self.send("set server", member.name, rest, accept=("IP changed", "port changed", "no need to change"))

    def admit(self, names: Collection[str], *, must_pass: bool) -> None:
        """HAProxy takes a server for healthy until it is checked, so one with a check waits in drain."""
        checked = {name: each for name, each in self.servers().items() if name in names and each.has_check}
        for name, server in checked.items():
            self.send("enable health", name)
            self.send("set server", name, "state drain")
            # Its last result is from before the maintenance, perhaps from another address.
            if server.state == "maint" and server.check_result >= _PASSED:
                self.send("set server", name, "health down")

        def is_checked(server: _Server) -> bool:
            if server.check_result >= _PASSED and server.is_up:
                return True
            return not must_pass and server.check_result == _FAILED and not server.is_up

        self.appliance.wait_until(
            lambda: all(is_checked(server) for name, server in self.servers().items() if name in checked),
            f"the health check of {', '.join(checked)}",
        )
        for name in names:
            self.send("set server", name, "state ready")

    def drain(self, names: Collection[str], seconds: float) -> None:
        """Wait up to `seconds` for their sessions to end, cut the rest, and leave them in maintenance."""
        if not names:
            return
        for name, server in self.servers().items():
            # Draining would wake one that is in maintenance.
            if name in names and server.state == "ready":
                self.send("set server", name, "state drain")
        end = time.monotonic() + seconds
        busy: dict[str, int] = {}

        def is_over() -> bool:
            nonlocal busy
            busy = {name: count for name, count in self.sessions().items() if count and name in names}
            return not busy or time.monotonic() >= end

        what = f"the sessions of {', '.join(names)} to end"
        self.appliance.wait_until(is_over, what)
        for name in names:
            self.send("set server", name, "state maint")
        # A client with a cookie can still have got in.
        self.appliance.wait_until(is_over, what)
        for name in busy:
            self.send("shutdown sessions server", name)
        if busy:
            self.appliance.note(f"cut the sessions that outlasted the drain: {sum(busy.values())}")

    def delete(self, name: str) -> None:
        def is_deleted() -> bool:
            reply = self.send("del server", name, accept=("Server deleted", "Server still has connections"))
            return not reply.startswith("Server still")

        self.appliance.wait_until(is_deleted, f"HAProxy to close its connections to {name}")


def _rejected(what: str, reply: str) -> Failure:
    words = reply.strip().partition("\n")[0][:120]
    if words.startswith("Permission denied"):
        words += "; the socket needs 'level admin'"
    return Failure(Kind.REJECTED, f"{what}: {words}")


class _OnBackend(Operation, frozen=True, kw_only=True):
    idempotent = True

    backend: str

    def check(self) -> None:
        _check_name("a backend's name", self.backend)


class _Changing(_OnBackend, frozen=True, kw_only=True):
    # Whether a new member that fails its check holds the step up.
    must_pass_check: ClassVar[bool] = False

    drain: Duration = 60

    def change(self, found: Mapping[str, _Server]) -> _Change:
        raise NotImplementedError

    def preview(self, appliance: Appliance) -> list[str]:
        return self.change(_Backend(appliance, self.backend).servers()).lines()

    def perform(self, appliance: Appliance) -> Reply:
        backend = _Backend(appliance, self.backend)
        found = backend.servers()
        change = self.change(found)
        if not change.lines():
            return Reply(_listing(backend, found), changed=False)

        # New members come first, so that the pool is never smaller than it must be.
        known = [each for each in change.joining if each.name in found]
        moving = [each for each in known if found[each.name].endpoint != each.endpoint]
        arriving = [each for each in change.joining if each not in moving]
        for member in arriving:
            if member.name not in found:
                backend.add(member, change.settings)
        if arriving:
            backend.admit([each.name for each in arriving], must_pass=self.must_pass_check)
        for member in moving:
            backend.drain([member.name], self.drain)
            backend.move(member)
            backend.admit([member.name], must_pass=self.must_pass_check)
        backend.drain(change.leaving, self.drain)
        for name in change.leaving:
            backend.delete(name)

        found = backend.servers()
        # A member that has joined meanwhile, by a job of its own, is no failure of this one.
        unmet = [each.name for each in self.change(found).joining]
        unmet += [name for name in change.leaving if name in found]
        if unmet:
            # It restarted, or another job undid this one's work. The step is taken again.
            raise Failure(Kind.BUSY, f"HAProxy does not show what it was told about {', '.join(unmet)}")
        return Reply(_listing(backend, found), changed=True)


def _not_serving(members: Collection[Member], found: Mapping[str, _Server]) -> list[Member]:
    serving = {name: server.endpoint for name, server in found.items() if server.state == "ready"}
    return [each for each in members if serving.get(each.name) != each.endpoint]


def _listing(backend: _Backend, found: Mapping[str, _Server]) -> str:
    """JSON, with a line for each member, so that a regular expression can read it too."""
    sessions = backend.sessions()
    members = (
        {
            "name": name,
            "address": server.address,
            "port": server.port,
            "state": server.state,
            "up": server.is_up,
            "sessions": sessions[name],
        }
        for name, server in sorted(found.items())
    )
    return "[" + ",\n".join(map(json.dumps, members)) + "]"


class AddMember(_Changing, frozen=True, kw_only=True):
    """Put a member in service at this address, once it passes its health check if it has one."""

    must_pass_check: ClassVar[bool] = True

    name: str
    address: str
    port: int
    settings: dict[str, str] = {}

    @property
    def member(self) -> Member:
        return Member(name=self.name, address=self.address, port=self.port)

    def check(self) -> None:
        super().check()
        self.member.check()
        _check_settings(self.settings)

    def change(self, found: Mapping[str, _Server]) -> _Change:
        return _Change(found, joining=_not_serving([self.member], found), settings=self.settings)


class RemoveMember(_Changing, frozen=True, kw_only=True):
    """Send a member no more requests, wait for those that it has, and delete it."""

    name: str
    address: str | None = None
    port: int | None = None

    def check(self) -> None:
        super().check()
        _check_name("a member's name", self.name)
        if self.address is not None:
            _normal_address(self.address)
        if self.port is not None:
            _check_port(self.port)

    def change(self, found: Mapping[str, _Server]) -> _Change:
        if (server := found.get(self.name)) is None:
            return _Change(found)
        address = server.address if self.address is None else _normal_address(self.address)
        is_same = _endpoint(address, self.port or server.port) == server.endpoint
        return _Change(found, leaving=[self.name] if is_same else [])

    def perform(self, appliance: Appliance) -> Reply:
        reply = super().perform(appliance)
        if any(member["name"] == self.name for member in json.loads(reply.text)):
            appliance.note(f"{self.name} is at another address now, so it stays")
        return reply


class SetMembers(_Changing, frozen=True, kw_only=True):
    """Make these the backend's only members."""

    members: tuple[Member, ...]
    settings: dict[str, str] = {}

    def check(self) -> None:
        super().check()
        for member in self.members:
            member.check()
        for name, count in Counter(member.name for member in self.members).items():
            if count > 1:
                raise Mistake(f"two members have the name '{name}'", name)
        _check_settings(self.settings)

    def change(self, found: Mapping[str, _Server]) -> _Change:
        wanted = {member.name for member in self.members}
        leaving = [name for name in found if name not in wanted]
        return _Change(found, _not_serving(self.members, found), leaving, self.settings)


class ListMembers(_OnBackend, frozen=True, kw_only=True):
    """Read the backend's members."""

    shorthand = "backend"
    can_read = True
    never_changes = True

    def perform(self, appliance: Appliance) -> Reply:
        backend = _Backend(appliance, self.backend)
        return Reply(_listing(backend, backend.servers()), changed=False)


OPERATIONS = {
    "add_member": AddMember,
    "remove_member": RemoveMember,
    "set_members": SetMembers,
    "list_members": ListMembers,
}
