"""The members of HAProxy's backends, by its runtime API."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import ClassVar

from bootstrapper.driver import Appliance, Duration, Mistake, Model, Operation, Reply, Style, Switch

from .backend import Backend
from .change import Change, Wanted
from .members import Member, check_name, check_port, normal_address, stated_settings
from .runtime import connect, until_uninterrupted
from .save import Saver
from .server import Server

__all__ = ["OPERATIONS", "Options", "connect"]


class Options(Model, frozen=True, kw_only=True):
    # The file that has the backends, whose `server` lines are then kept. Blank for none.
    config: str = ""


def _listing(servers: Mapping[str, Server]) -> str:
    """JSON, with a line for each member, so that a regular expression can read it too."""
    members = (
        {
            "name": name,
            "address": server.address,
            "port": server.port,
            "state": server.state,
            "up": server.is_up,
            "sessions": server.sessions,
        }
        for name, server in sorted(servers.items())
    )
    return "[" + ",\n".join(map(json.dumps, members)) + "]"


class _OnBackend(Operation, frozen=True, kw_only=True):
    idempotent = True

    backend: str

    def check(self) -> None:
        check_name("a backend's name", self.backend)


class _Changing(_OnBackend, frozen=True, kw_only=True):
    drain: Duration = 60

    def change(self, appliance: Appliance) -> Change:
        raise NotImplementedError

    def remarks(self, servers: Mapping[str, Server]) -> list[str]:
        return []

    def preview(self, appliance: Appliance) -> list[str]:
        return self.change(appliance).preview()

    def perform(self, appliance: Appliance) -> Reply:
        change = self.change(appliance)
        servers = change.perform()
        for text in self.remarks(servers):
            change.note(text)
        if not appliance.options.config:
            appliance.mark_unsaved()
            if change.changed:
                change.note(
                    "this lasts only until HAProxy reloads, since the appliance has no option 'config'"
                )
        return Reply(_listing(servers), changed=change.changed)


class _Joining(_Changing, frozen=True, kw_only=True):
    # They are written down, in HAProxy's file and in its variables.
    styles: ClassVar[dict[str, Style]] = {"settings": "public"}

    settings: dict[str, str] = {}


class AddMember(_Joining, frozen=True, kw_only=True):
    """Put a member in service at this address, once it passes its health check if it has one."""

    concurrent = True

    name: str
    address: str
    port: int

    @property
    def member(self) -> Member:
        return Member(name=self.name, address=self.address, port=self.port)

    def check(self) -> None:
        super().check()
        self.member.check()
        if stated_settings(self.settings).get("weight") == "0":
            raise Mistake("a member with a weight of 0 gets no request", self.settings["weight"])

    def change(self, appliance: Appliance) -> Change:
        wanted = Wanted(members=[self.member], settings=stated_settings(self.settings), must_serve=True)
        return Change(appliance, self.backend, wanted, self.drain)


class RemoveMember(_Changing, frozen=True, kw_only=True):
    """Send a member no more requests, wait for those that it has, and delete it."""

    concurrent = True

    name: str
    address: str | None = None
    port: int | None = None

    def check(self) -> None:
        super().check()
        check_name("a member's name", self.name)
        if self.address is not None:
            normal_address(self.address)
        if self.port is not None:
            check_port(self.port)

    def is_meant(self, name: str, endpoint: str | None) -> bool:
        address, _, port = (endpoint or "").rpartition(":")
        has_address = self.address is None or address.strip("[]") == normal_address(self.address)
        has_port = self.port is None or port == str(self.port)
        return name == self.name and has_address and has_port

    def change(self, appliance: Appliance) -> Change:
        return Change(appliance, self.backend, Wanted(must_leave=self.is_meant), self.drain)

    def remarks(self, servers: Mapping[str, Server]) -> list[str]:
        return [f"{self.name} is at another address now, so it stays"] if self.name in servers else []


class SetMembers(_Joining, frozen=True, kw_only=True):
    """Make these the backend's only members."""

    members: tuple[Member, ...]
    allow_empty: bool = False

    def check(self) -> None:
        super().check()
        for member in self.members:
            member.check()
        for name, count in Counter(member.name for member in self.members).items():
            if count > 1:
                raise Mistake(f"two members have the name '{name}'", name)
        if stated_settings(self.settings).get("weight") == "0" and not self.allow_empty:
            raise Mistake("with a weight of 0 no member gets a request; that needs 'allow_empty: true'")

    def change(self, appliance: Appliance) -> Change:
        listed = {member.name for member in self.members}
        wanted = Wanted(
            members=self.members,
            settings=stated_settings(self.settings),
            must_leave=lambda name, _: name not in listed,
            keeps_last=not self.allow_empty,
        )
        return Change(appliance, self.backend, wanted, self.drain)


class ListMembers(_OnBackend, frozen=True, kw_only=True):
    """Read the backend's members."""

    shorthand = "backend"
    can_read = True
    never_changes = True
    concurrent = True

    def perform(self, appliance: Appliance) -> Reply:
        servers = until_uninterrupted(appliance, lambda: Backend(appliance, self.backend).servers())
        return Reply(_listing(servers), changed=False)


class Save(Switch, frozen=True, kw_only=True):
    """Make HAProxy's file hold the members that its backends have now."""

    idempotent = True
    saves = True

    def preview(self, appliance: Appliance) -> list[str]:
        saver = Saver(appliance)
        return until_uninterrupted(appliance, saver.differences)

    def perform(self, appliance: Appliance) -> Reply:
        saver = Saver(appliance)
        until_uninterrupted(appliance, saver.save)
        appliance.mark_saved()
        return Reply(changed=saver.changed)


OPERATIONS = {
    "add_member": AddMember,
    "remove_member": RemoveMember,
    "set_members": SetMembers,
    "list_members": ListMembers,
    "save": Save,
}
