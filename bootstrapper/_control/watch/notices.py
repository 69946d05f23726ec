"""Reads what Auto Scaling sends to a queue: bare, or wrapped by SNS, EventBridge or both."""

import hashlib
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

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


class Notice(NamedTuple):
    event: GroupEvent
    hook: str
    token: str
    time: float
    # An instance that is launched into a warm pool, or ends there, was never in service.
    concerns_service: bool


def read_notice(body: str, group: str, sent: float) -> Notice | None:
    """None for the group's other messages, such as the test that comes with each new hook."""
    fields = _unwrap(body)
    if "AutoScalingGroupName" not in fields:
        raise NotOurs("it is not from Auto Scaling")
    if fields["AutoScalingGroupName"] != group:
        raise NotOurs("it is for another group")
    if "LifecycleTransition" not in fields:
        return None
    for key, pattern in _FIELDS.items():
        if not isinstance(fields.get(key), str) or not re.fullmatch(pattern, fields[key], re.ASCII):
            raise NotOurs(f"its {key} is missing or malformed")
    action = _ACTIONS[fields["LifecycleTransition"]]
    instance, token = fields["EC2InstanceId"], fields["LifecycleActionToken"]
    at = _time(fields.get("Time"), sent)
    destination = fields.get("Destination")
    is_new_disk = fields.get("Action") == "ReplaceRootVolume"
    # The token lets its holder answer the hook, so it stays out of the ledger.
    event_id = f"{instance}:{action}:{hashlib.sha256(token.encode()).hexdigest()[:16]}"
    if action == JOIN:
        # It follows its leave, even within the second to which EventBridge rounds.
        rank = at + 0.0001 if is_new_disk else at
        event = GroupEvent(event_id, instance, JOIN, rank, is_rebuilt=is_new_disk)
        return Notice(event, fields["LifecycleHookName"], token, at, destination != "WarmPool")
    comes_back = is_new_disk or destination in ("WarmPool", "AutoScalingGroup")
    event = GroupEvent(event_id, instance, LEAVE, at if comes_back else FINAL)
    return Notice(event, fields["LifecycleHookName"], token, at, fields.get("Origin") != "WarmPool")


def _unwrap(body: str) -> dict[str, Any]:
    fields = _object(body)
    if fields.get("Type") == "Notification":
        fields = _object(fields.get("Message"))
    if fields.get("source") == "aws.autoscaling" and isinstance(fields.get("detail"), dict):
        return {"Time": fields.get("time"), **fields["detail"]}
    return fields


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
