"""What a worker's instance is made of, and the bucket of its exchange."""

import re
from typing import Any

import msgspec

from bootstrapper._control.clouds.aws import Account, patiently
from bootstrapper._control.launchers.base import Settings
from bootstrapper._shared.errors import Failure, Kind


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
    def stored_in(cls, settings: Settings) -> "InstancePlacement":
        return msgspec.json.decode(settings["ec2"], type=cls)


def instance_fields(account: Account, placement: InstancePlacement) -> dict[str, Any]:
    image = find_image(account, placement.image)
    fields = {"ImageId": image["ImageId"], "InstanceType": placement.instance_type, "BlockDeviceMappings": []}
    for disk in image.get("BlockDeviceMappings", []):
        # An image may say that its disks outlive the instance.
        if disk.get("Ebs") and not disk["Ebs"].get("DeleteOnTermination"):
            volume = {"DeleteOnTermination": True, "VolumeSize": disk["Ebs"]["VolumeSize"]}
            fields["BlockDeviceMappings"].append({"DeviceName": disk["DeviceName"], "Ebs": volume})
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
    found = patiently(f"look for image {name!r}", lambda: account.client("ec2").describe_images(**query))
    for image in found["Images"]:
        if name in (image["ImageId"], image.get("Name")):
            return image
    advice = "register the worker image, or give --image"
    raise Failure(Kind.LAUNCH_FAILED, f"the account has no image {name!r} in {account.region}; {advice}")
