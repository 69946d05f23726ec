"""Worker instances in EC2, which are known by the tags and the client token of the call that made them."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

from bootstrapper._control.clouds.aws import Account, Refused, attempting
from bootstrapper._control.launchers.base import seconds_left
from bootstrapper._shared.errors import Failure, Passing
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS

TAG = "bootstrapper:worker"
# How long the worker may live, from its launch.
LIFETIME = "bootstrapper:seconds"


@dataclass(frozen=True)
class Instance:
    id: str
    worker: str
    state: str
    # Such as "Server.InsufficientInstanceCapacity: ...".
    reason: str
    is_expired: bool

    @property
    def is_terminating(self) -> bool:
        return self.state in ("shutting-down", "terminated")


def token_of(attempt: Attempt) -> str:
    """A worker's name is not enough: the same request id gives the same name in another ledger."""
    return f"{attempt.worker}-{hashlib.sha256(attempt.public_key).hexdigest()[:16]}"


def run(account: Account, attempt: Attempt, fields: dict[str, Any], user_data: bytes) -> str:
    """The instance's id. The token makes a repeated call launch no second one."""
    tags = {"Name": attempt.worker, TAG: token_of(attempt), LIFETIME: str(seconds_left(attempt))}
    pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
    metadata = {"HttpEndpoint": "enabled", "HttpTokens": "required", "HttpPutResponseHopLimit": 1}
    with attempting("launch the worker"):
        reply = account.client("ec2").run_instances(
            **fields,
            MinCount=1,
            MaxCount=1,
            ClientToken=token_of(attempt),
            UserData=user_data,
            InstanceInitiatedShutdownBehavior="terminate",
            MetadataOptions=metadata,
            TagSpecifications=[{"ResourceType": kind, "Tags": pairs} for kind in ("instance", "volume")],
        )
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
            for instance in reservation["Instances"]:
                if worker := _as_worker(instance, now):
                    yield worker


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


def _as_worker(instance: dict[str, Any], now: datetime | None) -> Instance | None:
    """None for an instance that is not ours. Tags can be copied to another instance, and the token cannot."""
    tags = {tag["Key"]: tag.get("Value", "") for tag in instance.get("Tags", [])}
    token = re.fullmatch(r"(bootstrapper-[\w-]+)-[0-9a-f]{16}", instance.get("ClientToken", ""))
    if not (token and token[0] == tags.get(TAG) and re.fullmatch("[0-9]{1,9}", tags.get(LIFETIME, ""))):
        return None
    age = (now - instance["LaunchTime"]).total_seconds() if now else 0
    return Instance(
        id=instance["InstanceId"],
        worker=token[1],
        state=instance["State"]["Name"],
        reason=instance.get("StateReason", {}).get("Message", ""),
        is_expired=age > int(tags[LIFETIME]) + WATCHDOG_SECONDS,
    )
