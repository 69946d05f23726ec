"""EC2 Auto Scaling's lifecycle hooks as events, from an SQS queue."""

import logging
import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bootstrapper._control.clouds.aws import Account, Refused, attempting, tags_of
from bootstrapper._control.watch.config import AutoScaling
from bootstrapper._control.watch.notices import Notice, NotOurs, read_notice
from bootstrapper._control.watch.source import LEAVE, GroupEvent, GroupSnapshot, Member
from bootstrapper._shared.errors import Failure, Kind, Passing

log = logging.getLogger(__name__)

_BATCH = 10
_MOST_AT_ONCE = 100
# A message stays hidden this long past its next heartbeat. A killed watch's successor gets it no sooner.
_HIDDEN_MARGIN_SECONDS = 5
_LONGEST_HIDING = 12 * 3600
# EC2's listings are eventually consistent.
_LISTING_LAG_SECONDS = 300
_FILTER_VALUES = 200
_OUT = ("Terminated", "Terminating:Retained", "Detached", "Warmed:")
# An operator may stop such an instance, and it stays in the group.
_STANDING_BY = ("EnteringStandby", "Standby")
_ALIVE = ("pending", "running")
_ENDED = ("shutting-down", "terminated")


@dataclass
class _InFlight:
    notice: Notice
    receipts: dict[str, str] = field(default_factory=dict)  # by message id, for a notice may come twice
    next_heartbeat: float = 0.0
    is_awaited: bool = True


