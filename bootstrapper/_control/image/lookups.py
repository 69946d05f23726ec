"""Whether a request to Glance has taken effect, when its answer is lost."""

from typing import Any

from bootstrapper._control.clouds.openstack import IMAGE, Cloud
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Kind, Passing

_SAVING_SECONDS = 600


def image_if_made(cloud: Cloud, image_id: str) -> Any:
    found = cloud.call(IMAGE, "GET", f"/images/{image_id}", "read the image", allow=(404,))
    return found.json() if found.ok else None


def image_if_uploaded(cloud: Cloud, image_id: str) -> Any:
    """Glance may still be storing the data. If it gives up, the image is queued again."""

    def once_saved() -> Any:
        image = image_if_made(cloud, image_id)
        if image and image["status"] == "saving":
            raise Passing(Kind.LAUNCH_FAILED, "cannot upload the image: Glance is still saving it")
        return image if image and image["status"] == "active" else None

    return Deadline.after(_SAVING_SECONDS).retry(once_saved)
