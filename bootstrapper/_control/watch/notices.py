"""Reads what Auto Scaling sends to a queue: bare, or wrapped by SNS, EventBridge or both."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from bootstrapper._control.watch.source import FINAL, JOIN, LEAVE, GroupEvent

_ACTIONS = {"autoscaling:EC2_INSTANCE_LAUNCHING": JOIN, "autoscaling:EC2_INSTANCE_TERMINATING": LEAVE}
_FIELDS = {
    "LifecycleTransition": "|".join(_ACTIONS),
    "EC2InstanceId": r"i-[0-9a-f]{8,17}",
    "LifecycleHookName": r"[\w/-]{1,255}",
    "LifecycleActionToken": r"[\w-]{36}",
}


class NotOurs(Exception):
    """A message that somebody else may want."""


@dataclass(frozen=True)
class Notice:
    event: GroupEvent
    hook: str
    token: str
    time: float
    # An instance that is launched into a warm pool, or ends there, was never in service.
    concerns_service: bool


def read_notice(body: str, group: str, sent: float) -> Notice | None:
    """None for the group's other news, such as the test that comes with each new hook."""
    said = _unwrap(body)
    if "AutoScalingGroupName" not in said:
        raise NotOurs("it is not from Auto Scaling")
    if said["AutoScalingGroupName"] != group:
        raise NotOurs("it is for another group")
    if "LifecycleTransition" not in said:
        return None
    for key, pattern in _FIELDS.items():
        if not isinstance(said.get(key), str) or not re.fullmatch(pattern, said[key], re.ASCII):
            raise NotOurs(f"its {key} is missing or malformed")
    action, instance, token = (
        _ACTIONS[said["LifecycleTransition"]],
        said["EC2InstanceId"],
        said["LifecycleActionToken"],
    )
    at, to_pool = _time(said.get("Time"), sent), said.get("Destination") == "WarmPool"
    # The token lets its holder answer the hook, so it stays out of the ledger.
    event_id = f"{instance}:{action}:{hashlib.sha256(token.encode()).hexdigest()[:16]}"
    event = GroupEvent(event_id, instance, action, FINAL if action == LEAVE and not to_pool else at)
    outside = to_pool if action == JOIN else said.get("Origin") == "WarmPool"
    return Notice(event, said["LifecycleHookName"], token, at, not outside)


def _unwrap(body: str) -> dict[str, Any]:
    said = _object(body)
    if said.get("Type") == "Notification":
        said = _object(said.get("Message"))
    if said.get("source") == "aws.autoscaling" and isinstance(said.get("detail"), dict):
        return {"Time": said.get("time"), **said["detail"]}
    return said


def _object(text: Any) -> dict[str, Any]:
    with suppress(TypeError, ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}


def _time(text: Any, otherwise: float) -> float:
    try:
        at = datetime.fromisoformat(text)
        return max(1.0, at.replace(tzinfo=at.tzinfo or UTC).timestamp())
    except (TypeError, ValueError, OverflowError):
        return otherwise
