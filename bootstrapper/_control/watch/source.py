"""What the loop needs of a cloud: a group's events, and its members."""

import sys
from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from bootstrapper._shared.job.values import Action

JOIN, LEAVE = Action.CREATE, Action.DELETE
# The rank of a leave that nothing can follow, because the member's id is never used again.
FINAL = sys.float_info.max

Notify = Callable[[str], None]


class Member(Struct, frozen=True):
    """The facts that a watch file's templates read. They are stored, so none may be a secret."""

    id: str
    name: str
    address: str = ""
    addresses: list[str] = []
    tags: dict[str, str] = {}


class GroupEvent(Struct, frozen=True):
    id: str  # the same in every repeat
    member: str
    action: Action
    rank: float  # above zero, and higher for the later of one member's events


class GroupSnapshot(Struct, frozen=True):
    stable: list[Member]
    # Those that are joining, leaving or being changed. Their events say what becomes of them.
    in_transit: frozenset[str]


class EventSource(Protocol):
    def pending(self, timeout: float) -> list[GroupEvent]:
        """Every event that is not finished. It waits at most `timeout` seconds for a new one."""

    def describe(self, event: GroupEvent) -> Member | None:
        """None if the member is gone."""

    def finish(self, event: GroupEvent, *, go_on: bool) -> None:
        """Answer the cloud. One that cannot be told to stop goes on offering the event."""

    def snapshot(self) -> GroupSnapshot:
        """The members. It raises if the group cannot be seen, which must never pass for an empty one."""

    def close(self) -> None:
        """Hand back the events that are not finished."""
