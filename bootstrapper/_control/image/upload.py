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
from bootstrapper._control.launchers.openstack.images import RELEASE, retired_name
from bootstrapper._control.launchers.openstack.lookup import Record, is_administrator, list_all, project_of
from bootstrapper._shared.errors import Failure, Kind, Mistake

_UPLOAD_SECONDS = 1800
_FORMAT = {"disk_format": "qcow2", "container_format": "bare", "min_ram": 256, "min_disk": 1}
_HARDWARE = {"hw_architecture": "x86_64", "hw_firmware_type": "bios"}


def upload_image(
    cloud: Cloud, file: Path, name: str, progress: Callable[[str], None], visibility: str | None = None
) -> str:
    """The image's id. An earlier one of ours with that name is renamed, since workers may run from it."""
    digest = _digest(file)
    namesakes = _replaceable(cloud, name, visibility)
    same = (each for each in namesakes if each["status"] == "active" and each.get("os_hash_value") == digest)
    current = next(same, None)
    earlier = [image for image in namesakes if image is not current]
    if any(RELEASE not in image for image in earlier):
        advice = "choose another --name"
        raise Mistake(f"an image that bootstrapper did not upload is called {name!r}; {advice}")
    with ExitStack() as on_failure:
        if current:
            wanted = {**_HARDWARE, "visibility": visibility or current["visibility"]}
            _change(
                cloud, current, {key: value for key, value in wanted.items() if current.get(key) != value}
            )
            progress(f"{name} is up to date")
        else:
            current = _create(cloud, name, visibility, earlier)
            path = f"/images/{current['id']}"
            on_failure.callback(cloud.call, IMAGE, "DELETE", path, "delete the unfinished image")
            _send(cloud, current, file, progress)
            if earlier and earlier[0]["visibility"] == current["visibility"] == "shared":
                _copy_members(cloud, earlier[0], current)
            _change(cloud, current, {"name": name})
        for image in earlier:
            _change(cloud, image, {"name": retired_name(name, image)})
            on_failure.pop_all()
            progress(f"the earlier image is now {retired_name(name, image)}")
        on_failure.pop_all()
    return str(current["id"])


def _replaceable(cloud: Cloud, name: str, visibility: str | None) -> list[Record]:
    """The project's own, newest first. The public one is every administrator's, whichever project has it."""
    listed = list_all(cloud, IMAGE, "/images", name=name)
    own = [image for image in listed if image["owner"] == project_of(cloud)]
    public = [image for image in listed if image["visibility"] == "public" and image not in own]
    if is_administrator(cloud) and (visibility == "public" or not (visibility or own)):
        return own + public
    return own


def _create(cloud: Cloud, name: str, visibility: str | None, earlier: list[Record]) -> Record:
    image_id = str(uuid4())
    body = {"id": image_id, "name": f"{name}.uploading", RELEASE: __version__, **_FORMAT, **_HARDWARE}
    if visibility or earlier:
        body["visibility"] = visibility or earlier[0]["visibility"]
    refused = (403,) if body.get("visibility") in ("public", "community") else ()
    find = partial(image_if_made, cloud, image_id)
    response = cloud.call(IMAGE, "POST", "/images", "create the image", allow=refused, find=find, json=body)
    if not response.ok:
        advice = "ask an administrator, or give another --visibility"
        raise Failure(Kind.LAUNCH_FAILED, f"you may not upload a {body['visibility']} image; {advice}")
    return dict(response.json())


def _send(cloud: Cloud, image: Record, file: Path, progress: Callable[[str], None]) -> None:
    with file.open("rb") as data:
        progress(f"uploading {os.fstat(data.fileno()).st_size >> 20} MB")
        headers = {"Content-Type": "application/octet-stream"}
        path, purpose = f"/images/{image['id']}/file", "upload the image"
        find = partial(image_if_uploaded, cloud, image["id"])
        cloud.call(
            IMAGE, "PUT", path, purpose, find=find, data=data, headers=headers, timeout=_UPLOAD_SECONDS
        )


def _copy_members(cloud: Cloud, earlier: Record, image: Record) -> None:
    path, purpose = f"/images/{image['id']}/members", "share the image"
    for member in list_all(cloud, IMAGE, f"/images/{earlier['id']}/members"):
        cloud.call(
            IMAGE, "POST", path, purpose, allow=(409,), repeatable=True, json={"member": member["member_id"]}
        )
        if member["status"] != "pending":
            # Only an administrator may answer for a member.
            answer = {"status": member["status"]}
            cloud.call(IMAGE, "PUT", f"{path}/{member['member_id']}", purpose, allow=(403,), json=answer)


def _digest(file: Path) -> str:
    if not file.is_file():
        raise Mistake(f"there is no image at {file}; 'bootstrapper image build' makes one")
    with file.open("rb") as data:
        if data.read(4) != b"QFI\xfb":
            raise Mistake(f"{file} is not a qcow2 image")
        data.seek(0)
        return hashlib.file_digest(data, "sha512").hexdigest()


def _change(cloud: Cloud, image: Record, fields: Record) -> None:
    if not fields:
        return
    patch = [
        {"op": "replace" if key in image else "add", "path": f"/{key}", "value": value}
        for key, value in fields.items()
    ]
    headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
    purpose = f"set an image's {' and '.join(fields)}"
    cloud.call(IMAGE, "PATCH", f"/images/{image['id']}", purpose, json=patch, headers=headers)
