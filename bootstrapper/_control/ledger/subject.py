"""What a run, or a row of one, is about: which appliances, and which of the things that its job has made."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

# By the job's name for each appliance: its address as it is written, and then those that a name has.
Addresses = dict[str, list[str]]
# Where a job is recorded if none of its addresses is known before it runs.
NOWHERE: Addresses = {"": [""]}


class SecretLogin(Struct, frozen=True, array_like=True):
    appliance: str
    username: str
    # Of the secret that is the password.
    reference: str


class Subject(Struct, frozen=True, omit_defaults=True):
    # The id of the LastRun that it replaces, or else of the one that it makes.
    thing: str = ""
    # For a watch's run, WATCH:ID. The id is empty in the job that sets the whole group.
    member: str = ""
    # The inputs that hold the member's name or address, which a later member may get.
    naming: list[str] = []
    addresses: Addresses = {}
    # Where an earlier attempt has found appliances instead.
    moved: Addresses = {}
    # In the order in which the job uses or sets them.
    logins: list[SecretLogin] = []
    # The ids of the states of `ensure` that are its own.
    states: list[str] = []


class LastRun(Struct, frozen=True, omit_defaults=True):
    """Of one thing that a job has made, such as a VLAN on a switch. It outlasts the run itself."""

    id: str
    job: str
    run: str
    created: float
    started: float
    inputs: dict[str, Any]
    addresses: Addresses
    member: str = ""
    # The inputs of the last run that succeeded.
    previous: dict[str, Any] = {}
    captured: dict[str, Any] = {}
    # A member's own. Another member may have its address by the time that it leaves.
    host_keys: dict[str, str] = {}
    # The job's names for the appliances that have been replaced since.
    forgotten: list[str] = []
    is_deleted: bool = False
    # A DELETE has begun on it, and failed.
    is_leaving: bool = False


def overlap(one: Iterable[str], other: Iterable[str]) -> bool:
    return not set(one).isdisjoint(other)


def agree(one: Addresses, other: Addresses) -> bool:
    """Whether each appliance that both have is the same."""
    return all(overlap(one[name], other[name]) for name in one.keys() & other.keys())
