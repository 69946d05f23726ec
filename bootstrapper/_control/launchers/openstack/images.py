"""Finds the image that a worker boots. Whoever made that image is handed the run's secrets."""

import logging
import math

from bootstrapper._control.clouds.openstack import IMAGE, Cloud
from bootstrapper._control.launchers.openstack.lookup import Record, is_id, list_all, only_one, project_of
from bootstrapper._shared.errors import Failure, Kind

log = logging.getLogger(__name__)

DEFAULT_IMAGE = "bootstrapper-worker"
# The property that marks an image as one that `image upload` has made.
RELEASE = "bootstrapper_release"


def find_image(cloud: Cloud, name: str) -> Record:
    """By id, any that Glance shows. By name, the project's own, else a public one, else an accepted one."""
    if is_id(name):
        shown = cloud.call(IMAGE, "GET", f"/images/{name}", f"look for image {name!r}", allow=(404,))
        if shown.ok:
            return _active([shown.json()], name)
    # An administrator is also shown the private images of every project.
    listed = list_all(cloud, IMAGE, "/images", name=name, member_status="all")
    own = [image for image in listed if image["owner"] == project_of(cloud)]
    public = [image for image in listed if image["visibility"] == "public"]
    for images in (own, public):
        if any(image["status"] == "active" for image in images):
            return _active(images, name)
    accepted = [image for image in listed if image not in own and _is_accepted(cloud, image)]
    if trusted := [*own, *public, *accepted]:
        return _active(trusted, name)

    community = list_all(cloud, IMAGE, "/images", name=name, visibility="community")
    # Any project can publish under any name, and this is the name that a thief would take.
    if community and name != DEFAULT_IMAGE:
        image = _active(community, name)
        log.info("image %r is a community image of project %s", name, image["owner"])
        return image
    advice = "'bootstrapper image upload' puts one there"
    if strangers := [*listed, *community]:
        advice += f"; to trust another project's with the run's secrets, give its id, {strangers[0]['id']}"
    raise Failure(Kind.LAUNCH_FAILED, f"the cloud has no image {name!r}; {advice}")


def disk_needed(image: Record) -> int:
    """In GiB."""
    size = max(image.get("virtual_size") or 0, image.get("size") or 0)
    return max(image.get("min_disk") or 0, math.ceil(size / 2**30), 1)


def retired_name(name: str, image: Record) -> str:
    """What an image is called once a later upload has taken its name."""
    return f"{name}.{image['id'][:8]}"


def _active(images: list[Record], name: str) -> Record:
    active = [image for image in images if image["status"] == "active"]
    if not active:
        raise Failure(Kind.LAUNCH_FAILED, f"image {name!r} is {images[0]['status']}, not active")
    # An upload names the new image before it renames the earlier one.
    if all(RELEASE in image and image["owner"] == active[0]["owner"] for image in active):
        return max(active, key=lambda image: image["created_at"])
    return only_one(active, "image", name)


def _is_accepted(cloud: Cloud, image: Record) -> bool:
    """An owner cannot accept an upgrade for its members, so their accepting an earlier image counts."""
    if image["visibility"] != "shared":
        return False
    status = _membership(cloud, image)
    if status != "pending":
        return status == "accepted"
    others = list_all(cloud, IMAGE, "/images", owner=image["owner"], visibility="shared")
    earlier = [other for other in others if other["name"] == retired_name(image["name"], other)]
    return any(_membership(cloud, other) == "accepted" for other in earlier)


def _membership(cloud: Cloud, image: Record) -> str | None:
    path = f"/images/{image['id']}/members/{project_of(cloud)}"
    member = cloud.call(IMAGE, "GET", path, "see whether an image is accepted", allow=(403, 404))
    return member.json()["status"] if member.ok else None
