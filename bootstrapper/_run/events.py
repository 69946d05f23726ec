"""What a worker reports. The events of an attempt, in order, are its record; they are stored as they are."""

import re
from enum import StrEnum
from typing import Any

from msgspec import Struct

from bootstrapper._errors import Failure

MAX_REASON = 255


class Status(StrEnum):
    NOT_RUN = "not_run"
    RUNNING = "running"
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"
    OUTCOME_UNKNOWN = "outcome_unknown"


class _Event(Struct, frozen=True, omit_defaults=True, tag_field="event", tag=str.lower):
    pass


class StepName(Struct, frozen=True):
    # Its place among the steps of the action. The items of a `for_each` share one.
    index: int
    name: str
    appliance: str
    # What a later attempt knows it by.
    key: str = ""


def identity_of(key: str) -> str:
    """The part of a key that stays the same when the step's text or inputs are corrected."""
    return key.partition("/")[0]


class Planned(_Event, frozen=True):
    steps: list[StepName]


class Note(_Event, frozen=True):
    text: str


class HostKeySeen(_Event, frozen=True):
    address: str
    fingerprint: str


class StepStarted(_Event, frozen=True):
    """Stored before anything of the step is sent."""

    step: StepName


class StepEnded(_Event, frozen=True):
    step: StepName
    status: Status
    seconds: float = 0
    note: str = ""
    captured: dict[str, Any] = {}
    log: str = ""
    # The lines that are in force, of a step that did not end well.
    applied: list[str] = []


class SecretCaptured(_Event, frozen=True):
    """`sealed` is for the control side to put in its store. It is not kept in the record."""

    name: str
    sealed: str = ""


class SecretRotated(_Event, frozen=True):
    name: str


class Finished(_Event, frozen=True):
    error: str | None = None
    reason: str = ""
    outputs: dict[str, Any] = {}


Event = Planned | Note | HostKeySeen | StepStarted | StepEnded | SecretCaptured | SecretRotated | Finished


def failed(failure: Failure) -> Finished:
    return Finished(failure.kind.value, one_sentence(str(failure)))


def one_sentence(reason: str) -> str:
    """Fit Heat's limit, at the cost of the quoted line before the device's own words. Redact first."""
    reason = " ".join(
        re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", reason[:1_000_000].encode(errors="replace").decode()).split()
    )
    if len(reason) > MAX_REASON:
        reason = re.sub(r"`([^`]{60})[^`]{4,}`", r"`\1...`", reason)
    return reason if len(reason) <= MAX_REASON else reason[: MAX_REASON - 3] + "..."
