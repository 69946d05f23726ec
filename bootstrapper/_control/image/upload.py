"""Puts the worker image into Glance."""

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from uuid import uuid4

from bootstrapper import __version__
from bootstrapper._control.clouds.openstack import IMAGE, Cloud
from bootstrapper._control.image.lookups import image_if_made, image_if_uploaded
from bootstrapper._shared.errors import Mistake

_RELEASE = "bootstrapper_release"
_UPLOAD_SECONDS = 1800


def upload_image(cloud: Cloud, file: Path, name: str, progress: Callable[[str], None]) -> str:
    """The image's id. An earlier one of ours with that name is renamed, since workers may run from it."""
    digest = _digest(file)
    namesakes = cloud.call(IMAGE, "GET", "/images", "list the images", params={"name": name}).json()["images"]
    for image in namesakes:
        if image["status"] == "active" and image.get("os_hash_value") == digest:
            progress(f"{name} is up to date")
            return str(image["id"])
        if _RELEASE not in image:
            advice = "choose another --name"
            raise Mistake(f"an image that bootstrapper did not upload is called {name!r}; {advice}")
    fields = {"disk_format": "qcow2", "container_format": "bare", "min_ram": 256, "min_disk": 1}
    body = {"name": f"{name}.uploading", _RELEASE: __version__, "hw_firmware_type": "bios", **fields}
    body["id"] = image_id = str(uuid4())
    cloud.call(
        IMAGE, "POST", "/images", "create the image", find=partial(image_if_made, cloud, image_id), json=body
    )
    with ExitStack() as on_failure, file.open("rb") as data:
        on_failure.callback(cloud.call, IMAGE, "DELETE", f"/images/{image_id}", "delete the unfinished image")
        progress(f"uploading {os.fstat(data.fileno()).st_size >> 20} MB")
        headers = {"Content-Type": "application/octet-stream"}
        path, purpose = f"/images/{image_id}/file", "upload the image"
        find = partial(image_if_uploaded, cloud, image_id)
        cloud.call(
            IMAGE, "PUT", path, purpose, find=find, data=data, headers=headers, timeout=_UPLOAD_SECONDS
        )
        for image in namesakes:
            _rename(cloud, image["id"], f"{name}.{image['id'][:8]}")
            progress(f"the earlier image is now {name}.{image['id'][:8]}")
        on_failure.pop_all()
    _rename(cloud, image_id, name)
    return image_id


def _digest(file: Path) -> str:
    if not file.is_file():
        raise Mistake(f"there is no image at {file}; 'bootstrapper image build' makes one")
    with file.open("rb") as data:
        if data.read(4) != b"QFI\xfb":
            raise Mistake(f"{file} is not a qcow2 image")
        data.seek(0)
        return hashlib.file_digest(data, "sha512").hexdigest()


def _rename(cloud: Cloud, image_id: str, name: str) -> None:
    patch = [{"op": "replace", "path": "/name", "value": name}]
    headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
    cloud.call(IMAGE, "PATCH", f"/images/{image_id}", "rename an image", json=patch, headers=headers)