class LifecycleHooks:
    def __init__(self, settings: AutoScaling) -> None:
        self._settings = settings
        self.heard: float | None = None
        self._client = Account().client
        self._hidden_seconds = min(math.ceil(settings.heartbeat + _HIDDEN_MARGIN_SECONDS), _LONGEST_HIDING)
        self._url = settings.queue if "://" in settings.queue else None
        self._in_flight: dict[str, _InFlight] = {}
        self._reported: deque[str] = deque(maxlen=1000)

    def pending(self, timeout: float) -> list[GroupEvent]:
        for _ in range(_MOST_AT_ONCE // _BATCH):
            timeout = min(timeout, self._send_heartbeats())
            messages = self._sqs(
                "receive_message",
                "read the queue",
                MaxNumberOfMessages=_BATCH,
                # Without a wait, SQS asks only some of its servers, and may miss a message.
                WaitTimeSeconds=max(1, int(timeout)),
                VisibilityTimeout=self._hidden_seconds,
                AttributeNames=["SentTimestamp"],
            ).get("Messages", [])
            self.heard = time.time()
            for message in messages:
                self._receive(message)
            if not messages:
                break
            timeout = 0
        return [entry.notice.event for entry in self._in_flight.values()]

    def _receive(self, message: dict[str, Any]) -> None:
        name, receipt = message["MessageId"], message["ReceiptHandle"]
        sent = int(message["Attributes"]["SentTimestamp"]) / 1000
        try:
            notice = read_notice(message["Body"], self._settings.group, sent)
        except NotOurs as why:
            if name not in self._reported:
                self._reported.append(name)
                log.warning("message %s is left in the queue: %s", name, why)
            return
        if notice and notice.concerns_service:
            self._in_flight.setdefault(notice.event.id, _InFlight(notice)).receipts[name] = receipt
            return
        try:
            if notice:
                self._answer(notice, "complete_lifecycle_action", LifecycleActionResult="CONTINUE")
            self._delete(receipt)
        except Failure as failure:  # It will come again.
            log.error("message %s: %s", name, failure)

    def _send_heartbeats(self) -> float:
        """Those that are due. Returns the seconds until the next."""
        for entry in self._in_flight.values():
            if time.monotonic() >= entry.next_heartbeat:
                self._send_heartbeat(entry)
        times = [entry.next_heartbeat - time.monotonic() for entry in self._in_flight.values()]
        return min(times, default=self._settings.heartbeat)

    def _send_heartbeat(self, entry: _InFlight) -> None:
        try:
            self._hide(entry, self._hidden_seconds)
        except Failure as failure:
            log.error("%s: %s", entry.notice.event.member, failure)
        try:
            if entry.is_awaited:
                entry.is_awaited = self._answer(entry.notice, "record_lifecycle_action_heartbeat")
        except Failure as failure:
            log.error("%s: %s", entry.notice.event.member, failure)
        entry.next_heartbeat = time.monotonic() + self._settings.heartbeat

    def describe(self, event: GroupEvent) -> Member | None:
        found = self._instances([event.member])
        if event.member in found and _state(found[event.member]) in _ALIVE:
            return _member(found[event.member])
        if event.action == LEAVE:
            return Member(event.member, event.member)
        age = time.time() - self._in_flight[event.id].notice.time
        if event.member not in found and age < _LISTING_LAG_SECONDS:
            raise Passing(Kind.LAUNCH_FAILED, "EC2 does not list the instance yet")
        return None

    def finish(self, event: GroupEvent, *, go_on: bool) -> None:
        if not (entry := self._in_flight.get(event.id)):
            return
        result = "CONTINUE" if go_on else "ABANDON"
        was_awaited = self._answer(entry.notice, "complete_lifecycle_action", LifecycleActionResult=result)
        if was_awaited and not go_on:
            fields = {"member": event.member, "action": event.action.value}
            log.warning("%s: answered ABANDON, so Auto Scaling terminates it", event.member, extra=fields)
        del self._in_flight[event.id]
        for receipt in entry.receipts.values():
            self._delete(receipt)

    def snapshot(self) -> GroupSnapshot:
        name = self._settings.group
        with attempting("list the group"):
            found = self._client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[name])
        if not found["AutoScalingGroups"]:
            raise Passing(Kind.LAUNCH_FAILED, f"there is no Auto Scaling group {name!r}")
        listed = found["AutoScalingGroups"][0].get("Instances", [])
        states = {each["InstanceId"]: each["LifecycleState"] for each in listed}
        in_group = [each for each, state in states.items() if not state.startswith(_OUT)]
        instances = self._instances(in_group)
        stable, in_transit = [], set()
        for member in in_group:
            state = _state(instances[member]) if member in instances else None
            if state in _ALIVE and states[member] == "InService":
                stable.append(_member(instances[member]))
            # The group goes on listing a reclaimed spot instance until its next health check.
            elif state in (None, *_ALIVE) or (states[member] in _STANDING_BY and state not in _ENDED):
                in_transit.add(member)
        return GroupSnapshot(stable, frozenset(in_transit))

    def close(self) -> None:
        for entry in self._in_flight.values():
            with suppress(Failure):  # The message shows itself again in any case.
                self._hide(entry, 0)

    def _instances(self, ids: list[str]) -> dict[str, dict[str, Any]]:
        """A filter passes over an unknown id, where InstanceIds would fail."""
        instances = []
        with attempting("describe the members"):
            listing = self._client("ec2").get_paginator("describe_instances")
            for start in range(0, len(ids), _FILTER_VALUES):
                chosen = [{"Name": "instance-id", "Values": ids[start : start + _FILTER_VALUES]}]
                instances += listing.paginate(Filters=chosen).search("Reservations[].Instances[]")
        return {instance["InstanceId"]: instance for instance in instances}

    def _answer(self, notice: Notice, operation: str, **more: str) -> bool:
        """Whether Auto Scaling was still waiting for an answer."""
        hook = {"AutoScalingGroupName": self._settings.group, "LifecycleHookName": notice.hook}
        action = {"LifecycleActionToken": notice.token, "InstanceId": notice.event.member}
        try:
            with attempting(operation.replace("_", " ")):
                getattr(self._client("autoscaling"), operation)(**hook, **action, **more)
        except Failure as failure:
            # It has been answered or has timed out, or its hook or group is gone. All have this one code.
            if isinstance(failure, Refused) and failure.code == "ValidationError":
                return False
            failure.reason = failure.reason.replace(notice.token, "...")
            raise
        return True

    def _hide(self, entry: _InFlight, seconds: int) -> None:
        for receipt in entry.receipts.values():
            arguments = {"ReceiptHandle": receipt, "VisibilityTimeout": seconds}
            self._sqs("change_message_visibility", "keep a message", **arguments)

    def _delete(self, receipt: str) -> None:
        self._sqs("delete_message", "delete a message", ReceiptHandle=receipt)

    def _sqs(self, operation: str, purpose: str, **arguments: Any) -> Any:
        with attempting(purpose):
            sqs = self._client("sqs")
            self._url = self._url or sqs.get_queue_url(QueueName=self._settings.queue)["QueueUrl"]
            return getattr(sqs, operation)(QueueUrl=self._url, **arguments)


def _state(instance: dict[str, Any]) -> str:
    return str(instance["State"]["Name"])


def _member(instance: dict[str, Any]) -> Member:
    keys = ("PrivateIpAddress", "Ipv6Address", "PublicIpAddress")
    addresses = [instance[key] for key in keys if instance.get(key)]
    tags = tags_of(instance)
    # The Name tag is the same for a whole group.
    return Member(instance["InstanceId"], instance["InstanceId"], next(iter(addresses), ""), addresses, tags)
