"""What a worker's server is made of, from names to the ids that Nova takes."""

import re
from typing import Any

from msgspec import Struct

from bootstrapper._control.clouds.openstack import COMPUTE, IMAGE, NETWORK, Cloud
from bootstrapper._shared.errors import Failure, Kind

DEFAULT_IMAGE = "bootstrapper-worker"


class ServerNetwork(Struct, frozen=True, omit_defaults=True):
    network: str | None = None
    port: str | None = None
    fixed_ip: str | None = None
    allocate_network: str | None = None
    subnet: str | None = None


class ServerPlacement(Struct, frozen=True, omit_defaults=True):
    image: str
    # None is the smallest that the image fits.
    flavor: str | None = None
    networks: list[ServerNetwork] = []
    security_groups: list[str] = []
    availability_zone: str | None = None
    config_drive: bool | None = None

    def require_network(self) -> None:
        if any(network.allocate_network == "none" for network in self.networks):
            worker = "a worker with no network ('allocate_network: none')"
            raise Failure(Kind.LAUNCH_FAILED, f"{worker} can reach neither appliance nor secrets")


def server_fields(cloud: Cloud, placement: ServerPlacement) -> dict[str, Any]:
    placement.require_network()
    image = _find(cloud, IMAGE, "image", placement.image)
    fields = {
        "imageRef": image["id"],
        "flavorRef": _flavor(cloud, placement.flavor, image),
        "networks": [_nic(cloud, each) for each in placement.networks if not each.allocate_network] or "auto",
    }
    if placement.security_groups:
        fields["security_groups"] = [{"name": group} for group in placement.security_groups]
    if placement.availability_zone:
        fields["availability_zone"] = placement.availability_zone
    return fields


def _nic(cloud: Cloud, network: ServerNetwork) -> dict[str, str]:
    if network.port:
        return {"port": _find(cloud, NETWORK, "port", network.port)["id"]}
    nic = {"uuid": _find(cloud, NETWORK, "network", network.network or "")["id"]}
    return {**nic, "fixed_ip": network.fixed_ip} if network.fixed_ip else nic


def _find(cloud: Cloud, service: str, what: str, name: str) -> Any:
    keys = ["id", "name"] if re.fullmatch("[0-9a-f-]{36}", name) else ["name"]
    for key in keys:
        found = cloud.call(service, "GET", f"/{what}s", f"look for {what} {name!r}", params={key: name})
        matches = [each for each in found.json()[f"{what}s"] if each[key] == name]
        if len(matches) > 1:
            raise Failure(Kind.LAUNCH_FAILED, f"{len(matches)} {what}s are called {name!r}; give an id")
        if matches:
            return matches[0]
    hint = "; 'bootstrapper image upload' puts one there" if what == "image" else ""
    raise Failure(Kind.LAUNCH_FAILED, f"the cloud has no {what} {name!r}{hint}")


def _flavor(cloud: Cloud, name: str | None, image: dict[str, Any]) -> str:
    flavors = cloud.call(COMPUTE, "GET", "/flavors/detail", "list the flavors").json()["flavors"]
    if name is None:
        memory = max(image.get("min_ram") or 0, 256)
        disk = max(image.get("min_disk") or 0, 1)
        fitting = [each for each in flavors if each["ram"] >= memory and each["disk"] >= disk]
        matches = sorted(fitting, key=lambda each: (each["ram"], each["vcpus"], each["disk"]))
    else:
        matches = [each for each in flavors if name in (each["id"], each["name"])]
    if not matches:
        raise Failure(Kind.LAUNCH_FAILED, f"the cloud has no flavor {repr(name) if name else 'that fits'}")
    return str(matches[0]["id"])
