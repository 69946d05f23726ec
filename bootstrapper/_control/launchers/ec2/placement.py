"""What a worker's instance is made of, and where its mailbox is."""

import os
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from bootstrapper._control.clouds.aws import Account, attempting
from bootstrapper._shared.errors import Failure, Kind, Mistake

DEFAULT_IMAGE = "bootstrapper-worker"
DEFAULT_TYPE = "t3.micro"

_SETTING = "ec2"


class InstancePlacement(msgspec.Struct, frozen=True, omit_defaults=True):
    region: str
    bucket: str
    image: str
    instance_type: str
    # None leaves the choice to the default VPC.
    subnet: str | None = None
    security_groups: tuple[str, ...] = ()
    profile: str | None = None

    @classmethod
    def stored_in(cls, settings: Mapping[str, str]) -> "InstancePlacement":
        return msgspec.json.decode(settings[_SETTING], type=cls)

    def setting(self) -> dict[str, str]:
        return {_SETTING: msgspec.json.encode(self).decode()}


def check_options(bucket: str, subnets: tuple[str, ...], security_groups: tuple[str, ...]) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", bucket):
        raise Mistake(f"--bucket takes the name of an S3 bucket, not {bucket!r}")
    if len(subnets) > 1:
        raise Mistake("a worker on ec2 has one --network")
    for option, prefix, given in (
        ("--network", "subnet", subnets),
        ("--security-group", "sg", security_groups),
    ):
        for text in given:
            if not re.fullmatch(f"{prefix}-[0-9a-f]+", text):
                raise Mistake(f"on ec2, {option} takes an id such as {prefix}-0a1b2c3d, not {text!r}")


def profile_in_use() -> str | None:
    """Keys in the environment come before AWS_PROFILE, but not before a profile that is asked for."""
    return None if os.environ.get("AWS_ACCESS_KEY_ID") else os.environ.get("AWS_PROFILE") or None


def instance_fields(account: Account, placement: InstancePlacement) -> dict[str, Any]:
    image = find_image(account, placement.image)
    fields: dict[str, Any] = {
        "ImageId": image["ImageId"],
        "InstanceType": placement.instance_type,
        # An image may say that its disks outlive the instance.
        "BlockDeviceMappings": [
            {
                "DeviceName": disk["DeviceName"],
                "Ebs": {"DeleteOnTermination": True, "VolumeSize": ebs["VolumeSize"]},
            }
            for disk in image.get("BlockDeviceMappings", [])
            if (ebs := disk.get("Ebs")) and not ebs.get("DeleteOnTermination")
        ],
    }
    if placement.subnet:
        fields["SubnetId"] = placement.subnet
    if placement.security_groups:
        fields["SecurityGroupIds"] = list(placement.security_groups)
    return fields


def find_image(account: Account, name: str) -> Any:
    """A name is looked for in this account alone: anyone can publish an image of any name."""
    query: dict[str, Any] = {"Owners": ["self"], "Filters": [{"Name": "name", "Values": [name]}]}
    if re.fullmatch("ami-[0-9a-f]+", name):
        query = {"ImageIds": [name]}
    with attempting(f"look for image {name!r}"):
        images = account.client("ec2").describe_images(**query)["Images"]
    for image in images:
        if name in (image["ImageId"], image.get("Name")):
            return image
    raise Failure(
        Kind.LAUNCH_FAILED,
        f"the account has no image {name!r} in {account.region}; register the worker image, or give --image",
    )
