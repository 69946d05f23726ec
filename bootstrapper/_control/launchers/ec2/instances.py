"""Worker instances in EC2, which are known by the tags and the client token of the call that made them."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

from bootstrapper._control.clouds.aws import Account, Refused, attempting, patiently, tags_of
from bootstrapper._control.launchers.base import seconds_left
from bootstrapper._shared.errors import Failure, Passing
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS

TAG = "bootstrapper:worker"
# How long the worker may live, from its launch.
LIFETIME = "bootstrapper:seconds"


class Instance:
    def __init__(self, listed: dict[str, Any], now: datetime | None) -> None:
        self.id: str = listed["InstanceId"]
        self.worker: str = listed["ClientToken"].rpartition("-")[0]
        self.state: str = listed["State"]["Name"]
        self.is_terminating = self.state in ("shutting-down", "terminated")
        # Such as "Server.InsufficientInstanceCapacity: ...".
        self.reason: str = listed.get("StateReason", {}).get("Message", "")
        age = (now - listed["LaunchTime"]).total_seconds() if now else 0
        self.is_expired = age > int(tags_of(listed)[LIFETIME]) + WATCHDOG_SECONDS


def token_of(attempt: Attempt) -> str:
    """A worker's name is not enough: the same request id gives the same name in another ledger."""
    return f"{attempt.worker}-{hashlib.sha256(attempt.public_key).hexdigest()[:16]}"


def run(account: Account, attempt: Attempt, fields: dict[str, Any], user_data: bytes) -> str:
    """The instance's id. The token makes a repeated call launch no second one."""
    tags = {"Name": attempt.worker, TAG: token_of(attempt), LIFETIME: str(seconds_left(attempt))}
    pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
    metadata = {"HttpEndpoint": "enabled", "HttpTokens": "required", "HttpPutResponseHopLimit": 1}
    request = fields | {
        "MinCount": 1,
        "MaxCount": 1,
        "ClientToken": token_of(attempt),
        "UserData": user_data,
        "InstanceInitiatedShutdownBehavior": "terminate",
        "MetadataOptions": metadata,
        "TagSpecifications": [{"ResourceType": kind, "Tags": pairs} for kind in ("instance", "volume")],
    }
    reply = patiently("launch the worker", lambda: account.client("ec2").run_instances(**request))
    return str(reply["Instances"][0]["InstanceId"])


def workers(account: Account, attempt: Attempt | None = None) -> Iterator[Instance]:
    """One that is new may be missing, and one that is terminated is listed for about an hour."""
    tagged = {"Name": "tag-key", "Values": [TAG]}
    if attempt:
        tagged = {"Name": f"tag:{TAG}", "Values": [token_of(attempt)]}
    with attempting("list the workers"):
        paginator = account.client("ec2").get_paginator("describe_instances")
        pages = list(paginator.paginate(Filters=[tagged], PaginationConfig={"PageSize": 1000}))
    for page in pages:
        # By the cloud's clock, since ours may be ahead, and would then condemn a live worker.
        date = page["ResponseMetadata"]["HTTPHeaders"].get("date")
        now = parsedate_to_datetime(date) if date else None
        for reservation in page.get("Reservations", []):
            yield from (Instance(each, now) for each in reservation["Instances"] if _is_ours(each))


def terminate(account: Account, instance_id: str) -> None:
    try:
        with attempting(f"terminate {instance_id}"):
            # The image ignores the power button, and EC2 would wait minutes for it.
            account.client("ec2").terminate_instances(InstanceIds=[instance_id], SkipOsShutdown=True)
    except Refused as refusal:
        if refusal.code == "InvalidInstanceID.NotFound":  # Not all of EC2 has heard of it yet.
            raise Passing(refusal.kind, refusal.reason) from None
        raise


def console(account: Account, instance_id: str) -> str:
    # Only Nitro instances have the latest lines.
    for latest in (True, False):
        with suppress(Failure), attempting("read the worker's console"):
            reply = account.client("ec2").get_console_output(InstanceId=instance_id, Latest=latest)
            return str(reply.get("Output", ""))
    return ""


def _is_ours(instance: dict[str, Any]) -> bool:
    """Tags can be copied to another instance, and the token cannot."""
    tags = tags_of(instance)
    token = re.fullmatch(r"bootstrapper-[\w-]+-[0-9a-f]{16}", instance.get("ClientToken", ""))
    return bool(token and token[0] == tags.get(TAG) and re.fullmatch("[0-9]{1,9}", tags.get(LIFETIME, "")))
