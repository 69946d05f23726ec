"""The flavor, network and images that a test finds in a new lab."""

import io
import os
from concurrent.futures import ThreadPoolExecutor

from tests.lab.openstack import services
from tests.lab.openstack.api import Client
from tests.lab.openstack.layout import PROCESS_DISTRO, SUBNET


def create(worker_image):
    """Make each as soon as its service answers."""
    services.wait_for("keystone")
    admin, user = Client("admin"), Client("demo")
    with ThreadPoolExecutor() as pool:
        made = [
            pool.submit(_images, admin, user.project_id, worker_image),
            pool.submit(_network, user),
            pool.submit(_flavor, admin),
        ]
    for each in made:
        each.result()


def _flavor(admin):
    services.wait_for("nova-api")
    admin.create("nova-api", "/v2.1", "flavor", name="worker", ram=256, vcpus=1, disk=1)


def _network(user):
    services.wait_for("neutron")
    network = user.create("neutron", "/v2.0", "network", name="private")
    user.create("neutron", "/v2.0", "subnet", name="private", network_id=network, cidr=SUBNET, ip_version=4)


def _images(admin, owner, worker_image):
    def upload(name, file, size, **properties):
        fields = {"name": name, "container_format": "bare", "visibility": "public", "owner": owner}
        image = admin.post("glance", "/v2/images", fields | properties)["id"]
        headers = {"Content-Type": "application/octet-stream", "Content-Length": size}
        admin.send("PUT", "glance", f"/v2/images/{image}/file", file, headers)

    services.wait_for("glance")
    for name in ("bootstrapper-process", "other-process"):
        upload(name, io.BytesIO(bytes(1024)), 1024, disk_format="raw", os_distro=PROCESS_DISTRO)
    with worker_image.open("rb") as file:
        upload("bootstrapper-worker", file, os.fstat(file.fileno()).st_size, disk_format="qcow2")
