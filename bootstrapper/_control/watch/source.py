"""What the loop needs of a cloud: a group's events, and its members."""

import sys
from typing import Protocol

from msgspec import Struct

from bootstrapper._shared.job.values import Action

JOIN, LEAVE = Action.CREATE, Action.DELETE
# The rank of a leave that nothing can follow, because the member's id is never used again.
FINAL = sys.float_info.max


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
    is_rebuilt: bool = False  # a join with a new disk, to which an earlier join has done nothing


class GroupSnapshot(Struct, frozen=True):
    stable: list[Member]
    # Those that are joining, leaving, standing by or being changed. Their events say what becomes of them.
    in_transit: frozenset[str]

    @property
    def present(self) -> frozenset[str]:
        return self.in_transit.union(member.id for member in self.stable)


class EventSource(Protocol):
    """A failure that waiting may cure is a `Passing` one."""

    # When `pending` last had an answer from the cloud.
    heard: float | None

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
