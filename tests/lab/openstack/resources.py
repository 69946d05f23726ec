"""The flavor, networks and images that a test finds in a new lab."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from ipaddress import ip_interface

from tests.lab.openstack import services
from tests.lab.openstack.api import Client
from tests.lab.openstack.layout import EXTERNAL_GATEWAY, MTU, PHYSICAL_NETWORK, PROCESS_DISTRO, SUBNET


def create(images):
    """Make each as soon as its service answers. `images` are the disks' files, by name."""
    services.wait_for("keystone")
    admin, user = Client("admin"), Client("demo")
    with ThreadPoolExecutor() as pool:
        made = [
            pool.submit(_images, admin, user.project_id, images),
            pool.submit(_networks, admin, user),
            pool.submit(_flavor, admin),
        ]
    for each in made:
        each.result()


def _flavor(admin):
    services.wait_for("nova-api")
    admin.create("nova-api", "/v2.1", "flavor", name="worker", ram=256, vcpus=1, disk=1)


def _networks(admin, user):
    def network(client, name, cidr, *, has_dhcp, **fields):
        new = partial(client.create, "neutron", "/v2.0", name=name)
        made = new("network", **fields)
        return made, new("subnet", network_id=made, cidr=cidr, ip_version=4, enable_dhcp=has_dhcp)

    services.wait_for("neutron")
    flat = {"provider:network_type": "flat", "provider:physical_network": PHYSICAL_NETWORK}
    outside = str(ip_interface(EXTERNAL_GATEWAY).network)
    public, _ = network(
        admin, "public", outside, has_dhcp=False, mtu=MTU, **flat, **{"router:external": True}
    )
    _, subnet = network(user, "private", SUBNET, has_dhcp=True)
    gateway = {"network_id": public}
    router = user.create("neutron", "/v2.0", "router", name="router", external_gateway_info=gateway)
    interface = json.dumps({"subnet_id": subnet}).encode()
    user.send("PUT", "neutron", f"/v2.0/routers/{router}/add_router_interface", interface)


def _images(admin, owner, images):
    def upload(name, file, size, **properties):
        fields = {"name": name, "container_format": "bare", "visibility": "public", "owner": owner}
        image = admin.post("glance", "/v2/images", fields | properties)["id"]
        headers = {"Content-Type": "application/octet-stream", "Content-Length": size}
        admin.send("PUT", "glance", f"/v2/images/{image}/file", file, headers)

    services.wait_for("glance")
    for name in ("bootstrapper-process", "other-process"):
        upload(name, io.BytesIO(bytes(1024)), 1024, disk_format="raw", os_distro=PROCESS_DISTRO)
    for name, image in images.items():
        with image.open("rb") as file:
            upload(name, file, image.stat().st_size, disk_format="qcow2")
