"""What a worker's server is made of, from names to the ids that Nova takes."""

from msgspec import Struct

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.launchers.openstack.flavors import find_flavor
from bootstrapper._control.launchers.openstack.images import find_image
from bootstrapper._control.launchers.openstack.lookup import Record
from bootstrapper._control.launchers.openstack.networks import (
    ServerNetwork,
    find_interface,
    find_security_group,
    serves_metadata,
)
from bootstrapper._control.launchers.openstack.volumes import has_cinder, root_volume
from bootstrapper._shared.errors import Failure, Kind


class ServerPlacement(Struct, frozen=True, omit_defaults=True):
    image: str
    # None is the smallest that the image fits.
    flavor: str | None = None
    networks: list[ServerNetwork] = []
    security_groups: list[str] = []
    availability_zone: str | None = None
    # None asks for one unless the networks serve DHCP and metadata.
    config_drive: bool | None = None

    def require_network(self) -> None:
        if any(network.allocate_network == "none" for network in self.networks):
            worker = "a worker with no network ('allocate_network: none')"
            raise Failure(Kind.LAUNCH_FAILED, f"{worker} can reach neither appliance nor secrets")


def server_fields(cloud: Cloud, placement: ServerPlacement) -> Record:
    """It only reads, and raises for whatever the cloud lacks."""
    placement.require_network()
    image = find_image(cloud, placement.image)
    flavor = find_flavor(cloud, placement.flavor, image)
    interfaces = [find_interface(cloud, each) for each in placement.networks if not each.allocate_network]
    groups = [find_security_group(cloud, name) for name in placement.security_groups]
    fields = {"flavorRef": flavor["id"], "networks": [each.entry for each in interfaces] or "auto"}
    if flavor["disk"] or not has_cinder(cloud):
        fields["imageRef"] = image["id"]
    else:
        fields["block_device_mapping_v2"] = [root_volume(image)]
    if groups:
        fields["security_groups"] = [{"name": group["id"]} for group in groups]
    if placement.availability_zone:
        fields["availability_zone"] = placement.availability_zone
    fields["config_drive"] = placement.config_drive
    if placement.config_drive is None:
        fields["config_drive"] = not serves_metadata(cloud, interfaces, groups)
    return fields
